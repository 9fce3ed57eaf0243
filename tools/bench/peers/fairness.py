"""The benchmark's rows for how long a small client waits while another keeps the daemon busy."""
import socket
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Callable

from corpora import Corpora, as_jsonl
from drive import Daemon
from rows import Figure, Sample
from similarity import Similarity

SMALL_DOCUMENT = as_jsonl([{"text": "The shuttle was launched into orbit on Monday."}])
PROBE_SECONDS = 5
PAUSE_SECONDS = 0.01
MOST_WAIT_SECONDS = 5
WAIT = "A small client's longest wait, ms"


def keep_feeding(feed: socket.socket, first: bytes, rest: bytes) -> None:
    with suppress(OSError):  # it ends when the daemon does
        feed.sendall(first)
        while True:
            feed.sendall(rest)


def longest_wait(client: socket.socket, seconds: float) -> Sample:
    """In milliseconds. The client sends one document at a time."""
    longest, end = 0.0, time.monotonic() + seconds
    client.settimeout(MOST_WAIT_SECONDS)
    with client.makefile("rb") as replies:
        while (sent := time.monotonic()) < end:
            client.sendall(SMALL_DOCUMENT)
            try:
                if b'"verdict"' not in replies.readline():
                    raise SystemExit("the small client got no verdict")
            except TimeoutError:
                return 1000 * MOST_WAIT_SECONDS, "or more"
            longest = max(longest, time.monotonic() - sent)
            time.sleep(PAUSE_SECONDS)
    return 1000 * longest, ""


class Fairness:
    def __init__(self, build: Path, made: Corpora, similar: Similarity) -> None:
        self.build, self.made, self.similar = build, made, similar

    def wait_beside_feed(self, model: Path, threads: int, first: bytes = b"") -> Sample:
        news = self.made.news().read_bytes()
        with Daemon(self.build, model, "--listen=0", "--serve=0", threads=threads) as daemon:
            with daemon.connect("serve") as client, daemon.connect("listen") as feed:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                feeder = threading.Thread(target=keep_feeding, args=(feed, first, news))
                feeder.start()
                try:
                    return longest_wait(client, PROBE_SECONDS)
                finally:
                    daemon.process.kill()  # draining the feed could take minutes
                    feeder.join()

    def behind_slow_document(self) -> Sample:
        """Combining marks, which must be sorted, are the slowest text to fold."""
        slow = as_jsonl([{"text": ("e" + "\u0301\u0323" * 10 + " ") * 1_400_000}])
        return self.wait_beside_feed(self.made.trained(0), 4, slow)

    def under_full_feed(self, index: Callable[[], Path]) -> Sample:
        return self.wait_beside_feed(index(), 2)

    def figures(self) -> list[Figure]:
        def wait(name: str, title: str, measure: Callable[[], Sample], most: float) -> Figure:
            return Figure(f"wait-{name}", title, measure, WAIT, most, is_delay=True, rounds=1)

        full, similar = self.under_full_feed, self.similar
        return [
            wait("slow", "behind a slow document", self.behind_slow_document, 100),
            wait("cosine", "full feed, cosine index", partial(full, similar.cosines), 250),
            wait("concept", "full feed, concept index", partial(full, similar.concepts), 250),
        ]
