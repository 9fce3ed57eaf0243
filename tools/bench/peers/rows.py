"""What the benchmark measures, and how each is repeated and printed."""
import os
from dataclasses import dataclass
from itertools import groupby
from statistics import median, median_low
from typing import Callable

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "5"))
PER_CPU_SECOND = "MB per CPU second"

Speed = Callable[[], float]  # measures once, in bytes per second
Sample = tuple[float, str]  # a value, and a remark on it


@dataclass
class Figure:
    """A measurement that stands alone."""

    name: str
    title: str
    measure: Callable[[], Sample]
    heading: str = PER_CPU_SECOND
    goal: float | None = None
    is_delay: bool = False  # so less is better
    rounds: int = ROUNDS

    def is_short(self, value: float) -> bool:
        return self.goal is not None and (value > self.goal if self.is_delay else value < self.goal)


@dataclass
class Row:
    """Two speeds side by side."""

    name: str
    title: str
    ours: Speed
    other: Speed
    least: float | None = None
    other_title: str = ""  # if the other side is gramsift too, and is no row's first

    def own_sides(self) -> list[Figure]:
        sides = {self.title.partition(" / ")[0]: self.ours, self.other_title: self.other}
        return [Figure(self.name, title, scaled(side)) for title, side in sides.items() if title]


def scaled(measure: Callable[[], float], factor: float = 1e-6) -> Callable[[], Sample]:
    return lambda: (factor * measure(), "")


def shown(value: float) -> str:
    return f"{value:9.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def print_rows(rows: list[Row]) -> None:
    if rows:
        print(f"{PER_CPU_SECOND}, medians of {ROUNDS} alternating runs")
        print(f"{'':34}{'first':>9}{'second':>9}{'ratio':>9}{'goal':>8}")
    for row in rows:
        row.ours()  # makes what it needs, and warms the page cache
        pairs = [(row.ours(), row.other()) for _ in range(ROUNDS)]
        ours, other = (median(speeds) for speeds in zip(*pairs))
        ratio = ours / other
        goal = f"{row.least:7g}x{'  SHORT' if ratio < row.least else ''}" if row.least else ""
        print(f"{row.title:34}{ours / 1e6:9.0f}{other / 1e6:9.1f}{ratio:8.2f}x{goal}", flush=True)


def print_figures(figures: list[Figure]) -> None:
    for heading, group in groupby(figures, lambda figure: figure.heading):
        print(f"\n{heading}\n{'':46}{'measured':>9}{'goal':>6}")
        for figure in group:
            value, remark = median_low(figure.measure() for _ in range(figure.rounds))
            line = f"{figure.name:18}{figure.title:28}{shown(value)}{figure.goal or '':>6}"
            line += "  SHORT" if figure.is_short(value) else ""
            print(f"{line}  {remark}".rstrip(), flush=True)
