"""The interface of everything that cleans a signal block by block."""

import os
from typing import Protocol, runtime_checkable

from stillwave.core.arrays import Array


@runtime_checkable
class Stream(Protocol):
    """Besides these, a stream has `process(block)`, or `process(block, reference)` if it cancels, and `load(path)`.

    `process` returns as many samples as it gets, late by `latency`. How the input is cut never changes the output.
    """

    @property
    def latency(self) -> int:
        """How many samples the output is late."""

    def flush(self) -> Array:
        """The last `latency` samples, once the input has ended."""

    def reset(self) -> None:
        """Forget the input so far."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Store the settings and the state, so that a loaded copy goes on exactly as this one would."""
