"""What there is to show of a result: for each channel, source or reference, its traces on one axis."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.containers import Signals, unpack
from stillwave.data.events import Spans
from stillwave.data.recording import Axis, Recording
from stillwave.data.results import Cleaned, Result
from stillwave.denoising.result import Denoised
from stillwave.dsp.scaling import deviation
from stillwave.report.numbers import loadings

_BAND = 1.96  # standard errors
_MOST_WITH_ERRORS = 10**6  # samples. The errors take as long again as the cleaning, and show only close up.


@dataclass(frozen=True, eq=False)
class Source:
    number: int
    label: str | None
    reliability: float
    taken_out: bool
    weights: dict[str, float]
    """Its correlation with each channel, the strongest first."""

    @property
    def strongest(self) -> str:
        return next(iter(self.weights))


@dataclass(frozen=True, eq=False)
class Panel:
    """A cleaned channel has `removed`. A source, a reference, or a channel that was only read, has none."""

    name: str
    role: str
    samples: Array
    removed: Array | None = None
    fs: float | None = None
    unit: str = ""
    remark: str = ""
    axis: Axis | None = field(default=None, repr=False)
    """In the numbers and the unit that the user's file has."""
    events: Spans = field(default_factory=dict, repr=False)
    source: Source | None = field(default=None, repr=False)
    overlays: dict[str, Array] = field(default_factory=dict, repr=False)
    """Drawn over a cleaned channel: its "baseline", and the "lower" and "upper" edges of its 95% band."""

    @cached_property
    def removed_rms(self) -> float:
        return 0.0 if self.removed is None else deviation(self.removed)

    @cached_property
    def lost(self) -> float:
        """The removed part's share of the power in both parts, as the summary gives it."""
        return self.removed_rms and float(self.removed_rms / np.hypot(self.removed_rms, deviation(self.samples))) ** 2

    @property
    def interest(self) -> float:
        """Higher for what a user would rather see: channels that changed, and sources that went or have a label."""
        return 2 * self.source.taken_out + bool(self.source.label) if self.source else self.lost

    @property
    def x_unit(self) -> str:
        return self.axis.unit if self.axis else "s" if self.fs else ""

    @property
    def x_title(self) -> str:
        name = (self.axis.name if self.axis else "") or ("time" if self.fs else "sample")
        return f"{name} ({self.x_unit})" if self.x_unit and not (self.axis and self.axis.start) else name

    def x(self, samples: Array) -> Array:
        return self.axis.values[samples] if self.axis else samples / (self.fs or 1)

    def trace(self, name: str, span: slice = slice(None)) -> Array:
        """The real part of one of `names`."""
        if name in self.overlays:
            return self.overlays[name][span].real
        if self.removed is None or name == "after":
            return self.samples[span].real
        return (self.removed[span] + (self.samples[span] if name == "before" else 0)).real

    @property
    def all_names(self) -> list[str]:
        return [*self.names, *self.overlays]

    @property
    def names(self) -> list[str]:
        return [self.role] if self.removed is None else ["before", "after", "removed"]


def panels(result: Result, without: Sequence[int] = ()) -> list[Panel]:
    """`without` names the sources that were taken out of a separated recording."""
    if isinstance(result, Cleaned):
        found = _channels(result, result.signal, result.removed)
        if isinstance(result, Denoised):
            found = _with_overlays(result, found)
        heard = getattr(result, "_reference", None)
        return found + (_references(heard, found[0]) if heard else [])
    if not hasattr(result, "sources"):
        raise InputError(f"there is nothing to show of this {type(result).__name__}; give the result of a verb")
    separated: Any = result
    channels = _channels(result, separated.without([]))
    sources = _sources(separated, channels, without)
    marks = {text: rows for each in sources for text, rows in each.events.items()}
    if without:
        pairs = zip(channels, _channels(result, separated.without(without)), strict=True)
        channels = [replace(after, role="after", removed=before.samples - after.samples) for before, after in pairs]
    return sources + [replace(each, events={**each.events, **marks}) for each in channels]


def _with_overlays(result: Denoised, found: list[Panel]) -> list[Panel]:
    errors, remark = [], "no error band, as that is drawn only up to a million samples"
    if sum(len(panel.samples) for panel in found) <= _MOST_WITH_ERRORS:
        try:
            errors, remark = [each.samples for each in _channels(result, result.error)], ""
        except InputError:
            remark = "no error band, as the noise could not be measured"
    for i, (panel, own) in enumerate(zip(found, result._found, strict=True)):
        overlays = {} if own.baseline is None else {"baseline": own.baseline}
        if errors:
            overlays |= {"lower": panel.samples - _BAND * errors[i], "upper": panel.samples + _BAND * errors[i]}
        found[i] = replace(panel, overlays=overlays, remark=", ".join(filter(None, (panel.remark, remark))))
    return found


def _sources(result: Any, channels: list[Panel], without: Sequence[int]) -> list[Panel]:
    events, found, shares = _events_by_name(result), [], loadings(result.mixing, result.labels)
    for i, row in enumerate(result.sources):
        weights = {channels[k].name: float(shares[k, i]) for k in np.argsort(-np.abs(shares[:, i]), kind="stable")}
        source = Source(i, result.labels[i], float(result.reliability[i]), i in without, weights)
        remarks = [source.label, f"strongest in {source.strongest}", f"reliability {source.reliability:.2f} of 1"]
        name, remark = f"source {i}", ", ".join(filter(None, [*remarks, "removed" * source.taken_out]))
        fs, axis = channels[0].fs, channels[0].axis
        found.append(Panel(name, "source", row, None, fs, "", remark, axis, events.get(name, {}), source))
    return found


def _references(heard: Signals, beside: Panel) -> list[Panel]:
    """A reference starts with the channel that it cleans, whatever its own stamps say."""
    found = []
    for row, fs, name, unit in zip(heard.rows, heard.rates, heard.names, heard.units, strict=True):
        fs, axis = fs or beside.fs, beside.axis
        if axis and len(row) != len(axis.values):
            step = np.ptp(axis.values) / (len(axis.values) - 1) * (beside.fs or 1) / (fs or 1)
            axis = replace(axis, values=axis.values[0] + step * np.arange(len(row)))
        found.append(Panel(f"reference {name}", "reference", row, None, fs, unit, axis=axis))
    return found


def _channels(result: Result, signal: Any, removed: Any = None) -> list[Panel]:
    events, recorded = _events_by_name(result), isinstance(signal, Recording)
    treated = result._held.names if hasattr(result, "_held") else events
    along = _time_axis(signal, len(treated))
    every = unpack(signal, None if recorded and signal.channels[0].fs else result.fs, along, layout=result._layout)
    positions = [i for i, name in enumerate(every.names) if name in treated or f"{name} ({i})" in treated]
    signals = every.chosen(positions or range(len(every.rows)))
    taken = None if removed is None else unpack(removed, None, along, layout=every.layout).rows
    axes = {axis: _as_in_the_file(axis, recorded and signal.rate_assumed) for axis in set(signals.axes)}
    found = []
    for i, (row, name, position) in enumerate(zip(signals.rows, signals.names, signals.positions, strict=True)):
        panel = Panel(
            f"channel {name}" if name.isdecimal() else name,
            "input" if taken is None else "after",
            row,
            None if taken is None else taken[position],
            signals.rates[i],
            signals.units[i],
            "real part" * np.iscomplexobj(row),
            axes[signals.axes[i]],
            events.get(name) or events.get(f"{name} ({position})", {}),
        )
        found.append(panel if panel.axis and len(panel.axis.values) == len(row) else replace(panel, axis=None))
    return found


def _events_by_name(result: Result) -> dict[str, Spans]:
    return {each.channel: each.spans for each in result._events}


def _time_axis(signal: Any, channels: int) -> int | None:
    """The last axis of an array that leaves so many channels, or else its longest."""
    if not isinstance(signal, np.ndarray):
        return None
    fitting = [axis for axis, length in enumerate(signal.shape) if length * channels == signal.size]
    return fitting[-1] if fitting else int(np.argmax(signal.shape))


def _as_in_the_file(axis: Axis | None, unit_assumed: bool) -> Axis | None:
    if axis is None or not np.isfinite(axis.values).all():
        return None
    if axis.unit != "s":
        return axis
    if axis.start:
        return Axis(axis.name, axis.values - axis.values[0], "s", start=axis.start.replace(tzinfo=None))
    if axis.tick_unit or unit_assumed:
        return Axis(axis.name, axis.values / axis.tick, axis.tick_unit, axis.tick)
    return axis
