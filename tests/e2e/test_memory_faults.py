"""Each allocation fails in its turn. The program must do its whole job, or say why it did not."""
import gzip
import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import samples
import wire
from harness import BUILD, PATIENCE, ROOT, jsonl, parse, run, timeless

pytestmark = pytest.mark.heavy

RELEASED = ROOT / "tests/released/1"
MAIL = b"Subject: =?koi8-r?Q?=D7?=\nContent-Type: text/html; charset=koi8-r\n\n<p>rolex \xd7\n"


def refusing(number):
    library = BUILD / "tests/e2e/allocation_faults.so"
    return {"LD_PRELOAD": str(library), "FAIL_ALLOCATION": str(number)}


def fail_each(attempt):
    """`attempt` gives the exit status, the log and the result."""
    _, _, wanted = attempt(0)
    assert wanted
    faults = []
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for first in range(1, sys.maxsize, 32):
            numbers = range(first, first + 32)
            for number, (status, log, result) in zip(numbers, pool.map(attempt, numbers)):
                is_explained = 1 <= status <= 2 and re.search("gramsift.*memory", log)
                if not (is_explained or (status, result) == (0, wanted)):
                    faults.append((number, status, log[-200:], result))
            if "was refused" not in log:
                break
    assert first > 1 and not faults, "\n".join(str(fault)[:400] for fault in faults)


def test_classify(write, tmp_path):
    zstd = subprocess.run("zstd", input=b"text\nrolex\n", capture_output=True).stdout
    brotli = wire.response(b"\x0b\x02\x80rolex\x03", fields="Content-Encoding: br\r\n")
    inputs = [
        write("a.jsonl.gz", gzip.compress(jsonl([{"text": "e\u0301 rolex \ufb01"}]))),
        write("b.csv.zst", zstd),
        write("mail/c.eml", MAIL).parent,
        write("d.txt", "rolex".encode("utf-16")),
        write("e.pcap", wire.pcap(wire.Connection().talk([(0, wire.request()), (1, brotli)]))),
    ]
    models = [f"-m{RELEASED / name}" for name in ("list.model", "bayes.model", "gtm.index")]

    def attempt(number):
        flags = "--engine=cpu", "--threads=1", "--explain=2"
        done = run("classify", *flags, *models, *inputs, env=refusing(number), status=None)
        return done.returncode, done.stderr, timeless(parse(done.stdout))

    fail_each(attempt)


@pytest.mark.parametrize(
    "command",
    ["train --threads=1", "compile", "index --method=concept --threads=1", "relatedness"],
)
def test_a_file_is_written_whole_or_not_at_all(write, tmp_path, command):
    source = write("in", "a b\t1\nc\n" if command == "compile" else samples.topics(1, 2, 12))

    def attempt(number):
        path = write(f"out{number}/model", b"old")
        done = run(*command.split(), "-o", path, source, env=refusing(number), status=None)
        assert os.listdir(path.parent) == ["model"]
        assert done.returncode != 2 or path.read_bytes() == b"old"
        return done.returncode, done.stderr, path.read_bytes()

    fail_each(attempt)


def test_eval(write):
    source = write("in", jsonl({"label": label, "text": "rolex"} for label in ("offer", "travel")))

    def attempt(number):
        flags = "--json", "--engine=cpu", "--threads=1", f"-m{RELEASED}/bayes.model"
        done = run("eval", *flags, source, env=refusing(number), status=None)
        return done.returncode, done.stderr, done.stdout

    fail_each(attempt)


def converse(path, request, process):
    """What comes back, or nothing if the daemon has gone."""
    while process.poll() is None:
        with socket.socket(socket.AF_UNIX) as line:
            line.settimeout(PATIENCE)
            if line.connect_ex(str(path)):
                time.sleep(0.002)
                continue
            try:
                line.sendall(request)
                line.shutdown(socket.SHUT_WR)
                return line.makefile("rb").read()
            except ConnectionError:
                break
    return b""


def test_the_daemon(write, tmp_path):
    post = b"POST /classify HTTP/1.0\r\nContent-Length: 5\r\n\r\nrolex"
    talks = {"serve": b"rolex\n", "control": b"stats\nreload\n", "http": post}

    def attempt(number):
        doors = "".join(f"{door} = unix:{door}\n" for door in talks)
        settings = f"[models]\nmodel = {RELEASED}/list.model\n[doors]\n{doors}"
        folder = write(f"{number}/conf", settings + "[events]\noutput = events\n").parent
        process = subprocess.Popen(
            [BUILD / "gramsiftd", "-c", "conf", "--engine=cpu", "--threads=1"],
            cwd=folder,
            stderr=subprocess.PIPE,
            env={**os.environ, **refusing(number)},
        )
        try:
            said = b"".join(converse(folder / door, talks[door], process) for door in talks)
            process.send_signal(signal.SIGTERM)
            log = process.communicate(timeout=PATIENCE)[1].decode()
        finally:
            process.kill()
        said += (folder / "events").read_bytes() if (folder / "events").exists() else b""
        return process.returncode, log, (re.findall(rb'"score":[^,]*', said), said.count(b'{"ok":'))

    fail_each(attempt)
