"""What `separate` returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_count
from stillwave.core.kinds import spelling
from stillwave.core.notes import Option
from stillwave.core.parallel import serial_blas
from stillwave.data.containers import Signals, unpack
from stillwave.data.results import Result
from stillwave.separation.kind import levelled
from stillwave.separation.separator import Separator


def real_matrix(signals: Signals) -> tuple[Array, float | None]:
    """A copy of the channels, and their rate."""
    x, fs = signals.matrix()
    if x.dtype.kind == "c":
        raise InputError("x is complex; separate takes real channels, so give the real and imaginary parts as two each")
    return x, fs


@dataclass(frozen=True, eq=False)
class Held:
    """The channels that were separated, as the user gave them."""

    x: Any
    axis: int | str | None
    reading: Mapping[str, Any]
    """The options by which a table was read."""
    names: tuple[str, ...]
    positions: Sequence[int]
    """Of the named channels, among all `count`."""
    count: int
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Separated(Result):
    """The sources of a mixture. Where `ok` is false they are a best effort, not to be relied on."""

    sources: Array = field(repr=False)
    """(sources, samples), each with zero mean and unit variance, and NaN where a channel has a gap."""
    reliability: Array = field(repr=False)
    """For each source, from 0 (arbitrary, or bound up with another) to 1 (well determined and independent)."""
    mixing: Array = field(repr=False)
    """(channels, sources): the part of each channel, in its units, that is in proportion to each source."""
    labels: tuple[str | None, ...] = field(repr=False)
    """For each source, the word for what a `kind` found it to be, such as "eyes" or "foetal"; or None."""
    _separator: Separator = field(repr=False)
    _held: Held = field(repr=False)
    _words: tuple[str, ...] = field(default=(), repr=False)
    """The labels that were looked for."""

    @property
    def channels(self) -> tuple[int, ...]:
        """The positions of the channels that were separated, which are the rows of `mixing`."""
        return tuple(self._held.positions)

    def transform(self, x: Any, *, axis: int | str | None = None) -> Array:
        """The same sources in new samples.

        Parameters
        ----------
        x : like the input
            New samples of the same channels.
        axis : int or str, optional
            The axis of `x` along which time runs.

        Returns
        -------
        array
            (sources, samples).
        """
        with serial_blas:
            signals, matrix = self._same_channels(x, axis)
            return self._separator.sources(levelled(matrix, signals) if self._words else matrix)

    def without(self, indices: int | str | Iterable[int | str], x: Any = None, *, axis: int | str | None = None) -> Any:
        """The channels less some of the sources.

        Parameters
        ----------
        indices : int, str or list of them
            The sources to take out, by number or by label. A label that no source got takes out nothing.
        x : like the input, optional
            New samples of the same channels. By default, those that were separated.
        axis : int or str, optional
            The axis of `x` along which time runs.

        Returns
        -------
        like the input
            In its own container and units.
        """
        chosen = np.array(self.numbers(indices), int)
        signals, matrix = self._same_channels(*((self._held.x, self._held.axis) if x is None else (x, axis)))
        if len(chosen):  # subtracting, rather than mixing the rest anew, keeps whatever the sources do not explain
            with serial_blas:
                matrix -= self._separator.share(levelled(matrix, signals) if self._words else matrix, chosen, x is None)
        return signals.pack(list(matrix))

    def numbers(self, indices: int | str | Iterable[int | str]) -> tuple[int, ...]:
        """The sources that `without` would take out.

        Parameters
        ----------
        indices : int, str or list of them
            Numbers and labels.

        Returns
        -------
        tuple of int
            In rising order.
        """
        count, found = len(self.sources), set()
        for index in indices if isinstance(indices, Iterable) and not isinstance(indices, str) else [indices]:
            if not isinstance(index, str):
                found.add(check_count("a source's index", index, -count, count - 1) % count)
            elif spelling(index) in self._words:
                found.update(i for i, label in enumerate(self.labels) if label == spelling(index))
            elif self._words:
                raise InputError(f"{index!r} is no label; give a source's number, or one of {', '.join(self._words)}")
            else:
                raise InputError(f"no source is labelled {index!r}; give its number, or separate with ", Option("kind"))
        return tuple(sorted(found))

    def _same_channels(self, x: Any, axis: int | str | None) -> tuple[Signals, Array]:
        signals, known = unpack(x, axis=axis, **self._held.reading), list(self._held.names)
        signals = signals.chosen(
            self._held.positions if len(signals.rows) == self._held.count else range(len(signals.rows))
        )
        if len(signals.rows) != len(known):
            raise InputError(f"x has {len(signals.rows)} channels; give the {len(known)} that were separated")
        if list(signals.names) != known and sorted(signals.names) == sorted(known):
            raise InputError(f"x has the channels {', '.join(signals.names)}; put them in the order {', '.join(known)}")
        return signals, real_matrix(signals)[0]
