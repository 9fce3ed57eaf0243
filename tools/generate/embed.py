"""Prints files as one C string: embed.py SYMBOL FILE...

OpenCL programs are built from a single string, because drivers have served stale kernels from
their caches when an included file changed. So lines that only join headers together are left out.
"""
import sys
from pathlib import Path


def main(symbol: str, paths: list[str]) -> None:
    print(f"const unsigned char {symbol}[] = {{")
    for path in paths:
        for line in Path(path).read_bytes().splitlines(keepends=True):
            if not line.startswith((b"#include", b"#pragma once")):
                print("".join(f"{byte}," for byte in line))
    print("0};")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
