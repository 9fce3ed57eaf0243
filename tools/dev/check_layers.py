"""Checks that each folder includes only itself and the folders listed before it."""
import re
import sys
from pathlib import Path

LAYERS = [
    "kernels",
    "daemon/core/base",
    "daemon/core/text",
    "daemon/core/format",
    "daemon/run/process",
    "daemon/run/tap",
    "daemon/run/input",
    "daemon/run/device",
    "daemon/core/model",
    "daemon/run/engine",
    "daemon/server",
    "daemon/main.c",
    "tools",
]


def layer_of(path: Path) -> int:
    return next(i for i, layer in enumerate(LAYERS) if path.is_relative_to(layer))


def path_of(header: str) -> Path:
    return Path(header) if Path(header).exists() else "daemon" / Path(header)


def main() -> int:
    faults = [
        f"{source}: includes {header}, which lies in a later layer"
        for folder in ("kernels", "daemon", "tools")
        for source in sorted(Path(folder).rglob("*.[ch]"))
        for header in re.findall(r'^#include "(.+)"', source.read_text("utf-8"), re.MULTILINE)
        if layer_of(path_of(header)) > layer_of(source)
    ]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
