"""Runs programs and times them. The daemon is driven over loopback."""
import json
import os
import select
import socket
import subprocess
import tempfile
import threading
import time
from functools import cached_property
from pathlib import Path
from typing import Any, Callable, Sequence

PATIENCE = 120  # seconds

Command = Sequence[str | Path]


def cpu_seconds_of(process: "subprocess.Popen[bytes]") -> float:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise SystemExit(f"{process.args!r} ended with status {process.returncode}")
    return float(usage.ru_utime + usage.ru_stime)


def start_quietly(command: Command) -> "subprocess.Popen[bytes]":
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)


def timed(command: Command) -> tuple[float, float]:
    """CPU seconds and wall seconds."""
    start = time.monotonic()
    return cpu_seconds_of(start_quietly(command)), time.monotonic() - start


def wait_until(condition: Callable[[], object], what: str, pause: float = 0.02) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(pause)


def ask(address: tuple[str, int] | str, request: bytes, marker: bytes) -> str:
    """The first line of JSON that has the marker."""
    with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as line:
        line.settimeout(PATIENCE)
        line.connect(address)
        line.sendall(request)
        return next(reply for reply in line.makefile("rb") if marker in reply).decode()


def cut_lines(lines: bytes, parts: int) -> list[bytes]:
    ends = [lines.index(b"\n", len(lines) * (part + 1) // parts - 1) + 1 for part in range(parts)]
    return [lines[start:end] for start, end in zip([0, *ends], ends)]


class Daemon:
    """It is ready within `with`, and killed at the end unless it was stopped."""

    def __init__(
        self, build: Path, model: Path, *flags: str, threads: int | None = 1, wrapper: Command = ()
    ) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.control = f"{self.folder.name}/control"
        self.command = [*wrapper, build / "gramsiftd", f"-m{model}", "--engine=cpu", *flags]
        self.command += [f"--control={self.control}"]
        if threads:
            self.command += [f"--threads={threads}"]

    def __enter__(self) -> "Daemon":
        """The daemon says that it is ready as it would to systemd."""
        notify, log = f"{self.folder.name}/notify", Path(self.folder.name, "log")
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices, log.open("wb") as errors:
            notices.bind(notify)
            environment = {**os.environ, "NOTIFY_SOCKET": notify}
            self.process = subprocess.Popen(self.command, stderr=errors, env=environment)

            def is_ready() -> bool:
                if self.process.poll() is not None:
                    raise SystemExit(f"the daemon did not start:\n{log.read_text()}")
                has_notice = select.select([notices], [], [], 0.1)[0]
                return bool(has_notice) and b"READY=1" in notices.recv(4096)

            try:
                wait_until(is_ready, "the daemon to start", pause=0)
            except BaseException:
                self.__exit__()
                raise
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self.folder.cleanup()

    @cached_property
    def ports(self) -> dict[str, int]:
        doors = (door for door in self.stats()["doors"] if door["kind"] != "control")
        return {door["kind"]: int(door["address"].rpartition(":")[2]) for door in doors}

    def connect(self, door: str) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.ports[door]), timeout=PATIENCE)

    def stats(self) -> Any:
        return json.loads(ask(self.control, b"stats\n", b"{"))

    def stop(self) -> float:
        self.process.terminate()
        return cpu_seconds_of(self.process)


def feed_daemon(daemon: Daemon, lines: bytes, rounds: int, connections: int) -> float:
    """CPU seconds to take `lines` that many times, shared among the connections, and publish."""
    subscriber = daemon.connect("publish")
    subscriber.recv(65536)
    events = [0]

    def count_events() -> None:
        while block := subscriber.recv(1 << 20):
            events[0] += block.count(b"\n")

    reader = threading.Thread(target=count_events)
    reader.start()
    feeds = [daemon.connect("listen") for _ in range(connections)]
    parts = cut_lines(lines, connections)
    for _ in range(rounds):
        for feed, part in zip(feeds, parts):
            feed.sendall(part)
    for feed in feeds:
        feed.close()
    seconds = daemon.stop()
    reader.join()
    if events[0] != rounds * lines.count(b"\n"):
        raise SystemExit("the subscriber did not get every event")
    return seconds


def serve_latencies(daemon: Daemon, lines: list[bytes], rate: int) -> list[float]:
    """Three seconds at a fixed rate. Each delay counts from when its document was due."""
    client = daemon.connect("serve")
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.sendall(lines[0])
    client.recv(65536)
    delays: list[float] = []
    total, sent, start = 3 * rate, 0, time.monotonic()
    while len(delays) < total:
        wait = start + sent / rate - time.monotonic() if sent < total else 1
        if select.select([client], [], [], max(wait, 0))[0]:
            answered, now = client.recv(1 << 20).count(b"\n"), time.monotonic()
            delays += [
                now - start - number / rate for number in range(len(delays), len(delays) + answered)
            ]
        if sent < total and time.monotonic() >= start + sent / rate:
            client.sendall(lines[sent % len(lines)])
            sent += 1
    client.close()
    return sorted(delays)
