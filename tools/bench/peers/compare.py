"""make bench: gramsift and its peers side by side. docs/performance.md gives the method.

Usage: compare.py BUILD [ROW]...
"""
import os
import resource
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Callable

from corpora import BULK_BYTES, Corpora
from drive import feed_daemon, serve_latencies, timed
from growth import Growth
from pool import bare_rate, daemon_rates
from similarity import Similarity
from traffic import Traffic

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "5"))

Speed = Callable[[], float]  # measures once, in bytes per second


@dataclass
class Row:
    name: str
    title: str
    ours: Speed
    other: Speed
    least: float | None = None


class Bench:
    def __init__(self, build: Path, data: Path) -> None:
        self.build = build
        self.made = Corpora(build, data)
        self.similar = Similarity(self.made)

    def classify(
        self,
        models: list[Path],
        once: Path,
        engine: str = "cpu",
        threads: int = 1,
        wall: bool = False,
    ) -> float:
        text = self.made.bulk(once)
        seconds = timed(
            [
                self.made.gramsift,
                "classify",
                "--engine",
                engine,
                f"--threads={threads}",
                *(f"-m{model}" for model in models),
                text,
            ]
        )
        return text.stat().st_size / seconds[wall]

    def fasttext(self, half: int | None) -> float:
        """Credited with the bytes of the JSON Lines, though it reads fewer and parses nothing."""
        command: list[str | Path] = ["fasttext", "predict", self.made.fasttext(half)]
        text = self.made.file("news3.txt", lambda: 3 * self.made.tokenised_news().read_bytes())
        seconds = timed([*command, text])[0] - timed([*command, os.devnull])[0]
        return 3 * self.made.news().stat().st_size / seconds

    def hyperscan(self) -> float:
        text = self.made.file("ap10.trec", lambda: 10 * self.made.trec().read_bytes())
        report = subprocess.check_output(
            [self.build / "hyperscan-peer", self.made.terms(10_000, (1,)), text]
        )
        return text.stat().st_size / float(report.split()[0])

    def bogofilter(self) -> float:
        mail = self.made.mail()
        return (
            mail.stat().st_size
            / timed(
                ["bogofilter", "-C", "-d", self.made.bogofilter(), "-M", "-T", "-e", "-I", mail]
            )[0]
        )

    def tapped(self, text: Path, credited: Path) -> float:
        """Both the capture and the JSON Lines of its text can be credited with either's bytes."""
        flags = ["--engine=cpu", "--threads=1", f"-m{self.made.trained(0)}"]
        return credited.stat().st_size / timed([self.made.gramsift, "classify", *flags, text])[0]

    def tcpflow(self, capture: Path) -> float:
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            seconds = timed(["tcpflow", "-f", "16384", "-o", folder, "-r", capture])[0]
        return capture.stat().st_size / seconds

    def daemon(self, connections: int) -> float:
        lines = self.made.news().read_bytes()
        rounds = BULK_BYTES // len(lines)
        return (
            rounds
            * len(lines)
            / feed_daemon(self.build, self.made.trained(0), lines, rounds, connections)
        )

    def tap_rows(self, joined: int) -> list[Row]:
        traffic, size = Traffic(self.made, joined), f"{2 * joined} KB"
        capture, text = traffic.capture, traffic.same_text
        return [
            Row(
                "tcpflow",
                f"packets, {size} / tcpflow",
                lambda: self.tapped(capture(), capture()),
                lambda: self.tcpflow(capture()),
                3,
            ),
            Row(
                "packets",
                f"packets, {size} / their text",
                lambda: self.tapped(capture(), text()),
                lambda: self.tapped(text(), text()),
                0.4,
            ),
        ]

    def rows(self) -> list[Row]:
        made, classify = self.made, self.classify

        def news(half: int | None = 0, threads: int = 1, wall: bool = False) -> float:
            return classify([made.trained(half)], made.news(), threads=threads, wall=wall)

        def phrases(engine: str = "cpu") -> float:
            return classify([made.term_model(100_000, (1, 2, 3))], made.trec(), engine)

        def language(name: str) -> float:
            return classify([made.polyglot()], made.prose(name, 2000))

        def padded(count: int) -> float:
            return classify([made.padded_term_model(count)], made.trec())

        return [
            Row("two", "2 labels / fastText", news, lambda: self.fasttext(0), 40),
            Row(
                "twenty",
                "20 labels / fastText",
                lambda: news(None),
                lambda: self.fasttext(None),
                25,
            ),
            Row(
                "words",
                "10,000 words / Hyperscan",
                lambda: classify([made.term_model(10_000, (1,))], made.trec()),
                self.hyperscan,
                15,
            ),
            Row(
                "mail",
                "raw mbox / bogofilter",
                lambda: classify([made.mail_model()], made.mail()),
                self.bogofilter,
                12,
            ),
            Row(
                "avx512",
                "100,000 terms: avx512 / plain",
                lambda: phrases("avx512"),
                lambda: phrases("plain"),
                4,
            ),
            Row(
                "avx2",
                "100,000 terms: avx2 / plain",
                lambda: phrases("avx2"),
                lambda: phrases("plain"),
                2,
            ),
            Row(
                "russian",
                "Russian / English",
                lambda: language("sib-rus.test"),
                lambda: language("r8.train"),
                0.25,
            ),
            Row(
                "chinese",
                "Chinese / English",
                lambda: language("sib-zho.test"),
                lambda: language("r8.train"),
                0.25,
            ),
            Row(
                "four",
                "four models / one",
                lambda: classify([made.trained(half) for half in range(4)], made.news()),
                news,
                0.4,
            ),
            *self.tap_rows(1),
            *self.tap_rows(10),
            Row(
                "excerpt",
                "excerpt index / 2 labels",
                lambda: classify([self.similar.excerpts()], made.news()),
                news,
                0.33,
            ),
            Row("daemon", "daemon / classify", lambda: self.daemon(1), news, 0.65),
            Row(
                "workers",
                "two workers / one, wall time",
                lambda: news(threads=2, wall=True),
                lambda: news(wall=True),
                1.7,
            ),
            Row(
                "small",
                "200-byte documents / 2 KB",
                lambda: classify([made.trained(0)], made.prose("20ng.test", 200)),
                news,
            ),
            Row(
                "connections",
                "1,000 connections / one",
                lambda: self.daemon(1000),
                lambda: self.daemon(1),
            ),
            Row("million", "1 million terms / 100,000", lambda: padded(10**6), phrases),
            Row("ten-million", "10 million terms / 100,000", lambda: padded(10**7), phrases),
        ]

    def print_latency(self) -> None:
        lines = self.made.prose("20ng.test", 2000).read_bytes().splitlines(keepends=True)
        runs = [
            serve_latencies(self.build, self.made.trained(0), lines, 10_000) for _ in range(ROUNDS)
        ]
        p50, p99 = (
            1000 * median(run[int(len(run) * share)] for run in runs) for share in (0.5, 0.99)
        )
        print(
            f"--serve, 2 KB documents, 10,000 a second: p50 {p50:.2f} ms, p99 {p99:.2f} ms "
            f"(goal: under 2){'' if p99 < 2 else '  SHORT'}"
        )

    def print_pool(self) -> None:
        text, model = self.made.bulk(self.made.news()), self.made.trained(0)
        runs = [
            (bare_rate(self.build, text), *daemon_rates(self.build, text, model))
            for _ in range(ROUNDS)
        ]
        bare, ours, daemon, server = (median(rates) / 1e6 for rates in zip(*runs))
        print(
            f"--nats, 256 KB messages: {ours:.0f} MB/s, {ours / bare:.2f} times a bare consumer's "
            f"{bare:.0f} (goal: 0.5){'' if ours >= bare / 2 else '  SHORT'}\n"
            f"  MB per CPU second: {daemon:.0f} in the daemon, {server:.0f} in the server"
        )

    def print_similarity(self) -> None:
        similar = self.similar
        pairs = [(similar.lsh(), similar.scikit_learn()) for _ in range(ROUNDS)]
        ours, other = (median(speeds) for speeds in zip(*pairs))
        print(
            f"lsh, 100,000 references: {ours:.0f} queries a second, {ours / other:.1f} times "
            f"scikit-learn's exact search (goal: 3){'' if ours >= 3 * other else '  SHORT'}"
        )
        rate = median(similar.gtm() for _ in range(ROUNDS)) / 1e6
        print(
            f"gtm: {rate:.0f} million word pairs a second "
            f"(goal: 130){'' if rate > 130 else '  SHORT'}"
        )
        expansion, delay = (1000 * seconds for seconds in similar.concept_seconds())
        print(
            f"concept, two tables of 150,000 rows: {delay:.1f} ms, after {expansion:.0f} ms to "
            f"expand each (goal: under 20){'' if delay < 20 else '  SHORT'}"
        )


def print_row(row: Row) -> None:
    row.ours()  # makes what it needs, and warms the page cache
    pairs = [(row.ours(), row.other()) for _ in range(ROUNDS)]
    ours, other = (median(speeds) for speeds in zip(*pairs))
    goal = f"{row.least:7g}x{'  SHORT' if ours / other < row.least else ''}" if row.least else ""
    print(
        f"{row.title:34}{ours / 1e6:9.0f}{other / 1e6:9.1f}{ours / other:8.2f}x{goal}", flush=True
    )


def main(build: Path, wanted: list[str]) -> None:
    data = Path(os.environ.get("GRAMSIFT_DATA", "../shared/data"))
    if not (data / "text").is_dir():
        raise SystemExit(
            "GRAMSIFT_DATA must name the public test data; see docs/development.md. "
            "`gramsift bench` needs none."
        )
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    bench = Bench(build, data)
    names = [*dict.fromkeys(row.name for row in bench.rows())]
    names += ["latency", "pool", "live", "similarity", "growth"]
    if set(wanted) - set(names):
        raise SystemExit(f"ROWS may name: {' '.join(names)}")
    engines = subprocess.check_output([bench.made.gramsift, "devices"], text=True).split()
    print(f"MB per CPU second, medians of {ROUNDS} alternating runs")
    print(f"{'':34}{'first':>9}{'second':>9}{'ratio':>9}{'goal':>8}")
    for row in bench.rows():
        if row.name in (wanted or names) and (
            not row.name.startswith("avx") or row.name in engines
        ):
            print_row(row)
    if "latency" in (wanted or names):
        bench.print_latency()
    if "pool" in (wanted or names):
        bench.print_pool()
    if "similarity" in (wanted or names):
        bench.print_similarity()
    if "growth" in (wanted or names):
        Growth(build, bench.made).print_all()
    if "live" in (wanted or names):
        for joined in (1, 10):
            rate = Traffic(bench.made, joined).highest_live_rate(bench.made.trained(0))
            print(f"--interface, {2 * joined} KB documents, without loss: {rate}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
