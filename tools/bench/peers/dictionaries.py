"""Prints the English of Debian's wordnet-base and dict-gcide, for `gramsift relatedness`."""
import gzip
import re
import sys
from pathlib import Path


def english() -> bytes:
    """WordNet's glosses, and GCIDE without its bracketed notes: a paragraph a line."""
    glosses = [
        line.partition(b" | ")[2]
        for part in ("noun", "verb", "adj", "adv")
        for line in Path(f"/usr/share/wordnet/data.{part}").read_bytes().splitlines()
    ]
    entries = gzip.decompress(Path("/usr/share/dictd/gcide.dict.dz").read_bytes())
    entries = re.sub(rb"\[[^\]]*\]", b" ", entries).decode("latin-1").encode()
    paragraphs = [b" ".join(text.split()) for text in entries.split(b"\n\n")]
    return b"\n".join(line for line in glosses + paragraphs if line) + b"\n"


if __name__ == "__main__":
    sys.stdout.buffer.write(english())
