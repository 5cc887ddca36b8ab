"""The base of the filters that work on a delay line."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from stillwave.adaptive.filter import Filter
from stillwave.adaptive.line import LIMIT, DelayLine
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError

Chunk = tuple[Array, Array, Array, int, int, Array, int]
"""What each compiled rule starts with: line, wanted, cues, first, width, out, start."""


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An array that starts on a cache line, and so is stored faster."""
    room = np.zeros(math.prod(shape) + 16, dtype)
    return room[-room.ctypes.data % 64 // room.itemsize :][: math.prod(shape)].reshape(shape)


class TappedFilter(Filter):
    """A subclass gives its fresh state and a compiled rule. The rule stops at an error above the cued limit.

    By default such a burst makes the filter start afresh. In the textbook form it means divergence, and is refused.
    """

    keeps_single: ClassVar[bool] = False
    """Whether float32 is precise enough for the rule's own arithmetic."""
    remedy: ClassVar[str] = "lower the step"
    _spare = 0

    def __init__(self, taps: int, textbook: bool = False) -> None:
        super().__init__(taps)
        if not isinstance(textbook, bool):
            raise InputError(f"textbook is {textbook!r}; give True or False")
        self.textbook = textbook

    def _start(self, references: int, dtype: np.dtype[Any]) -> np.dtype[Any]:
        working = dtype if self.keeps_single else np.promote_types(dtype, float)
        self._line = DelayLine(self.taps, self._spare, references, working, self.textbook)
        self._memory = self._fresh(references * self.taps, working)
        return working

    def _clean(self, x: Array, reference: Array) -> Array:
        line, out, start = self._line, np.empty_like(x), 0
        rows = reference if self._layout else reference[None]
        while start < len(x):
            stop, off_gain = line.feed(x, rows, out, start, not self.frozen)
            chunk = line.samples, line.wanted, line.cues, line.first, line.references, out[start:stop]
            done = self._adapt((*chunk, 0))
            while done < stop - start:
                self._recover(line.seen - (stop - start) + done)
                line.cues[done, LIMIT] = np.inf
                done = self._adapt((*chunk, done))
            if off_gain:
                self._settle()
                self._rescale(np.tile(line.regain(), self.taps))
            start = stop
        return out

    def _arguments(self, chunk: Chunk, *settings: Any) -> Any:
        """For a rule: the chunk, the state in the order of `_fresh`, and the settings."""
        return *chunk, *self._memory.values(), *settings

    def _recover(self, sample: int) -> None:
        if self.textbook:
            self.reset()
            raise InputError(
                f"{type(self).__name__} diverged at sample {sample}, and has been reset; "
                f"{self.remedy}, or leave out textbook=True"
            )
        self._memory = self._fresh(self._line.references * self.taps, self._dtype)

    def _settle(self) -> None:
        """Make any update that the rule has put off."""

    def _rescale(self, factors: Array) -> None:
        """The value in each tap has been multiplied by its factor."""
        self._memory["weights"] /= factors

    def _response(self) -> Array:
        self._settle()
        return (self._memory["weights"].reshape(self.taps, -1)[::-1] * self._line.gains).T

    def _arrays(self) -> dict[str, Array]:
        self._settle()
        return self._line.arrays() | self._memory

    def _fresh(self, size: int, dtype: np.dtype[Any]) -> dict[str, Array]:
        return {"weights": np.zeros(size, dtype)}

    @abstractmethod
    def _adapt(self, chunk: Chunk) -> int:
        """Add the errors to `out` from `start` on, and return the sample at which the rule stopped."""
