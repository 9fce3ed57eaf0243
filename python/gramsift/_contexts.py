"""The library's contexts, each of which serves one call at a time."""
import os
from collections.abc import Iterator, Mapping

from . import _native


def assignments(settings: Mapping[str, object]) -> Iterator[str]:
    """As the library's and the program's options are written. None leaves the default."""
    for key, value in settings.items():
        for item in value if isinstance(value, (list, tuple)) else [value]:
            if isinstance(item, bool):
                item = "yes" if item else "no"
            if item is not None:
                yield f"{key.replace('_', '-')}={item}"


class Contexts:
    """Those of one model and one set of options. A thread takes one, and gives it back."""

    def __init__(self, model: object, options: Mapping[str, object]) -> None:
        self._model = model
        self._options = tuple(map(os.fsencode, assignments(options)))
        self._idle = [_native.context_new(model, self._options)]
        self.has_device = _native.engine(self._idle[0]).startswith("opencl")

    def take(self) -> object:
        try:
            return self._idle.pop()
        except IndexError:
            return _native.context_new(self._model, self._options)

    def give_back(self, context: object) -> None:
        self._idle.append(context)
