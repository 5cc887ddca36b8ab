"""What there is to show of a result: for each channel or source, its traces on one axis."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.containers import unpack
from stillwave.core.errors import InputError
from stillwave.core.recording import Recording
from stillwave.core.results import Cleaned, Result
from stillwave.report.numbers import strongest_channels

COLOURS = {"before": "#a9b0ba", "after": "#0b63b6", "removed": "#c8551b", "source": "#0b7a5c", "input": "#5c6572"}


@dataclass(frozen=True, eq=False)
class Panel:
    """A cleaned channel has `removed`. A source, or a channel that was only read, has none."""

    name: str
    role: str
    samples: Array
    removed: Array | None = None
    fs: float | None = None
    unit: str = ""
    remark: str = ""
    positions: Array | None = field(default=None, repr=False)
    """The axis, where it is not time."""
    axis_title: str = ""

    @cached_property
    def x_title(self) -> str:
        return self.axis_title or ("time (s)" if self.fs else "sample")

    def x(self, samples: Array) -> Array:
        return samples / (self.fs or 1) if self.positions is None else self.positions[samples]

    def trace(self, name: str, span: slice = slice(None)) -> Array:
        """The real part of one of `names`."""
        if self.removed is None or name == "after":
            return self.samples[span].real
        return (self.removed[span] + (self.samples[span] if name == "before" else 0)).real

    @property
    def names(self) -> list[str]:
        return [self.role] if self.removed is None else ["before", "after", "removed"]


def panels(result: Result, without: Sequence[int] = ()) -> list[Panel]:
    """`without` names the sources that were taken out of a separated recording."""
    if isinstance(result, Cleaned):
        return _channels(result.signal, result.removed, result.fs)
    if not hasattr(result, "sources"):
        raise InputError(f"there is nothing to show of this {type(result).__name__}; give the result of a verb")
    separated: Any = result
    channels = _channels(separated.without([]), None, result.fs)
    first, strongest = channels[0], strongest_channels(separated.mixing, [channel.samples for channel in channels])
    found = []
    for i, row in enumerate(separated.sources):
        remark = f"reliability {separated.reliability[i]:.2f}, strongest in {channels[strongest[i]].name}"
        remark += ", removed" * (i in without)
        found.append(Panel(f"source {i}", "source", row, None, first.fs, "", remark, first.positions, first.axis_title))
    if without:
        rest = _channels(separated.without(without), None, result.fs)
        pairs = zip(channels, rest, strict=True)
        channels = [replace(after, role="after", removed=before.samples - after.samples) for before, after in pairs]
    return found + channels


def _channels(signal: Any, removed: Any, fs: float | None) -> list[Panel]:
    recorded = isinstance(signal, Recording)
    axis = int(np.argmax(signal.shape)) if isinstance(signal, np.ndarray) else -1
    signals = unpack(signal, None if recorded and signal.channels[0].fs else fs, axis)
    taken = [None] * len(signals.rows) if removed is None else unpack(removed, None, axis).rows
    along = signal.axis if recorded and signal.axis and (signal.axis.unit != "s" or signal.rate_assumed) else None
    title = "" if not along else along.name if along.unit in ("", "s") else f"{along.name} ({along.unit})"
    found = []
    for i, (row, rate, name) in enumerate(zip(signals.rows, signals.rates, signals.names, strict=True)):
        unit = signal.channels[i].unit if recorded else ""
        remark = "real part" * np.iscomplexobj(row)
        name = f"channel {name}" if name.isdecimal() else name
        role = "input" if removed is None else "after"
        found.append(Panel(name, role, row, taken[i], rate, unit, remark))
        if along and len(along.values) == len(row) and np.isfinite(along.values).all():
            found[-1] = replace(found[-1], positions=along.values, axis_title=title)
    return found
