"""The machine and the peers go wrong. Each ends in a clear error or a recovery."""
import itertools
import os
import signal
import ssl
import subprocess
from pathlib import Path

import pytest

import samples
import wire
from harness import BUILD, jsonl, outcomes, parse, run, wait_until


class SmallDisk:
    """One megabyte, in a mount namespace that lasts as long as the process that holds it."""

    def __init__(self, folder):
        folder.mkdir()
        script = 'mount -t tmpfs -o size=1M none "$0" && echo && exec cat'
        command = ["unshare", "--mount", "sh", "-c", script, folder]
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not self.holder.stdout.readline():
            pytest.skip("mount namespaces are not allowed here")
        self.inside, self.outside = folder, Path(f"/proc/{self.holder.pid}/root{folder}")
        self.enter = ["nsenter", f"--mount=/proc/{self.holder.pid}/ns/mnt"]

    def fill(self, leaving):
        free = os.statvfs(self.outside)
        (self.outside / "filler").write_bytes(bytes(free.f_bavail * free.f_frsize - leaving))


@pytest.fixture
def disk(tmp_path):
    made = SmallDisk(tmp_path / "disk")
    with made.holder:
        yield made


def test_the_output_waits_for_room_on_a_full_disk(disk, start, digits):
    disk.fill(leaving=8192)
    flags = "--listen", 0, "--output", disk.inside / "events"
    daemon = start("-m", digits, *flags, wrapper=disk.enter)
    daemon.connect("listen").send(b"one\n" * 3000).close()
    wait_until(lambda: "No space left" in daemon.log() and daemon.stats()["problems"])
    (disk.outside / "filler").unlink()
    wait_until(lambda: not daemon.stats()["problems"])
    daemon.terminate()
    assert daemon.wait() == 0
    assert [e["seq"] for e in parse((disk.outside / "events").read_bytes())] == list(range(3000))


@pytest.mark.parametrize("what", ["the model", "the scratch file"])
def test_training_on_a_full_disk_leaves_the_old_model(disk, write, tmp_path, what):
    (disk.outside / "old").write_bytes(b"old")
    disk.fill(leaving=0)
    env = {"TMPDIR": str(disk.inside if what == "the scratch file" else tmp_path)}
    arguments = "-o", disk.inside / "old", write("in", samples.topics(1, 3, 3000))
    done = run("train", *arguments, wrapper=disk.enter, env=env, status=2)
    assert "No space left" in done.stderr
    assert (disk.outside / "old").read_bytes() == b"old"
    assert sorted(os.listdir(disk.outside)) == ["filler", "old"]


@pytest.mark.heavy
def test_a_kill_at_any_step_leaves_the_old_model_or_the_new(compile_list, write):
    new = compile_list("one\nten\n").read_bytes()
    seen = []
    for step in itertools.count(1):
        model = write(f"{step}/model", b"old")
        env = {"LD_PRELOAD": str(BUILD / "tests/e2e/kill_faults.so"), "KILL_AT": str(step)}
        done = run("compile", "-o", model, write("terms.tsv", "one\nten\n"), env=env, status=None)
        assert {path.read_bytes() for path in model.parent.iterdir()} <= {b"old", new}
        if done.returncode != -signal.SIGKILL:
            break
        seen.append(model.read_bytes())
    assert done.returncode == 0 and seen == [b"old"] * 4 + [new]


def test_a_reset_at_any_byte_of_any_conversation_leaves_nothing_behind(start, digits, keys):
    doors = [f"--{door}=0" for door in ("listen", "serve", "publish", "http")]
    daemon = start("-m", digits, *doors)
    secure = start("-m", digits, *(f"{door},certificate={keys['server']}" for door in doors))
    post = wire.request("/classify", "POST", "Transfer-Encoding: chunked\r\n")
    talks = {
        "listen": samples.trec([b"one"] * 2),
        "serve": jsonl([{"text": "one"}] * 2),
        "publish": b'{"min_score":1}\n',
        "http": post.replace(b"example.test", b"localhost") + b"4\r\none\n\r\n0\r\n\r\n",
    }
    tls = ssl.create_default_context(cafile=keys["authority"])
    hello, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        tls.wrap_bio(hello, outgoing, server_hostname="localhost").do_handshake()
    hello = outgoing.read()
    before = daemon.descriptors(), secure.descriptors()

    for door, talk in talks.items():
        for size in range(len(talk) + 1):
            daemon.connect(door).send(talk[:size]).reset()
            secure.connect(door, tls=tls).send(talk[:size]).reset()
        for size in 0, 3, 50, len(hello):
            secure.connect(door).send(hello[:size]).reset()
    for _ in range(10):  # and with replies on their way
        client = daemon.connect("serve", receive_buffer=4096).send(b"one\n" * 20000)
        client.read()
        client.reset()
        daemon.connect("control").send(b"reload\nstats\n").close()

    assert outcomes(daemon.connect("serve").exchange([b"ten\n"])) == [10]
    assert outcomes(secure.connect("serve", tls=tls).send(b"ten\n").read()) == [10]
    wait_until(lambda: daemon.descriptors() <= before[0] and secure.descriptors() <= before[1] + 1)
    stats = daemon.await_documents(1)
    assert stats["connections"]["open"] == stats["bytes"]["unfinished"] == 0


@pytest.mark.heavy
@pytest.mark.parametrize("command", ["classify", "train"])
def test_a_command_without_descriptors_says_so(write, tmp_path, command):
    write("in/text/a.jsonl", samples.topics(1, 2, 20))
    write("in/text/b.pcap" if command == "classify" else "none", wire.pcap([]))
    arguments = ["--engine=cpu"] if command == "classify" else ["-o", tmp_path / "model"]
    for limit in range(4, 20):
        wrapper = ["prlimit", f"--nofile={limit}"]
        done = run(command, *arguments, tmp_path / "in", wrapper=wrapper, status=None)
        if done.returncode == 0:
            break
        assert done.returncode in (1, 2) and "Too many open files" in done.stderr
    assert 4 < limit < 19
