"""Many threads read files at once, and write what one thread would."""
import gzip
import json
import os
import pty
import random
import re
import subprocess

import pytest

from harness import BUILD, events, jsonl, outcomes, parse, run, timeless_lines
from test_formats import zstd

WORDS = "one ten hundred two café naïve and the of".split()


def texts(seed, count, most_words=60):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=rng.randrange(most_words))) for _ in range(count)]


def records(seed, count, **options):
    return jsonl({"id": n, "text": text} for n, text in enumerate(texts(seed, count, **options)))


def awkward_lines():
    """Between runs of plain lines lies all that a cut at a line's end could get wrong."""
    odd = [
        b"\n\r\n  \n",
        b"{broken\n",
        b'{\n  "id": "indented",\n  "text": "ten"\n}\n' * 9000,
        b'[\n{"text":"one"},\n' + b'{"text":"ten"},\n' * 30000 + b'{"text":"one"}\n]\n',
        jsonl([{"text": "one " * 100000}]),
        jsonl([{"text": "too large " * 200000}]),
        b'{"text":"caf\xe9"}\n',
        b'{"text":""}\n' * 60000,
        b"\xef\xbb\xbf",
    ]
    return b"".join(records(n, 4000) + part for n, part in enumerate(odd)) + b'{"text":"ten"}'


def table():
    rows = [f'{n},"{text}"\n' for n, text in enumerate(texts(1, 40000))]
    rows[20000:26000] = [f'{n},"one\n7,ten\n""x""\nten"\n' for n in range(30000)]
    return ("id,text\n" + "".join(rows)).encode()


LARGE_FILES = {
    "jsonl": awkward_lines,
    "csv": table,
    "lines": lambda: "\n".join(texts(2, 50000)).encode(),
    "fasttext": lambda: "".join(f"__label__a {text}\n\n" for text in texts(3, 40000)).encode(),
}


@pytest.mark.parametrize("form", LARGE_FILES)
@pytest.mark.parametrize("flags", [[], ["--keep=match"]])
def test_threads_split_a_large_file_as_one_would_read_it(digits, write, form, flags):
    path = write("large", LARGE_FILES[form]())
    command = ["classify", "-m", digits, f"--format={form}", "--max-document-bytes=1M", *flags]
    one, *more = (run(*command, f"--threads={n}", path, status=None) for n in (1, 2, 7))
    assert one.stdout.count(b"\n") > 30000
    for done in more:
        assert timeless_lines(done.stdout) == timeless_lines(one.stdout)
        assert (done.returncode, done.stderr) == (one.returncode, one.stderr)


@pytest.fixture
def shards(write, tmp_path):
    for n in range(40):
        data = records(n, 9000 if n % 9 == 0 else n)
        suffix, pack = [("", bytes), (".gz", gzip.compress), (".zst", zstd)][n % 7 % 3]
        write(f"in/{n % 4}/{n:02}.jsonl{suffix}", pack(data))
    return tmp_path / "in"


def test_threads_keep_the_order_of_many_files(digits, shards):
    one, many = (run("classify", "-m", digits, f"--threads={n}", shards) for n in (1, 6))
    assert timeless_lines(many.stdout) == timeless_lines(one.stdout)
    names = list(dict.fromkeys(event["file"] for event in parse(one.stdout)))
    assert names == sorted(map(str, shards.rglob("*.jsonl*")))


def test_threads_write_the_same_shards(digits, shards, tmp_path):
    def written(threads):
        out = tmp_path / f"out{threads}"
        flags = ["--annotate=x", f"--threads={threads}", "--output-dir", out]
        run("classify", "-m", digits, *flags, shards)
        return {path.name: path.read_bytes() for path in out.rglob("[0-9]*.jsonl*")}

    assert len(written(1)) == 40
    assert written(5) == written(1)


def test_threads_train_and_index_alike(write, tmp_path):
    for n in range(12):
        write(f"in/{'ab'[n % 2]}/{n}.jsonl.gz", gzip.compress(records(n, 700)))
    for command in (["train"], ["index", "--method=cosine"]):
        for threads in (1, 4):
            run(*command, f"--threads={threads}", "-o", tmp_path / str(threads), tmp_path / "in")
        assert (tmp_path / "1").read_bytes() == (tmp_path / "4").read_bytes()


def test_a_reader_that_stalls_does_not_fill_memory(digits, write, tmp_path):
    packed = gzip.compress(b'{"text":"one"}\n' * 1000000, 1)
    for n in range(8):
        write(f"in/{n}.jsonl.gz", packed)
    command = [BUILD / "gramsift", "classify", "-m", digits, "--threads=4", tmp_path / "in"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        for _ in range(200):  # of 1.6 GB
            assert process.stdout.read(1 << 20)
        with open(f"/proc/{process.pid}/status") as status:
            peak = int(re.search(r"VmHWM:\s*(\d+)", status.read())[1])
        process.kill()
    assert peak < (2000 if BUILD.name in ("sanitized", "threads") else 200) * 1000


@pytest.mark.parametrize(
    "codec, suffix, unpack",
    [
        ("none", "", "cat"),
        *((f"gzip{level}", ".gz", "gzip -dc") for level in ("", ":1", ":3", ":9")),
        *((f"zstd{level}", ".zst", "zstd -dc") for level in ("", ":12")),
    ],
)
def test_the_output_is_compressed_as_asked(digits, write, tmp_path, codec, suffix, unpack):
    data = records(1, 5000)
    source = write("a.jsonl.gz", gzip.compress(data))
    command = ["classify", "-m", digits, "--keep=match,nomatch", f"--compress={codec}", source]
    run(*command, "--output-dir", tmp_path / "out")
    packed = (tmp_path / f"out/a.jsonl{suffix}").read_bytes()
    assert subprocess.check_output(unpack.split(), input=packed) == data
    assert run(*command).stdout == packed


def test_events_are_compressed_and_bad_codecs_refused(digits):
    packed = run("classify", "-m", digits, "--compress=gzip", stdin=b"one\nten\n").stdout
    assert outcomes(parse(gzip.decompress(packed))) == [1, 10]
    for codec in ("xz", "gzip:0", "gzip:10", "zstd:", "none:1"):
        assert "expected gzip" in run("classify", "--compress", codec, status=2).stderr


def test_include_chooses_among_a_directory_s_files(digits, write, tmp_path):
    for name, text in {"a.txt": "one", "sub/b.txt": "ten", "sub/c.md": "hundred"}.items():
        write(f"in/{name}", text)
    command = ["classify", "-m", digits, tmp_path / "in"]
    assert outcomes(events(*command, "--include=*.txt")) == [1, 10]
    assert outcomes(events(*command, "--include=sub/*.md", "--include=a.*")) == [1, 100]
    assert "no files that match --include" in run(*command, "--include=*.csv").stderr


def test_a_terminal_gets_a_summary(digits, write):
    source = write("a.jsonl", b'{"text":"one"}\n{"text":"two"}\n{"text":"ten"}\n{\n')
    command = ["classify", "-m", digits, "--keep=match", source]
    ours, theirs = pty.openpty()
    done = subprocess.run([BUILD / "gramsift", *command], stdout=subprocess.PIPE, stderr=theirs)
    shown = os.read(ours, 4096).decode()
    assert [json.loads(line)["text"] for line in done.stdout.splitlines()] == ["one", "ten"]
    assert re.search(r"read 4 documents .*: kept 2, dropped 1, rejected 1", shown)
    assert "labels from digits: match 2, nomatch 1" in shown
    assert "kept" not in run(*command, status=1).stderr
