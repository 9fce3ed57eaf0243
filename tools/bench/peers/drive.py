"""Runs programs and times them. The daemon is driven over loopback."""
import os
import re
import select
import socket
import subprocess
import threading
import time
from pathlib import Path
from typing import Sequence

Command = Sequence[str | Path]


def cpu_seconds_of(process: "subprocess.Popen[bytes]") -> float:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise SystemExit(f"{process.args!r} ended with status {process.returncode}")
    return float(usage.ru_utime + usage.ru_stime)


def timed(command: Command) -> tuple[float, float]:
    """CPU seconds and wall seconds."""
    start = time.monotonic()
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    return cpu_seconds_of(process), time.monotonic() - start


class Daemon:
    def __init__(self, build: Path, model: Path) -> None:
        self.process = subprocess.Popen(
            [
                build / "gramsiftd",
                "-m",
                model,
                "--engine",
                "cpu",
                "--threads",
                "1",
                "--listen",
                "0",
                "--serve",
                "0",
                "--publish",
                "0",
            ],
            stderr=subprocess.PIPE,
        )
        assert self.process.stderr
        log = b"".join(self.process.stderr.readline() for _ in range(4)).decode()
        self.ports = {door: int(port) for door, port in re.findall(r"(\w+) on .*:(\d+)", log)}

    def connect(self, door: str) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.ports[door]), timeout=120)

    def stop(self) -> float:
        self.process.terminate()
        return cpu_seconds_of(self.process)


def feed_daemon(build: Path, model: Path, lines: bytes, rounds: int, connections: int) -> float:
    """CPU seconds to take `lines` that many times, shared among the connections, and publish."""
    daemon = Daemon(build, model)
    subscriber = daemon.connect("publish")
    subscriber.recv(65536)
    events = [0]

    def count_events() -> None:
        while block := subscriber.recv(1 << 20):
            events[0] += block.count(b"\n")

    reader = threading.Thread(target=count_events)
    reader.start()
    feeds = [daemon.connect("listen") for _ in range(connections)]
    cuts = [0] + [
        lines.index(b"\n", len(lines) * part // connections - 1) + 1
        for part in range(1, connections + 1)
    ]
    for _ in range(rounds):
        for number, feed in enumerate(feeds):
            feed.sendall(memoryview(lines)[cuts[number] : cuts[number + 1]])
    for feed in feeds:
        feed.close()
    seconds = daemon.stop()
    reader.join()
    if events[0] != rounds * lines.count(b"\n"):
        raise SystemExit("the subscriber did not get every event")
    return seconds


def serve_latencies(build: Path, model: Path, lines: list[bytes], rate: int) -> list[float]:
    """Three seconds at a fixed rate. Each delay counts from when its document was due."""
    daemon = Daemon(build, model)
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
    daemon.stop()
    return sorted(delays)
