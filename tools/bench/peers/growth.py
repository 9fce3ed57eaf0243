"""Each job at its usual size and at ten times that. Time and memory should grow no faster."""
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Callable

from corpora import Corpora, as_jsonl
from drive import Command, Daemon

MOST_GROWTH = 20  # ten times the job, with room for the caches that it outgrows

Cost = tuple[float, float]  # CPU seconds, and peak megabytes

# A head, a unit that is repeated, and a tail. Most are what would make a careless parser quadratic.
SHAPES = {
    "prose.jsonl": (b'{"text":"', b"the quick brown fox\\n", b'"}\n'),
    "keys.jsonl": (b"{", b'"key":[{"a":1}],', b'"text":"a"}\n'),
    "accents.txt": (b"e", "\u0323\u0301".encode(), b""),
    "one-word.txt": (b"", b"a", b""),
    "open-tags.trec": (b"<DOC>", b"<a <DO &amp &#1", b"</DOC>"),
    "open-comments.html": (b"<html>", b"<!-- <script <a b='", b""),
    "quotes.csv": (b'text\n"', b'""\n,', b'"\n'),
    "headers.eml": (b"To: a\n", b"Subject: =?utf-8?q?a =?\n", b"\nx"),
    "parts.eml": (b"To: a\nContent-Type: multipart/mixed; boundary=b\n\n", b"--b\n\nx\n--c\n", b""),
}

# A child's peak starts at its parent's size, so the parent must be small.
MEASURE = """import os, subprocess, sys
quiet = subprocess.DEVNULL
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=quiet, stderr=quiet).pid, 0)
print(status, used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)"""


def cost_of(command: Command) -> Cost:
    report = subprocess.check_output([sys.executable, "-c", MEASURE, *command])
    status, seconds, megabytes = report.split()
    if int(status):
        raise SystemExit(f"{command} failed")
    return float(seconds), float(megabytes)


class Growth:
    def __init__(self, build: Path, made: Corpora) -> None:
        self.build, self.made = build, made

    def document(self, name: str, times: int) -> Cost:
        head, unit, tail = SHAPES[name]
        count = times * 5_000_000 // len(unit)
        path = self.made.file("growth-" + name, bytes)
        path.write_bytes(head + unit * count + tail)
        cost = cost_of([self.made.gramsift, "classify", "--engine=cpu", "--threads=1", path])
        path.unlink()
        return cost

    def labels(self, times: int) -> Cost:
        posts = self.made.records("20ng.train")[:1000]
        path = self.made.file(
            f"labels{times}.jsonl",
            lambda: as_jsonl(
                {**post, "label": str(n % (25 * times))} for n, post in enumerate(posts)
            ),
        )
        return cost_of([self.made.gramsift, "train", "-o", os.devnull, path])

    def terms(self, times: int) -> Cost:
        lines = (b"w%d x%d\n" % (n, n % 999) for n in range(100_000 * times))
        path = self.made.file(f"growth{times}.tsv", lambda: b"".join(lines))
        return cost_of([self.made.gramsift, "compile", "-o", os.devnull, path])

    def connections(self, times: int) -> Cost:
        with Daemon(self.build, self.made.trained(0), "--serve=0") as daemon:
            clients = [daemon.connect("serve") for _ in range(999 * times)]
            for _ in range(10):
                for client in clients:
                    client.sendall(b"some words " * 200 + b"\n")
                for client in clients:
                    client.recv(4096)
            status = Path(f"/proc/{daemon.process.pid}/status").read_text()
            for client in clients:
                client.close()
            return daemon.stop(), int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1000

    def print_all(self) -> None:
        def shaped(name: str) -> Callable[[int], Cost]:
            return lambda times: self.document(name, times)

        jobs = {f"5 MB of {name}": shaped(name) for name in SHAPES}
        jobs["training 25 labels"] = self.labels
        jobs["compiling 100,000 terms"] = self.terms
        jobs["999 connections"] = self.connections
        print(f"{'At ten times':34}{'time':>9}{'memory':>9}{'seconds':>9}{'MB':>8}")
        for title, job in jobs.items():
            usual, tenfold = min(job(1) for _ in range(3)), job(10)
            time, memory = tenfold[0] / usual[0], tenfold[1] / usual[1]
            print(
                f"{title:34}{time:8.1f}x{memory:8.1f}x{tenfold[0]:9.2f}{tenfold[1]:8.0f}"
                f"{'  TOO STEEP' if max(time, memory) > MOST_GROWTH else ''}",
                flush=True,
            )
