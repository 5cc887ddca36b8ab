"""What every one-channel denoising stream shares: checks, gaps, the delay, and saved state."""

import copy
from abc import abstractmethod
from typing import Any, Self

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.state import State
from stillwave.core.stream import Stream
from stillwave.data.containers import as_samples
from stillwave.data.guard import CodeGuard

_MEMORY = "memory."


class BlockStream(Stream):
    """Cleans one channel block by block. All that changes as it runs lies in the arrays of `_memory`."""

    def __init__(self) -> None:
        self.reset()

    def process(self, block: Any) -> Array:
        """Clean the next block.

        Parameters
        ----------
        block : array
            One row of real samples. A gap stays a gap, and a code for "no reading" comes back as it is.

        Returns
        -------
        array
            As many samples as `block` has, late by `latency`. Zeros come first.
        """
        plain = type(block) is np.ndarray and block.ndim == 1 and block.dtype.char in "fd" and block.dtype.isnative
        if plain and self._guard.passes(samples := np.ascontiguousarray(block)):  # which infinity does not
            return self._cleaned(samples)
        samples = np.atleast_1d(as_samples(block, "block"))
        if samples.ndim != 1 or samples.dtype.kind == "c":
            raise InputError(
                f"block is {samples.dtype} of shape {samples.shape}, but a stream takes one real channel; "
                "make a stream for each channel, or for each part of a complex one"
            )
        blanked = self._guard.blank(samples)
        return self._guard.restore(self._cleaned(blanked), samples, blanked)

    def _cleaned(self, samples: Array) -> Array:
        memory, missing = self._memory, np.isnan(samples)
        held = np.concatenate([memory["last"], samples])
        marks, cleaned, begun = (~missing).astype(np.float32), np.zeros(len(samples)), 0
        if np.count_nonzero(missing):
            held = held[np.maximum.accumulate(np.where(np.isnan(held), 0, np.arange(len(held))))]
            marks[missing], begun = np.nan, int(np.isnan(held[1:]).sum())
        if begun < len(samples):
            cleaned[begun:] = self._advance(held[1 + begun :])
        memory["last"][:] = held[-1]
        if len(samples):
            memory["single"][:] = samples.dtype == np.float32
        cleaned *= self._after("marks", marks)[: len(samples)]
        return cleaned.astype(samples.dtype, copy=False)

    def flush(self) -> Array:
        """The last `latency` samples, once the input has ended. The stream itself is not changed."""
        ending = copy.copy(self)
        ending._memory, beyond = copy.deepcopy(self._memory), self._beyond_the_end()
        cleaned = copy.deepcopy(self._guard).restore(ending._cleaned(beyond), beyond, beyond)
        return cleaned.astype(np.float32 if self._memory["single"] else float)

    def reset(self) -> None:
        """Forget the input so far."""
        self._guard = CodeGuard(self.latency)
        # The marks travel through the delay: 0 before the start, NaN in a gap, else 1.
        marks = np.zeros(self.latency, np.float32)
        self._memory = {"last": np.full(1, np.nan), "single": np.zeros(1, bool), "marks": marks, **self._fresh()}

    def _state(self) -> State:
        settings, arrays = self._definition()
        memory = {_MEMORY + name: part for name, part in self._memory.items()}
        return State(self.kind, settings, arrays | memory | self._guard.arrays())

    @classmethod
    def _from_state(cls, state: State) -> Self:
        stream = cls._defined_by(state)
        for name, fresh in stream._memory.items():
            saved = state.arrays[_MEMORY + name]
            if saved.shape != fresh.shape or not (name in ("last", "marks") or np.isfinite(saved).all()):
                raise ValueError(f"its {name} do not fit its settings")
            np.copyto(fresh, saved)
        stream._guard.resume(state.arrays)
        return stream

    def _beyond_the_end(self) -> Array:
        """The `latency` samples that `flush` takes to follow the input."""
        return np.repeat(self._memory["last"], self.latency)

    def _after(self, name: str, samples: Array) -> Array:
        """`samples` behind those that the memory `name` holds, which then holds the newest."""
        joined = np.concatenate([self._memory[name], samples])
        self._memory[name][:] = joined[len(samples) :]
        return joined

    @abstractmethod
    def _fresh(self) -> dict[str, Array]:
        """The memory before any input."""

    @abstractmethod
    def _advance(self, samples: Array) -> Array:
        """The delayed output for one or more finite samples."""

    @abstractmethod
    def _definition(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The settings and the arrays that never change."""

    @classmethod
    @abstractmethod
    def _defined_by(cls, state: State) -> Self:
        """A fresh stream from a saved `_definition`."""
