"""What `separate` returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.containers import Signals, unpack
from stillwave.core.errors import InputError, check_count
from stillwave.core.parallel import in_threads
from stillwave.core.results import Result
from stillwave.separation.method import Unmixer, spans
from stillwave.separation.whitening import Whitening


def real_matrix(signals: Signals) -> tuple[Array, float | None]:
    """A copy of the channels, and their rate."""
    x, fs = signals.matrix()
    if x.dtype.kind == "c":
        raise InputError("x is complex; separate takes real channels, so give the real and imaginary parts as two each")
    return x, fs


@dataclass(frozen=True, eq=False)
class Separator:
    """The whole map between a user's channels and their sources."""

    whitening: Whitening
    unmixer: Unmixer

    def sources(self, x: Array) -> Array:
        found = np.empty((len(self.whitening.forward), x.shape[1]), x.dtype)

        def fill(span: slice) -> None:
            if self.unmixer.instantaneous:
                found[:, span] = self.unmixer.unmix(self.whitening.apply(x[:, span]))
            else:
                found[:] = self.unmixer.unmix(self.whitening.apply_across_gaps(x))
                found[:, np.isnan(x).compress(self.whitening.varying, axis=0).any(axis=0)] = np.nan

        in_threads(fill, self._pieces(x))
        return found

    def remove(self, x: Array, chosen: Array) -> None:
        """In place. Subtracting, rather than mixing the rest anew, keeps whatever the sources do not explain."""

        def subtract(span: slice) -> None:
            white = self.whitening.apply_across_gaps(x[:, span])
            x[:, span] -= self.whitening.in_units(self.unmixer.share(white, chosen))

        in_threads(subtract, self._pieces(x) if len(chosen) else [])

    def _pieces(self, x: Array) -> list[slice]:
        return spans(x) if self.unmixer.instantaneous else [slice(None)]


@dataclass(frozen=True, eq=False)
class Held:
    """The channels that were separated, as the user gave them."""

    x: Any
    axis: int
    names: tuple[str, ...]
    positions: list[int]
    """Of the named channels, among all `count`."""
    count: int
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Separated(Result):
    """The sources of a mixture, strongest first. Where `ok` is false they are a best effort, not to be relied on."""

    sources: Array = field(repr=False)
    """(sources, samples), each with zero mean and unit variance, and NaN where a channel has a gap."""
    reliability: Array
    """For each source, from 0 (arbitrary, or bound up with another) to 1 (well determined and independent)."""
    mixing: Array = field(repr=False)
    """(channels, sources): the part of each channel, in its units, that is in proportion to each source."""
    labels: tuple[str | None, ...]
    """For each source, the word for what a `kind` found it to be, such as "eyes" or "foetal"; or None."""
    _separator: Separator = field(repr=False)
    _held: Held = field(repr=False)

    def transform(self, x: Any, *, axis: int = -1) -> Array:
        """The same sources in new samples.

        Parameters
        ----------
        x : like the input
            New samples of the same channels.
        axis : int
            The axis of `x` along which time runs.

        Returns
        -------
        array
            (sources, samples).
        """
        return self._separator.sources(self._same_channels(x, axis)[1])

    def without(self, indices: int | Iterable[int], x: Any = None, *, axis: int = -1) -> Any:
        """The channels less some of the sources.

        Parameters
        ----------
        indices : int or list of int
            The sources to take out.
        x : like the input, optional
            New samples of the same channels. By default, those that were separated.
        axis : int
            The axis of `x` along which time runs.

        Returns
        -------
        like the input
            In its own container and units.
        """
        count = len(self.sources)
        listed = indices if isinstance(indices, Iterable) else [indices]
        chosen = np.array(sorted({check_count("a source's index", i, -count, count - 1) % count for i in listed}), int)
        signals, matrix = self._same_channels(*((self._held.x, self._held.axis) if x is None else (x, axis)))
        self._separator.remove(matrix, chosen)
        return signals.pack(list(matrix))

    def _same_channels(self, x: Any, axis: int) -> tuple[Signals, Array]:
        signals, known = unpack(x, axis=axis), list(self._held.names)
        if len(signals.rows) == self._held.count:
            signals = signals.chosen(self._held.positions)
        if len(signals.rows) != len(known):
            raise InputError(f"x has {len(signals.rows)} channels; give the {len(known)} that were separated")
        if list(signals.names) != known and sorted(signals.names) == sorted(known):
            raise InputError(f"x has the channels {', '.join(signals.names)}; put them in the order {', '.join(known)}")
        return signals, real_matrix(signals)[0]
