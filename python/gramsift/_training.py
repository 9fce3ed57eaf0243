"""Training is done by the program, in a process of its own, which gives all its memory back."""
import logging
import tempfile
import warnings
from collections.abc import Iterable
from typing import Any

from ._columns import as_list
from ._contexts import assignments
from ._model import Model, load
from ._program import run_on


def as_arguments(flags: dict[str, object]) -> list[str]:
    """The program's switches take no value."""
    switches = [
        key for key, value in flags.items() if isinstance(value, bool) and key != "word_parts"
    ]
    others = {key: value for key, value in flags.items() if key not in switches}
    words = [*(key.replace("_", "-") for key in switches if flags[key]), *assignments(others)]
    return [f"--{word}" for word in words]


def train(
    texts: Iterable[Any],
    labels: Iterable[Any],
    *,
    target: str | int | None = None,
    threshold: float | None = None,
    **flags: object,
) -> Model:
    """Learns a model from two lists or columns of one length. Labels become strings.

    The flags are those of `gramsift train`, such as `balance=True`, or `multi_label=True` for lists
    of labels. Its warnings become Python's, and its report goes to the logger "gramsift", as INFO.
    """
    texts, labels = as_list(texts), as_list(labels)
    if len(texts) != len(labels):
        raise ValueError(f"there are {len(texts)} texts, but {len(labels)} labels")
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/model"
        arguments = ["train", "-o", path, *as_arguments(flags)]
        documents = ({"text": text, "label": label} for text, label in zip(texts, labels))
        for line in run_on(arguments, documents):
            if line.startswith("warning: "):
                warnings.warn(
                    line.removeprefix("warning: ").removeprefix("standard input, "), stacklevel=2
                )
            else:
                logging.getLogger("gramsift").info("%s", line)
        return load(path, target=target, threshold=threshold)
