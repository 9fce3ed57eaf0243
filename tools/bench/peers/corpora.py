"""The benchmark's inputs and models. Each is made from public text when it is first needed."""
import json
import lzma
import random
import re
import subprocess
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Callable, Iterable

BULK_BYTES = 400_000_000
# Four ways to sort the 20 newsgroups into two classes.
HALVES = [("comp", "sci"), ("rec", "talk"), ("sci", "rec", "misc"), ("alt", "soc", "comp")]

Record = dict[str, str]


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def as_jsonl(records: Iterable[Record]) -> bytes:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def pieces(text: str, size: int) -> list[str]:
    """Cuts a text into documents of about `size` bytes."""
    step = size * len(text) // len(text.encode())
    return [text[at : at + step] for at in range(0, len(text) - step, step)]


class Corpora:
    def __init__(self, build: Path, data: Path, folder: Path) -> None:
        self.gramsift = build / "gramsift"
        self.data = data / "text"
        self.folder = folder
        self.folder.mkdir(exist_ok=True)

    def public(self, name: str) -> bytes:
        return lzma.decompress((self.data / f"{name}.xz").read_bytes())

    @cache
    def records(self, name: str) -> list[Record]:
        return [json.loads(line) for line in self.public(f"{name}.jsonl").splitlines()]

    def file(self, name: str, contents: Callable[[], bytes]) -> Path:
        path = self.folder / name
        if not path.exists():
            path.with_suffix(".part").write_bytes(contents())
            path.with_suffix(".part").rename(path)
        return path

    def bulk(self, once: Path) -> Path:
        """The same again and again, so that start-up counts for as little as it does in use."""
        return self.file(
            f"bulk-{once.name}", lambda: once.read_bytes() * (BULK_BYTES // once.stat().st_size)
        )

    def model(self, name: str, command: str, source: Callable[[], bytes], *flags: str) -> Path:
        path = self.folder / f"{name}.model"
        if not path.exists():
            subprocess.run(
                [self.gramsift, command, "-o", path, *flags, "-"],
                input=source(),
                check=True,
                stderr=subprocess.DEVNULL,
            )
        return path

    def news(self) -> Path:
        return self.file("news.jsonl", lambda: self.public("20ng.test.jsonl"))

    def trec(self) -> Path:
        return self.file("ap.trec", lambda: self.public("ap.trec"))

    def mail(self) -> Path:
        return self.file(
            "mail.mbox",
            lambda: self.public("mail.ham.test.mbox") + self.public("mail.spam.test.mbox"),
        )

    def mail_model(self) -> Path:
        path = self.folder / "mail.model"
        if not path.exists():
            subprocess.run(
                [
                    self.gramsift,
                    "train",
                    "-o",
                    path,
                    *(f"{label}={self.training_mail(label)}" for label in ("ham", "spam")),
                ],
                check=True,
                stderr=subprocess.DEVNULL,
            )
        return path

    def training_mail(self, label: str) -> Path:
        return self.file(f"{label}.mbox", lambda: self.public(f"mail.{label}.train.mbox"))

    def bogofilter(self) -> Path:
        """The folder of its word list, trained on the same mail."""
        folder = self.folder / "bogofilter"
        if not folder.exists():
            folder.mkdir()
            for label, flag in (("ham", "-n"), ("spam", "-s")):
                subprocess.run(
                    ["bogofilter", "-C", "-d", folder, "-M", flag, "-I", self.training_mail(label)],
                    check=True,
                )
        return folder

    def relabelled(self, half: int | None) -> list[Record]:
        return [
            record
            if half is None
            else {**record, "label": str(record["label"].startswith(HALVES[half]))}
            for record in self.records("20ng.train")
        ]

    def trained(self, half: int | None) -> Path:
        """Default training: on two classes, or with None on all twenty."""
        return self.model(f"news{half}", "train", lambda: as_jsonl(self.relabelled(half)))

    def with_parts(self, name: str, choice: str) -> Path:
        def source() -> bytes:
            return as_jsonl(self.relabelled(0) if name == "20ng" else self.records(f"{name}.train"))

        return self.model(f"{name}-parts-{choice}", "train", source, f"--word-parts={choice}")

    def fasttext(self, half: int | None) -> Path:
        stem = self.folder / f"fasttext{half}"
        lines = self.file(
            f"{stem.name}.txt",
            lambda: "".join(
                f"__label__{record['label']} {' '.join(words_of(record['text']))}\n"
                for record in self.relabelled(half)
            ).encode(),
        )
        if not stem.with_suffix(".bin").exists():
            subprocess.run(
                [
                    "fasttext",
                    "supervised",
                    "-input",
                    lines,
                    "-output",
                    stem,
                    "-wordNgrams",
                    "2",
                    "-verbose",
                    "0",
                ],
                check=True,
            )
        return stem.with_suffix(".bin")

    def tokenised_news(self) -> Path:
        return self.file(
            "news.txt",
            lambda: "".join(
                " ".join(words_of(record["text"])) + "\n" for record in self.records("20ng.test")
            ).encode(),
        )

    def terms(self, count: int, lengths: tuple[int, ...]) -> Path:
        """Terms drawn evenly from those that occur twice or more in other news text."""

        def draw() -> bytes:
            seen: Counter[str] = Counter()
            for record in self.records("r8.train") + self.records("20ng.train")[:3000]:
                words = [word for word in words_of(record["text"]) if word.isascii()]
                seen.update(
                    " ".join(words[at : at + length])
                    for length in lengths
                    for at in range(len(words) - length + 1)
                )
            usable = [term for term, times in seen.items() if times > 1 and 3 < len(term) < 60]
            return "\n".join(random.Random(1).sample(usable, count)).encode() + b"\n"

        return self.file(f"terms{count}.tsv", draw)

    def term_model(self, count: int, lengths: tuple[int, ...]) -> Path:
        return self.model(f"terms{count}", "compile", self.terms(count, lengths).read_bytes)

    def padded_term_model(self, count: int) -> Path:
        """The 100,000 real terms, among made-up ones that never occur."""
        return self.model(
            f"padded{count}",
            "compile",
            lambda: (
                self.terms(100_000, (1, 2, 3)).read_bytes()
                + b"".join(b"zq%d\n" % number for number in range(count - 100_000))
            ),
        )

    def prose(self, name: str, size: int) -> Path:
        return self.file(
            f"{name}-{size}.jsonl",
            lambda: as_jsonl(
                {"id": str(number), "text": text}
                for number, text in enumerate(
                    pieces(" ".join(record["text"] for record in self.records(name)), size)
                )
            ),
        )

    def polyglot(self) -> Path:
        """One two-label model that knows English, Russian and Chinese."""
        return self.model(
            "polyglot",
            "train",
            lambda: as_jsonl(
                {"label": str(len(record["label"]) % 2), "text": record["text"]}
                for name in ("r8.test", "sib-rus.train", "sib-zho.train")
                for record in self.records(name)[:701]
            ),
        )
