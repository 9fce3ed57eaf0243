"""The inputs of a command, and the receipts that say which of their outputs are done."""
import json
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ._native import Error


def say(message: str) -> None:
    printable = "".join(one if one.isprintable() else " " for one in message)
    sys.stderr.write(f"gramsift: {printable}\n")


@dataclass(frozen=True, eq=False)  # a file that is named twice is two inputs
class Shard:
    path: Path
    relative: Path  # its name, or its path within a directory that was named

    @property
    def partition_keys(self) -> list[str]:
        """The columns whose values are in the names of its folders, as in day=1/."""
        return [name.partition("=")[0] for name in self.relative.parent.parts if "=" in name]


def is_parquet(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"PAR1"


def files_within(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Spark and Dask leave files such as _SUCCESS and _metadata, which hold no rows."""
    if folder.resolve() not in seen:
        seen.add(folder.resolve())
        for path in sorted(folder.iterdir()):
            if not path.name.startswith((".", "_")) or "=" in path.name:
                yield from files_within(path, seen) if path.is_dir() else [path]


def find_inputs(
    operands: list[str], include: list[str] | None, skipped: str | None = None
) -> Iterator[Shard]:
    """`skipped` is a folder of outputs, which may lie among the inputs."""
    for operand in map(Path, operands):
        if not operand.is_dir():
            yield Shard(operand, Path(operand.name))
            continue
        for path in files_within(
            operand, {Path(skipped).resolve()} - {operand.resolve()} if skipped else set()
        ):
            relative = path.relative_to(operand)
            if any(
                fnmatchcase(str(relative) if "/" in glob else path.name, glob)
                for glob in include or ["*"]
            ):
                yield Shard(path, relative)


def stamp_of(path: Path) -> list[int]:
    """The same stamp is taken for the same bytes. Another need not mean others, as after a copy."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def digest_of(path: Path) -> str:
    checksum = 0
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
        return f"{file.tell()} {checksum:08x}"


@dataclass(frozen=True)
class Output:
    """A file of --output-dir. Its receipt says what it was made from, and how."""

    shard: Shard
    path: Path
    settings: dict[str, Any]

    def make_receipt(self) -> bytes:
        source = self.shard.path
        made = {"stamp": stamp_of(source), "digest": digest_of(source), "settings": self.settings}
        return json.dumps(made).encode()

    def why_stale(self, stored: bytes) -> str | None:
        try:
            receipt = json.loads(stored)
        except ValueError:
            return "it has no receipt"
        source, before = self.shard.path, receipt.get("settings", {})
        if receipt.get("stamp") != stamp_of(source) and receipt.get("digest") != digest_of(source):
            return f"it was not made from {source} as that is now"
        for key in sorted({*before, *self.settings}):
            if (old := before.get(key)) != (new := self.settings.get(key)):
                return f"it was made with another {key}: {old}, and not {new}"
        return None

    def is_done(self, read_receipt: Callable[[Path], bytes], force: bool) -> bool:
        if not self.path.exists() or not self.shard.path.exists():
            return False
        if self.path.samefile(self.shard.path):
            raise Error(f"{self.path} would be its own output; choose another --output-dir")
        why = self.why_stale(read_receipt(self.path))
        if why and not force:
            raise Error(
                f"{self.path} exists, but {why}. "
                "Add --force to replace it, or choose another --output-dir"
            )
        return not why
