"""Usage: soak.py SECONDS

One daemon with four loops, under 1,000 clients on loopback, slow and dead subscribers, reloads, and
a capture that is replayed through a pipe. Every document must get its verdict, the counters must
balance, and memory and descriptors must stay flat.
"""
import asyncio
import json
import os
import random
import re
import resource
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).with_name("e2e")))

import wire  # noqa: E402
from harness import PATIENCE, Daemon, jsonl, run  # noqa: E402

CLIENTS = 1000
PCAP_HEADER_BYTES = 24


class Soak:
    def __init__(self, daemon, seconds):
        self.daemon, self.seconds = daemon, seconds
        self.end = time.monotonic() + seconds
        self.counts, self.readings = Counter(), []

    def goes_on(self):
        return time.monotonic() < self.end

    async def connect(self, door):
        host, port = self.daemon.addresses[door].split(":")
        return await asyncio.open_connection(host, port)

    async def client(self, dice):
        """The model scores a text by its words, so each verdict shows whose it is."""
        while self.goes_on():
            reader, writer = await self.connect("serve")
            for _ in range(dice.randrange(1, 20)):
                await asyncio.sleep(dice.random() * 4 * self.goes_on())
                sizes = [int(dice.paretovariate(0.7) * 20) % 50000 for _ in range(20)]
                data = jsonl({"text": "one " * size} for size in sizes)
                cut = dice.randrange(len(data))
                writer.write(data[:cut])
                await asyncio.sleep(0.01)
                writer.write(data[cut:])
                for size in sizes:
                    assert json.loads(await reader.readline())["score"] == size
                self.counts["sent"] += len(sizes)
                if not self.goes_on():
                    break
            writer.write_eof()
            assert await reader.read() == b""
            writer.close()

    async def subscriber(self, pause, lifetime):
        """With a pause longer than its life, it is dead. It always leaves without a word."""
        while self.goes_on():
            reader, writer = await self.connect("publish")
            leaves = min(self.end, time.monotonic() + lifetime)
            while (left := leaves - time.monotonic()) > 0:
                await asyncio.sleep(min(pause, left))
                try:
                    await asyncio.wait_for(reader.read(65536), 1)
                except asyncio.TimeoutError:
                    pass
            writer.transport.abort()

    def replay(self, pipe):
        """Each round's connections are new, and one of them never ends."""
        with open(pipe, "wb") as out:
            out.write(wire.pcap([]))
            while self.goes_on():
                number = self.counts["rounds"] = self.counts["rounds"] + 1
                hosts = f"10.{number >> 8 & 255}.{number & 255}.1", "10.0.0.2"
                talks = [wire.get(b"one " * 900), wire.smtp(b"Subject: one\r\n\r\none\r\n")] * 5
                frames = [number]
                for port, talk in enumerate(talks, 40000):
                    frames += wire.Connection(port, hosts).talk(talk)
                out.write(wire.pcap(frames[:-2])[PCAP_HEADER_BYTES:])
                self.counts["tapped"] += len(talks)
                time.sleep(0.1)

    def watch(self):
        while self.goes_on():
            time.sleep(1)
            self.daemon.process.send_signal(signal.SIGHUP)
            stats = self.daemon.stats()
            assert not stats["problems"], stats["problems"]
            status = Path(f"/proc/{self.daemon.process.pid}/status").read_text()
            megabytes = int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1000
            self.readings.append((megabytes, self.daemon.descriptors()))

    async def run(self, pipe):
        work = asyncio.gather(
            *(self.client(random.Random(number)) for number in range(CLIENTS)),
            *(self.subscriber(*kind) for kind in [(0, 1e9), (0.5, 1e9), (1e9, 1e9), (9, 3)]),
            asyncio.to_thread(self.replay, pipe),
            asyncio.to_thread(self.watch),
        )
        await asyncio.wait_for(work, self.seconds + PATIENCE)

    def judge(self, output):
        total = self.counts["sent"] + self.counts["tapped"]
        stats = self.daemon.await_documents(total)
        wanted = {"received": total, "scored": total, "rejected": 0, "dropped": 0, "in_flight": 0}
        assert stats["documents"] == wanted, (stats["documents"], total)
        assert sum(stats["labels"]["words"].values()) == total
        assert stats["reloads"]["succeeded"] > 0 == stats["reloads"]["failed"]
        assert stats["subscribers"]["missed"] > 0 == stats["bytes"]["unfinished"]
        quarter = len(self.readings) // 4
        early, late = (
            [max(column) for column in zip(*part)]
            for part in (self.readings[quarter : 2 * quarter], self.readings[-quarter:])
        )
        print(
            f"{self.counts['sent']} documents from clients, {self.counts['tapped']} from the tap, "
            f"{stats['reloads']['succeeded']} reloads. In the second quarter and the last: "
            f"{early[0]:.0f} and {late[0]:.0f} MB, {early[1]} and {late[1]} descriptors."
        )
        assert late[0] < 1.1 * early[0] + 20 and late[1] < early[1] + 20
        self.daemon.terminate()
        assert self.daemon.wait() == 0
        with open(output, "rb") as lines:
            assert sum(1 for _ in lines) == total


def main(seconds, folder):
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    run("compile", "-o", folder / "words.model", "-", stdin=b"one\n")
    os.mkfifo(folder / "pipe")
    flags = ["-m", folder / "words.model", "--serve=0", "--publish=0", "--pcap", folder / "pipe"]
    flags += ["--output", folder / "out", "--set=max_backlog_bytes=2M", "--set=loops=4"]
    daemon = Daemon(folder, flags)
    try:
        soak = Soak(daemon, seconds)
        asyncio.run(soak.run(folder / "pipe"))
        soak.judge(folder / "out")
    finally:
        daemon.process.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as made:
        main(int(sys.argv[1]), Path(made))
