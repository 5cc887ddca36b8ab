"""A recording: named channels with their units and rates, and what the file said about them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_positive


@dataclass(frozen=True, eq=False)
class Deferred:
    """Samples that are made each time `np.asarray` asks, so that a command can hold a long file as it is stored."""

    length: int
    load: Callable[[], Array]

    def __len__(self) -> int:
        return self.length

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.load(), dtype)


def deferred(length: int, load: Callable[..., Array], *arguments: Any) -> Any:
    """Stands for the array `load(*arguments)`. None reaches the user: `read` gives a `loaded` recording."""
    return Deferred(length, partial(load, *arguments))


@dataclass(frozen=True, eq=False)
class Channel:
    """One signal in physical units. NaN marks a gap.

    Parameters
    ----------
    name : str
        As the file has it.
    samples : array
        One row.
    fs : float, optional
        The sampling rate in hertz.
    unit : str
        Of the samples.
    details : mapping
        What a file format needs to write this channel back as it was.

    Examples
    --------
    >>> sw.Channel("II", [0.1, 0.3], 360, "mV").samples
    array([0.1, 0.3])
    """

    name: str
    samples: Array
    fs: float | None = None
    unit: str = ""
    details: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.samples, Deferred):
            object.__setattr__(self, "samples", np.asarray(self.samples))
            if self.samples.ndim != 1:
                raise InputError(f"channel {self.name!r} has shape {self.samples.shape}; give one row of samples")
        if self.fs is not None:
            check_positive(f"the rate of channel {self.name!r}", self.fs)


@dataclass(frozen=True)
class Annotation:
    """A label at `onset` seconds from the start."""

    onset: float
    text: str
    duration: float | None = None


@dataclass(frozen=True, eq=False)
class Axis:
    """Where each sample lies: its time stamp in seconds (`unit` is "s"), or its wavenumber, depth and the like."""

    name: str
    values: Array = field(repr=False)
    unit: str = ""
    tick: float = 1.0
    """For time stamps, the file's own unit in seconds: `values / tick` are the numbers that the file holds."""
    tick_unit: str = ""
    """That unit as the file spells it, such as "min". Empty where it names none, and for dates and clock times."""
    start: datetime | None = None
    """Where the stamps are dates, that of the first sample."""


@dataclass(frozen=True, eq=False)
class Recording:
    """Channels that were recorded together. They may differ in rate and length.

    Parameters
    ----------
    channels : list of Channel
        Index the recording by name or number to get one.
    start : datetime, optional
        Of the first sample.
    annotations : list of Annotation
        Labels in time.
    notes : list of str
        What had to be assumed to read the file.
    details : mapping
        What a file format needs to write this recording back as it was.
    axis : Axis, optional
        Where each sample lies.
    rate_assumed : bool
        True where the rate rests on time stamps whose unit the file does not state.

    Examples
    --------
    >>> recording = sw.Recording([sw.Channel("II", sw.signals.ecg(10), 360, "mV")])
    >>> recording["ii"].unit
    'mV'
    """

    channels: Sequence[Channel]
    start: datetime | None = None
    annotations: Sequence[Annotation] = field(default=(), repr=False)
    notes: Sequence[str] = ()
    details: Mapping[str, Any] = field(default_factory=dict, repr=False)
    axis: Axis | None = None
    rate_assumed: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "channels", tuple(self.channels))

    def __getitem__(self, key: str | int) -> Channel:
        return self.channels[self.position(key)]

    def position(self, key: str | int) -> int:
        """Where a channel is, given its name (in any case, with or without its unit) or its number from 0."""
        if not isinstance(key, str) and key in range(len(self.channels)):
            return int(key)
        names = [channel.name for channel in self.channels]
        if isinstance(key, str):
            if key in names:
                return names.index(key)
            for i, channel in enumerate(self.channels):
                if key.casefold() in (channel.name.casefold(), f"{channel.name} ({channel.unit})".casefold()):
                    return i
        if str(key).isdecimal() and int(key) < len(names):
            return int(key)
        raise InputError(f"there is no channel {key!r}; give a number from 0, or one of {', '.join(map(repr, names))}")

    def select(self, *keys: str | int) -> "Recording":
        """The same recording with these channels only."""
        return replace(self, channels=[self[key] for key in keys])

    def noting(self, *notes: str) -> "Recording":
        """The same recording with further notes."""
        return replace(self, notes=(*self.notes, *notes))

    def with_samples(self, rows: Sequence[Array]) -> "Recording":
        """The same recording with new samples in each channel."""
        return replace(self, channels=[replace(c, samples=row) for c, row in zip(self.channels, rows, strict=True)])


def loaded(recording: Recording) -> Recording:
    """The same recording with an array in each channel."""
    return recording.with_samples([np.asarray(channel.samples) for channel in recording.channels])
