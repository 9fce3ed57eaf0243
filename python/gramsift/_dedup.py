"""dedup, over Parquet files."""
import argparse
import json
import os
import tempfile
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

from . import _parquet
from ._job import UNREADABLE, Job
from ._program import run_on
from ._shards import Shard, say


class Deduplication(Job):
    """The program reads all the texts first, and reports which to drop."""

    def __init__(self, flags: argparse.Namespace) -> None:
        super().__init__(flags)
        self.dropped: dict[Shard, bytearray] = {}  # a 1 for each such row

    def settings(self, shard: Shard) -> dict[str, Any]:
        return {
            "--threshold": self.flags.threshold,
            "set of duplicates": zlib.crc32(self.dropped.get(shard, b"")),
        }

    def transform(self, shard: Shard, batch: Any, first_row: int) -> Any:
        _parquet.texts_of(batch[:0], self.text_fields)
        dropped = self.dropped.get(shard, b"")[first_row : first_row + batch.num_rows]
        return _parquet.filtered(batch, bytes(1 - flag for flag in dropped))

    def documents(self) -> Iterator[dict[str, object]]:
        for number, shard in enumerate(self.shards):
            if source := self.open(shard):
                self.dropped[shard] = bytearray(source.file.metadata.num_rows)
                try:
                    for batch, first in self.numbered(source, self.text_columns(source)):
                        texts = _parquet.texts_of(batch, self.text_fields).to_pylist()
                        for row, text in enumerate(texts, first):
                            yield {"id": f"{number} {row}", "text": text or ""}
                except UNREADABLE as error:
                    self.complain(shard, error)

    def place_of(self, named: dict[str, Any]) -> tuple[Shard, int]:
        number, row = map(int, named["id"].split())
        return self.shards[number], row

    def find_duplicates(self, report: BinaryIO) -> None:
        with tempfile.TemporaryDirectory() as folder:
            flags = [f"--threshold={self.flags.threshold}"] * bool(self.flags.threshold)
            command = ["dedup", f"--report={folder}/report", f"--threads={self.threads}", *flags]
            log = run_on([*command, "--max-document-bytes=1G"], self.documents())
            with open(f"{folder}/report", "rb") as lines:
                for found in map(json.loads, lines):
                    (shard, row), (first, first_row) = self.place_of(found), self.place_of(
                        found["original"]
                    )
                    self.dropped[shard][row] = 1
                    original = {"file": str(first.path), "seq": first_row}
                    line = {
                        "file": str(shard.path),
                        "seq": row,
                        "original": original,
                        "likeness": found["likeness"],
                    }
                    report.write(json.dumps(line, separators=(",", ":")).encode() + b"\n")
        say(log[-1])


def dedup(flags: argparse.Namespace) -> int:
    job = Deduplication(flags)
    with open(flags.report or os.devnull, "wb") as report:
        job.find_duplicates(report)
    return job.run()
