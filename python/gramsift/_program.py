"""Runs the package's own copy of the gramsift program on documents that come from Python."""
import json
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ._native import Error

PROGRAM = Path(__file__).with_name("gramsift")


def as_json(value: object) -> object:
    """For what the json module does not know: bytes, and numpy's numbers and arrays."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, (set, frozenset)):
        return sorted(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def run_on(arguments: Iterable[str], documents: Iterable[dict[str, object]]) -> list[str]:
    """Returns the lines of its log, or raises its error."""
    with tempfile.TemporaryFile() as log:
        command = [str(PROGRAM), *arguments, "--format=jsonl"]
        program = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=log
        )
        assert program.stdin
        try:
            with suppress(BrokenPipeError), program.stdin:  # its log says why
                for document in documents:
                    line = json.dumps(document, ensure_ascii=False, default=as_json)
                    program.stdin.write(line.encode(errors="replace") + b"\n")
            program.wait()
        finally:
            program.kill()
            program.wait()
        log.seek(0)
        lines = [line.partition(": ")[2] for line in log.read().decode().splitlines()]
    if program.returncode not in (0, 1):
        errors = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
        raise Error("; ".join(errors) or f"gramsift ended with the status {program.returncode}")
    return lines
