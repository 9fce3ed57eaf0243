"""The rows for fastText's own models, which both programs run on text that never repeats."""
import os
import subprocess
from functools import partial
from pathlib import Path

from corpora import Corpora, as_jsonl, pieces
from dictionaries import english
from drive import Command, timed
from rows import Row

TRAINING = {
    "two": "-wordNgrams 2",
    "many": "-dim 256 -minn 2 -maxn 5 -bucket 1000000 -loss softmax -epoch 2 -lr 2",
}
MANY_LABELS = 2000
SOURCES = "20ng.test", "r8.train", "r8.test", "sms.train", "sib-rus.train", "sib-zho.train"


class FastTextModels:
    def __init__(self, made: Corpora) -> None:
        self.made = made

    def texts(self) -> list[str]:
        """None of them was trained on."""
        found = [record["text"] for name in SOURCES for record in self.made.records(name)]
        found += pieces(self.made.public("ap.trec").decode() + english().decode(), 2000)
        return list(dict.fromkeys(" ".join(text.split()) for text in found))

    def lines(self) -> Path:
        return self.made.file("distinct.txt", lambda: "\n".join([*self.texts(), ""]).encode())

    def sample(self) -> Path:
        """Every fourth line. fastText remembers no words, so this only saves waiting."""
        return self.made.file("sample.txt", lambda: "\n".join([*self.texts()[::4], ""]).encode())

    def records(self) -> Path:
        return self.made.file(
            "distinct.jsonl", lambda: as_jsonl({"text": text} for text in self.texts())
        )

    def training_lines(self, name: str) -> bytes:
        """For many labels, each newsgroup is dealt out among a hundred."""
        lines = (
            f"__label__{record['label']}{number % (MANY_LABELS // 20) if name == 'many' else ''} "
            + " ".join(record["text"].split()[: 60 if name == "many" else None])
            for number, record in enumerate(self.made.relabelled(0 if name == "two" else None))
        )
        return "\n".join(lines).encode()

    def original(self, name: str) -> Path:
        if name == "lid":
            return self.made.data.parent / "models/lid.176.ftz"
        stem = self.made.folder / f"theirs-{name}"
        if not stem.with_suffix(".bin").exists():
            text = self.made.file(f"{stem.name}.txt", partial(self.training_lines, name))
            flags = f"-verbose 0 -thread 2 {TRAINING[name]}".split()
            command: Command = ["fasttext", "supervised", "-input", text, "-output", stem, *flags]
            subprocess.run(command, check=True)
            stem.with_suffix(".vec").unlink()
        return stem.with_suffix(".bin")

    def converted(self, name: str) -> Path:
        path = self.made.folder / f"converted-{name}.model"
        if not path.exists():
            subprocess.run(
                [self.made.gramsift, "compile", "-o", path, self.original(name)], check=True
            )
        return path

    def our_command(self, model: Path, text: Path | str) -> Command:
        return [self.made.gramsift, "classify", "--engine=cpu", "--threads=1", f"-m{model}", text]

    def their_command(self, name: str, text: Path | str) -> Command:
        return ["fasttext", "predict-prob", self.original(name), text]

    def ours(self, name: str) -> float:
        """With our load time. Both sides are credited with the bytes of the bare text."""
        seconds = timed(self.our_command(self.converted(name), self.records()))[0]
        return self.lines().stat().st_size / seconds

    def theirs(self, name: str) -> float:
        text = self.sample()
        whole, load = (timed(self.their_command(name, path))[0] for path in (str(text), os.devnull))
        return text.stat().st_size / (whole - load)

    def rows(self) -> list[Row]:
        return [
            Row(
                f"fasttext-{name}",
                title,
                partial(self.ours, name),
                partial(self.theirs, name),
                goal,
            )
            for name, title, goal in (
                ("two", "its 2 labels / fastText", 25),
                ("lid", "lid.176.ftz / fastText", 12),
                ("many", "its 2,000 labels / fastText", 5),
            )
        ]

    def print_loading(self) -> None:
        print(f"{'':32}{'file, MB':>10}{'load, ms':>10}{'peak, MB':>10}")
        for name in ("two", "lid", "many"):
            original, converted = self.original(name), self.converted(name)
            for title, model, command in (
                ("fastText", original, partial(self.their_command, name)),
                ("gramsift", original, partial(self.our_command, original)),
                ("gramsift, converted", converted, partial(self.our_command, converted)),
            ):
                seconds = min(timed(command(os.devnull))[1] for _ in range(3))
                text = self.sample() if title == "fastText" else self.records()
                print(
                    f"{name:8}{title:24}{model.stat().st_size / 1e6:10.1f}{1000 * seconds:10.0f}"
                    f"{peak_bytes(command(text)) / 1e6:10.0f}",
                    flush=True,
                )


def peak_bytes(command: Command) -> int:
    """By way of time(1), because a child of this large process would start from its size."""
    done = subprocess.run(
        ["time", "-f%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
    )
    return 1024 * int(done.stderr.split()[-1])
