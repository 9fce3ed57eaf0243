"""A pool's stream, drained by one daemon or by a consumer that does nothing."""
import json
import re
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from drive import cpu_seconds_of


@dataclass
class Backlog:
    folder: Path
    url: str
    messages: int
    size: int
    server: int  # its process

    def server_seconds(self) -> float:
        fields = Path(f"/proc/{self.server}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / 100


def ask(address: tuple[str, int] | str, request: bytes, marker: bytes) -> str:
    """The first line of JSON that has the marker."""
    with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as line:
        line.settimeout(60)
        line.connect(address)
        line.sendall(request)
        return next(reply for reply in line.makefile("rb") if marker in reply).decode()


@contextmanager
def backlog(build: Path, text: Path) -> Iterator[Backlog]:
    """A new server on loopback, whose stream holds the text in messages of 256 KB."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["/usr/sbin/nats-server", "-a", "127.0.0.1", "-p", "-1", "-js", "-sd", folder]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                assert server.stderr
                found = (re.search(r"connections on .*:(\d+)", line) for line in server.stderr)
                port = int(next(match for match in found if match)[1])
                url = f"nats://127.0.0.1:{port}"
                subprocess.run([build / "gramsift", "send", url, text], capture_output=True)
                request = b"SUB r 1\r\nPUB $JS.API.STREAM.INFO.GRAMSIFT_DOCUMENTS r 0\r\n\r\n"
                state = json.loads(ask(("127.0.0.1", port), request, b'"state"'))["state"]
                yield Backlog(Path(folder), url, state["messages"], state["bytes"], server.pid)
            finally:
                server.kill()


def bare_rate(build: Path, text: Path) -> float:
    with backlog(build, text) as stream:
        command = [str(build / "nats-peer"), stream.url, str(stream.messages)]
        return stream.size / float(subprocess.check_output(command))


def daemon_rates(build: Path, text: Path, model: Path) -> tuple[float, float, float]:
    """Bytes a second until the last event is stored: of wall time, and of the CPU time of the
    daemon and of the server."""
    with backlog(build, text) as stream:
        control, before = str(stream.folder / "ctl"), stream.server_seconds()
        flags = [f"-m{model}", "--engine=cpu", "--nats", stream.url, "--control", control]
        daemon = subprocess.Popen([str(build / "gramsiftd"), *flags], stderr=subprocess.PIPE)
        try:
            assert daemon.stderr
            next(line for line in daemon.stderr if b"ready" in line)
            start = time.monotonic()
            while json.loads(ask(control, b"stats\n", b"{"))["nats"]["acknowledged"] < (
                stream.messages
            ):
                if time.monotonic() - start > 120:
                    raise SystemExit("the daemon did not drain the stream")
                time.sleep(0.02)
            wall, server = time.monotonic() - start, stream.server_seconds() - before
        finally:
            daemon.terminate()
        return stream.size / wall, stream.size / cpu_seconds_of(daemon), stream.size / server
