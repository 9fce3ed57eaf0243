"""Checks that each folder includes only itself and the folders listed before it."""
import re
import sys
from pathlib import Path

LAYERS = [
    "kernels",
    "base",
    "text",
    "format",
    "tap",
    "input",
    "device",
    "similar",
    "model",
    "engine",
    "pool",
    "server",
    "main.c",
    "tools",
]


def layer_of(path: Path) -> int:
    return LAYERS.index(path.parts[1] if path.parts[0] == "daemon" else path.parts[0])


def main() -> int:
    faults = [
        f"{source}: includes {header}, which lies in a later layer"
        for folder in ("kernels", "daemon", "tools")
        for source in sorted(Path(folder).rglob("*.[ch]"))
        for header in re.findall(r'^#include "(.+)"', source.read_text("utf-8"), re.MULTILINE)
        if layer_of(Path(header)) > layer_of(source)
    ]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
