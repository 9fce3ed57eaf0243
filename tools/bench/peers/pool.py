"""A pool's stream, drained by one daemon or by a consumer that does nothing."""
import json
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from drive import Daemon, ask, start_quietly, wait_until


@dataclass
class Backlog:
    url: str
    messages: int
    size: int
    server: int  # its process

    def server_seconds(self) -> float:
        fields = Path(f"/proc/{self.server}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / 100


@contextmanager
def backlog(build: Path, text: Path) -> Iterator[Backlog]:
    """A new server on loopback, whose stream holds the text in messages of 256 KB."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["/usr/sbin/nats-server", "-a", "127.0.0.1", "-p", "-1", "-js", "-sd", folder]
        with start_quietly([*command, "--ports_file_dir", folder]) as server:
            try:
                ports = Path(folder, f"nats-server_{server.pid}.ports")
                wait_until(lambda: ports.exists() and ports.stat().st_size, "nats-server")
                url = json.loads(ports.read_text())["nats"][0]
                port = int(url.rpartition(":")[2])
                subprocess.run([build / "gramsift", "send", url, text], capture_output=True)
                request = b"SUB r 1\r\nPUB $JS.API.STREAM.INFO.GRAMSIFT_DOCUMENTS r 0\r\n\r\n"
                state = json.loads(ask(("127.0.0.1", port), request, b'"state"'))["state"]
                yield Backlog(url, state["messages"], state["bytes"], server.pid)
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
        before = stream.server_seconds()
        with Daemon(build, model, f"--nats={stream.url}", threads=None) as daemon:
            start = time.monotonic()
            wait_until(
                lambda: daemon.stats()["nats"]["acknowledged"] >= stream.messages,
                "the daemon to drain the stream",
            )
            wall, server = time.monotonic() - start, stream.server_seconds() - before
            return stream.size / wall, stream.size / daemon.stop(), stream.size / server
