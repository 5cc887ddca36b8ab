"""The base of the streaming filters. It checks each block, runs a rule along the delay line, and saves the state."""

import inspect
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from stillwave.adaptive.line import LIMIT, DelayLine
from stillwave.adaptive.rules import Chunk
from stillwave.adaptive.table import FILTERS
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_count
from stillwave.core.state import State
from stillwave.core.stream import Stream
from stillwave.data.containers import as_samples
from stillwave.data.guard import CodeGuard

MOST_REFERENCES = 64
_LARGEST = 1e100
_PIECE = 2**15  # samples; the copies of a longer block would not stay in the cache
_SUBCLASSES: dict[str, type["Filter"]] = {}


class Filter(Stream):
    """Learns the path from a reference to `x`, and takes out what came along it.

    The first block fixes the number of references and whether the data are complex. Set `frozen` to stop adapting.

    A subclass gives its fresh state and a compiled rule. The rule stops at an error above the cued limit. By default
    such a burst makes the filter start afresh. In the textbook form it means divergence, and is refused.
    """

    kind = "adaptive filter"
    most_weights: ClassVar[int] = 2**20
    """The limit on taps times references."""
    growth: ClassVar[int] = 1
    """The power of the number of weights with which the work of a sample grows."""
    linear: ClassVar[bool] = True
    keeps_single: ClassVar[bool] = False
    """Whether float32 is precise enough for the rule's own arithmetic."""
    remedy: ClassVar[str] = "lower the step"
    _spare = 0

    def __init_subclass__(cls) -> None:
        _SUBCLASSES[cls.__name__] = cls

    def __init__(self, taps: int, textbook: bool = False) -> None:
        self.taps = check_count("taps", taps, 1, self.most_weights)
        if not isinstance(textbook, bool):
            raise InputError(f"textbook is {textbook!r}; give True or False")
        self.textbook, self.frozen = textbook, False
        self.reset()

    def process(self, x: ArrayLike, reference: ArrayLike) -> Array:
        """Clean the next block.

        Parameters
        ----------
        x : array
            One row of samples. NaN is a gap, and so is a code for "no reading", which comes back as it is.
        reference : array
            As long as `x`, or one such row for each reference.

        Returns
        -------
        array
            As many samples as `x` has, late by `latency`.
        """
        if type(x) is type(reference) is np.ndarray and self._is_routine(x, reference):
            return self._clean(x, reference)
        x, reference = self._admit(x, reference)
        cleaned = np.empty(len(x), self._given)
        for start in range(0, len(x), _PIECE):
            piece = slice(start, start + _PIECE)
            cleaned[piece] = self._guarded(x[piece], np.ascontiguousarray(reference[..., piece]))
        return cleaned

    def flush(self) -> Array:
        """The last `latency` samples, once the input has ended."""
        return np.empty(0, self._given)

    def reset(self) -> None:
        """Forget the input so far, and all that was learnt from it."""
        self._layout: tuple[int, ...] | None = None
        self._dtype = self._given = np.dtype(float)

    @property
    def started(self) -> bool:
        """Whether a block has come since the last reset."""
        return self._layout is not None

    @property
    def weights(self) -> Array:
        """The path as learnt so far, in units of `x` per unit of the reference: a row for each, lag 0 first."""
        if self._layout is None:
            return np.zeros(self.taps)
        return self._response().reshape(*self._layout, self.taps)

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that build this filter, in plain values."""
        # A subclass may pass its arguments on as *args and **kwargs, so its bases are asked too.
        signatures = (inspect.signature(cls).parameters for cls in type(self).__mro__)
        names = next(names for names in signatures if all(hasattr(self, name) for name in names))
        values = {name: getattr(self, name) for name in names}
        return {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in values.items()}

    def _state(self) -> State:
        header = {
            "method": FILTERS.name_of(self),
            "settings": self.settings,
            "frozen": bool(self.frozen),
            "layout": self._layout,
            "dtypes": [self._dtype.char, self._given.char],
        }
        return State(self.kind, header, self._arrays() | self._guard.arrays() if self.started else {})

    @classmethod
    def _from_state(cls, state: State) -> "Filter":
        name = state.settings["method"]
        if name not in FILTERS and name not in _SUBCLASSES:
            raise ValueError(f"its class {name} is not one of Stillwave's, and has not been imported")
        loaded = (FILTERS[name] if name in FILTERS else _SUBCLASSES[name])(**state.settings["settings"])
        loaded.frozen = bool(state.settings["frozen"])
        if state.settings["layout"] is not None:
            loaded._restore(state)
        return loaded

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in self.settings.items() if not isinstance(value, dict))
        return f"{type(self).__name__}({', '.join(shown)})"

    def _restore(self, state: State) -> None:
        working, self._given = (as_samples(np.empty(0, code)).dtype for code in state.settings["dtypes"])
        self._open(tuple(state.settings["layout"]), working)
        for name, array in self._arrays().items():
            saved = state.arrays[name]
            if (saved.shape, saved.dtype) != (array.shape, array.dtype):
                raise ValueError(f"{name} does not fit the settings")
            array[...] = saved
        self._guard.resume(state.arrays)

    def _guarded(self, x: Array, reference: Array) -> Array:
        if self._guard.passes(x, reference):
            return self._clean(x, reference)
        blanked = self._guard.blank(x)
        return self._guard.restore(self._clean(blanked, self._guard.blank_references(reference)), x, blanked)

    def _is_routine(self, x: Array, reference: Array) -> bool:
        """A quick test for a block like the last one, which needs no conversion. It keeps short blocks cheap."""
        return (
            x.dtype is reference.dtype is self._dtype is self._given
            and x.ndim == 1
            and reference.shape[:-1] == self._layout
            and reference.shape[-1:] == x.shape
            and x.flags.c_contiguous
            and reference.flags.c_contiguous
            and self._guard.passes(x, reference)
        )

    def _admit(self, x: ArrayLike, reference: ArrayLike) -> tuple[Array, Array]:
        block, heard = as_samples(x), as_samples(reference, "reference")
        if block.ndim != 1:
            raise InputError(f"x has shape {block.shape}; give one row of samples, and use one filter per channel")
        if heard.ndim not in (1, 2) or heard.shape[-1] != len(block):
            raise InputError(
                f"reference has shape {heard.shape} but x has {len(block)} samples; "
                f"give {len(block)} samples, or one row of that length for each reference"
            )
        joint = np.result_type(block, heard)
        if joint.char in "dD" and any(map(_too_large, (block, heard))):
            raise InputError(f"the block holds values above {_LARGEST:g}, whose powers would overflow; scale it down")
        if self._layout is None:
            self._open(heard.shape[:-1], joint)
        elif heard.shape[:-1] != self._layout:
            raise InputError(
                f"reference has shape {heard.shape}, but earlier blocks set the shape {(*self._layout, len(block))}; "
                "keep the same references, or call reset()"
            )
        elif joint.kind == "c" and self._dtype.kind != "c":
            raise InputError("this block is complex, but the earlier ones were real; call reset() first")
        self._given = np.promote_types(block.dtype, np.complex64) if self._dtype.kind == "c" else block.dtype
        return np.ascontiguousarray(block, self._dtype), np.ascontiguousarray(heard, self._dtype)

    def _open(self, layout: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        references = check_count("the number of references", layout[0] if layout else 1, 1, MOST_REFERENCES)
        if references * self.taps > self.most_weights:
            raise InputError(
                f"{references} references of {self.taps} taps pass the {self.most_weights:,} weights "
                f"that {type(self).__name__} takes; use fewer taps"
            )
        self._start(references, dtype if self.keeps_single else np.promote_types(dtype, float))
        self._layout, self._guard = layout, CodeGuard(self.latency, references)

    def _start(self, references: int, dtype: np.dtype[Any]) -> None:
        self._line = DelayLine(self.taps, self._spare, references, dtype, self.textbook)
        self._memory, self._dtype = self._fresh(references * self.taps, dtype), dtype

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
        """All of the state, as views that can be written to."""
        self._settle()
        return self._line.arrays() | self._memory

    def _fresh(self, size: int, dtype: np.dtype[Any]) -> dict[str, Array]:
        return {"weights": np.zeros(size, dtype)}

    @abstractmethod
    def _adapt(self, chunk: Chunk) -> int:
        """Add the errors to `out` from `start` on, and return the sample at which the rule stopped."""


def _too_large(values: Array) -> bool:
    sizes = np.abs(values) if values.dtype.kind == "c" else values
    return max(float(np.fmax.reduce(sizes, None, initial=0)), -float(np.fmin.reduce(sizes, None, initial=0))) > _LARGEST
