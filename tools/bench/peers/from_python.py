"""make bench-python: the package beside the program and beside fastText's own module.

Usage: from_python.py BUILD, in the environment of make test-conda.
"""
import os
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any, Callable

import fasttext
import pyarrow.json

import gramsift
from corpora import Corpora, pieces
from drive import timed
from rows import ROUNDS


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(title: str, size: int, goal: float, *sides: Callable[[], float]) -> None:
    runs = [[side() for side in sides] for _ in range(ROUNDS)]
    first, second = (size / median(times) / 1e6 for times in zip(*runs))
    short = "  SHORT" if first / second < goal else ""
    print(f"{title:40}{first:9.0f}{second:9.1f}{first / second:8.2f}x{goal:7g}x{short}", flush=True)


def predict_each(model: Any, texts: list[str], k: int) -> Callable[[], float]:
    return lambda: seconds(lambda: [model.predict(text, k) for text in texts])


def main(build: Path) -> None:
    data = Path(os.environ.get("GRAMSIFT_DATA", "../shared/data"))
    made = Corpora(build, data, build / "bench")
    model, lines = gramsift.load(made.trained(0)), made.bulk(made.news())
    column = pyarrow.json.read_json(lines)["text"]
    command: list[str | Path] = [
        made.gramsift,
        "classify",
        "--engine=cpu",
        "--threads=1",
        "-m",
        made.trained(0),
        lines,
    ]

    def on_column(threads: int) -> Callable[[], float]:
        return lambda: seconds(lambda: model.classify(column, threads=threads))

    print(f"{'MB of text per second':40}{'first':>9}{'second':>9}{'ratio':>9}{'goal':>8}")
    compare(
        "Arrow column / the program", column.nbytes, 0.8, on_column(1), lambda: timed(command)[1]
    )
    compare("two threads / one", column.nbytes, 1.8, on_column(2), on_column(1))
    texts = pieces(
        " ".join(" ".join(one["text"].split()) for one in made.records("20ng.test")), 2000
    )
    for title, path in ("two labels", made.fasttext(0)), (
        "lid.176.ftz",
        data / "models/lid.176.ftz",
    ):
        both = gramsift.fasttext.load_model(path), fasttext.load_model(str(path))
        for k in 1, 3:
            sides = (predict_each(one, texts, k) for one in both)
            compare(f"predict, {title}, k={k} / fastText", sum(map(len, texts)), 10, *sides)
    short = [one["text"] for one in made.records("sms.test")]
    each = median(seconds(lambda: list(map(model.classify, short))) for _ in range(ROUNDS)) / len(
        short
    )
    print(f"one text message: {each * 1e6:.1f} microseconds (goal: under 10)")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
