"""Usage: line_coverage.py SUMMARY.json

Sums gcovr's line counts by folder. The parsers and the engine must reach 90%.
"""
import json
import sys
from collections import Counter
from pathlib import Path

HELD_TO_90 = {
    "daemon/core/text",
    "daemon/core/extract",
    "daemon/core/format",
    "daemon/run/tap",
    "daemon/run/engine",
    "kernels",
}


def main(summary):
    covered, lines = Counter(), Counter()
    for source in json.loads(summary.read_text())["files"]:
        parts = Path(source["filename"]).parent.parts
        if source["line_covered"] == 0 and Path(source["filename"]).name.startswith("avx"):
            continue  # this processor cannot run it
        for folder in "/".join(parts[: 3 if parts[0] == "daemon" else 1]), "all":
            covered[folder] += source["line_covered"]
            lines[folder] += source["line_total"]
    if missing := HELD_TO_90 - set(lines):
        sys.exit(f"no lines were counted in {', '.join(sorted(missing))}")
    short = [folder for folder in HELD_TO_90 if covered[folder] < 0.9 * lines[folder]]
    for folder in sorted(lines):
        print(f"{folder:24}{covered[folder] / lines[folder]:7.1%}{'  SHORT' * (folder in short)}")
    sys.exit(bool(short))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
