"""fastText's interface to a classifier: `import gramsift.fasttext as fasttext`."""
import os
from collections.abc import Sequence
from typing import Any

from . import _columns, _native
from ._model import load

LEAST_PROBABILITY = 1e-5  # which fastText adds before it takes a logarithm
ONE_LINE = "predict processes one line at a time (remove '\\n')"


def plain_list(values: Sequence[float], dtype: str | None = None) -> Any:
    return list(values)


class FastText:
    """Numbers come in numpy arrays, as fastText's do, or in lists if there is no numpy."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._model = load(path)
        info = self._model.info
        if "temperature" not in info and info["kind"] != "fasttext":
            raise ValueError(f"{path} is no classifier with probabilities")
        prefix = "" if info.get("own_prefix") else "__label__"
        self.labels = [prefix + label for label in self._model.labels]
        # In a tree, fastText adds that to the threshold too, and so leaves the unlikeliest out.
        self._margin = LEAST_PROBABILITY if info.get("loss") == "hs" else 0
        try:
            import numpy

            self._array: Any = numpy.array
        except ImportError:
            self._array = plain_list

    def get_labels(self, include_freq: bool = False, on_unicode_error: str = "strict") -> Any:
        if include_freq:
            return list(self.labels), self._array(self._model.info["label_counts"])
        return list(self.labels)

    def _best(self, text: str, k: int, threshold: float) -> list[tuple[int, float]]:
        contexts = self._model._contexts
        context = contexts.take()
        least = threshold + self._margin
        try:
            number, _, probability = _native.judge(context, text)
            if k == 1 and not self._model._is_multi_label:
                return [(number, probability)] if number >= 0 and probability >= least else []
            count = len(self.labels)
            return _native.likeliest(context, count, min(k, count) if k > 0 else count, least)
        finally:
            contexts.give_back(context)

    def _best_of_each(
        self, texts: list[str], k: int, threshold: float
    ) -> list[list[tuple[int, float]]]:
        if k != 1 or self._model._is_multi_label:
            return [self._best(text, k, threshold) for text in texts]
        judged = _columns.judge(self._model._contexts, texts, 1)
        pairs = zip(memoryview(judged.label).cast("i"), memoryview(judged.probability).cast("d"))
        return [[one] * (one[0] >= 0 and one[1] >= threshold + self._margin) for one in pairs]

    def predict(
        self,
        text: str | list[str],
        k: int = 1,
        threshold: float = 0.0,
        on_unicode_error: str = "strict",
    ) -> tuple[Any, Any]:
        """The `k` likeliest labels, or with -1 all, and their probabilities."""
        if k < 1 and k != -1:
            raise ValueError("k needs to be 1 or higher!")
        if not isinstance(text, list):
            if "\n" in text:
                raise ValueError(ONE_LINE)
            best = self._best(text, k, threshold)
            if len(best) == 1:  # the usual case, without the cost of two loops
                return (self.labels[best[0][0]],), self._array([best[0][1] + LEAST_PROBABILITY])
            return (
                tuple([self.labels[number] for number, _ in best]),
                self._array([probability + LEAST_PROBABILITY for _, probability in best]),
            )
        if any("\n" in one for one in text):
            raise ValueError(ONE_LINE)
        rows = self._best_of_each(text, k, threshold)
        return (
            [[self.labels[number] for number, _ in best] for best in rows],
            [self._array([one[1] + LEAST_PROBABILITY for one in best], "float32") for best in rows],
        )


def load_model(path: str | os.PathLike[str]) -> FastText:
    try:
        return FastText(path)
    except FileNotFoundError as error:
        raise ValueError(f"{path} cannot be opened for loading!") from error
