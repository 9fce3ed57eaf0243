"""The CPU time of each thread of a process, from /proc."""
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from drive import Command, cpu_seconds_of, start_quietly

POLL_SECONDS = 0.003


class ThreadTimes:
    """A thread's entry goes when it exits, so each keeps the time that was last seen."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.tasks = Path(f"/proc/{process.pid}/task")
        self.names: dict[str, str] = {}
        self.nanoseconds: dict[str, int] = {}
        self.earlier: dict[str, int] = {}

    def read(self, thread: str, name: str) -> bytes:
        file = os.open(f"{self.tasks}/{thread}/{name}", os.O_RDONLY)
        try:
            return os.read(file, 256)
        finally:
            os.close(file)

    def sample(self) -> None:
        for thread in os.listdir(self.tasks):
            with suppress(FileNotFoundError, ProcessLookupError):
                spent = int(self.read(thread, "schedstat").split()[0])
                if spent > self.nanoseconds.get(thread, 0):
                    self.names[thread] = self.read(thread, "comm").decode().strip()
                    self.nanoseconds[thread] = spent

    def start_from_now(self) -> None:
        self.sample()
        self.earlier = dict(self.nanoseconds)

    def cores(self) -> tuple[float, str]:
        """All the time divided by the busiest thread's, and that thread's name."""
        spent = {key: now - self.earlier.get(key, 0) for key, now in self.nanoseconds.items()}
        if not any(spent.values()):
            raise SystemExit("this kernel keeps no times in /proc/PID/task/*/schedstat")
        busiest = max(spent, key=spent.__getitem__)
        return sum(spent.values()) / spent[busiest], self.names[busiest]


def cores_of(command: Command) -> tuple[float, str]:
    process = start_quietly(command)
    times = ThreadTimes(process)
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        times.sample()
        time.sleep(POLL_SECONDS)
    times.sample()  # until it is reaped, the main thread's last figure can still be read
    cpu_seconds_of(process)
    return times.cores()
