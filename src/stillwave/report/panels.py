"""What there is to show of a result: for each channel, source or reference, its traces on one axis."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.containers import Signals
from stillwave.data.events import Spans
from stillwave.data.recording import Axis
from stillwave.data.results import Cleaned
from stillwave.denoising.result import Denoised
from stillwave.dsp.scaling import deviation
from stillwave.report.numbers import loadings

_MOST_PANELS, _MOST_BESIDE = 32, 8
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


@dataclass(frozen=True, eq=False)
class Panel:
    """A cleaned channel has `removed`. A source, a reference, or a channel that was only read, has none."""

    name: str
    role: str
    samples: Array
    fs: float | None
    unit: str
    axis: Axis | None
    """In the numbers and the unit that the user's file has."""
    remarks: Sequence[str] = ()
    events: Spans = field(default_factory=dict)
    source: Source | None = None
    removed: Array | None = None
    overlays: dict[str, Array] = field(default_factory=dict)
    """Drawn over a cleaned channel: its "baseline", and the "lower" and "upper" edges of its 95% band."""

    @cached_property
    def removed_rms(self) -> float:
        return 0.0 if self.removed is None else deviation(self.removed)

    @cached_property
    def lost(self) -> float:
        """The removed part's share of the power in both parts, as the summary gives it."""
        return self.removed_rms and float(self.removed_rms / np.hypot(self.removed_rms, deviation(self.samples))) ** 2

    @property
    def x_unit(self) -> str:
        return self.axis.unit if self.axis else "s" if self.fs else ""

    @property
    def x_title(self) -> str:
        name = self.axis.name if self.axis else "time" if self.fs else "sample"
        return f"{name} ({self.x_unit})" if self.x_unit and not (self.axis and self.axis.start) else name

    def x(self, samples: Array) -> Array:
        return self.axis.values[samples] if self.axis else samples / (self.fs or 1)

    @property
    def names(self) -> list[str]:
        return [self.role] if self.removed is None else ["before", "after", "removed"]

    def traces(self) -> dict[str, Array]:
        """The real parts, by those `names`. "before" is not kept, as it may be large."""
        rows = [self.samples] if self.removed is None else [self.samples + self.removed, self.samples, self.removed]
        return {name: row.real for name, row in zip(self.names, rows, strict=True)}


def panels(result: Any, without: Sequence[int] = ()) -> list[Panel]:
    """`without` names the sources that were taken out of a separated recording."""
    if hasattr(result, "sources"):
        return _separated(result, without)
    if not isinstance(result, Cleaned):
        raise InputError(f"there is nothing to show of this {type(result).__name__}; give the result of a verb")
    signals, removed = result._unpack(result.signal), result._unpack(result.removed).rows
    signals, events = signals.chosen(result._chosen or signals.positions), dict(enumerate(result._events))
    found = [
        replace(panel, role="after", removed=removed[i], events=events[k].spans if k in events else {})
        for k, (i, panel) in enumerate(
            zip(signals.positions, _channels(signals, result.signal, result.fs), strict=True)
        )
    ]
    if isinstance(result, Denoised):
        return _with_overlays(result, found, signals.positions)
    return found + (_references(result._reference, found[0]) if hasattr(result, "_reference") else [])


def drawn(every: Sequence[Panel]) -> list[Panel]:
    """Channels that changed most, and sources that went or have a label. Those beside them are never crowded out."""
    ranked = sorted(every, key=lambda p: (-p.source.taken_out, -bool(p.source.label)) if p.source else (-p.lost,))
    first = [panel for panel in ranked if panel.role == every[0].role][:_MOST_PANELS]
    beside = [panel for panel in ranked if panel.role != every[0].role][: max(_MOST_PANELS - len(first), _MOST_BESIDE)]
    kept = {*first, *beside}
    return [panel for panel in every if panel in kept]


def _with_overlays(result: Denoised, found: list[Panel], positions: Sequence[int]) -> list[Panel]:
    errors, remark = None, "no error band, as that is drawn only up to a million samples"
    if sum(len(panel.samples) for panel in found) <= _MOST_WITH_ERRORS:
        try:
            errors, remark = result._unpack(result.error).rows, ""
        except InputError:
            remark = "no error band, as the noise could not be measured"
    for panel, own, i in zip(found, result._found, positions, strict=True):
        if own.baseline is not None:
            panel.overlays["baseline"] = own.baseline.real
        if errors:
            after, reach = panel.samples.real, _BAND * errors[i].real
            panel.overlays.update(lower=after - reach, upper=after + reach)
    return [replace(panel, remarks=(*panel.remarks, remark)) for panel in found]


def _separated(result: Any, without: Sequence[int]) -> list[Panel]:
    """The sources, and then the channels, which show the sources' events too."""
    before, after = (result._same_channels(result.without(gone), result._held.axis)[0] for gone in ([], without))
    channels = _channels(after, result._held.x, result.fs)
    events = {each.channel: each.spans for each in result._events}
    found, marks, shares = [], dict[str, Array](), loadings(result.mixing, result.labels)
    for i, row in enumerate(result.sources):
        weights = {channels[k].name: float(shares[k, i]) for k in np.argsort(-np.abs(shares[:, i]), kind="stable")}
        source, name = Source(i, result.labels[i], float(result.reliability[i]), i in without, weights), f"source {i}"
        strongest, reliability = f"strongest in {next(iter(weights))}", f"reliability {source.reliability:.2f} of 1"
        remarks, own = (source.label or "", strongest, reliability, "removed" * source.taken_out), events.get(name, {})
        found.append(Panel(name, "source", row, channels[0].fs, "", channels[0].axis, remarks, own, source))
        marks |= own
    for panel, name, row in zip(channels, after.names, before.rows, strict=True):
        panel = replace(panel, role="after", removed=row - panel.samples) if without else panel
        found.append(replace(panel, events={**events.get(name, {}), **marks}))
    return found


def _references(heard: Signals, beside: Panel) -> list[Panel]:
    """A reference starts with the channel that it cleans, whatever its own stamps say."""
    found = []
    for row, fs, name, unit in zip(heard.rows, heard.rates, heard.names, heard.units, strict=True):
        fs, axis = fs or beside.fs, beside.axis
        if axis and len(row) != len(axis.values):
            step = np.ptp(axis.values) / (len(axis.values) - 1) * (beside.fs or 1) / (fs or 1)
            axis = replace(axis, values=axis.values[0] + step * np.arange(len(row)))
        found.append(Panel(f"reference {name}", "reference", row, fs, unit, axis))
    return found


def _channels(signals: Signals, container: Any, fs: float | None) -> list[Panel]:
    axes = {axis: _as_in_the_file(axis, getattr(container, "rate_assumed", False)) for axis in set(signals.axes)}
    found = []
    for i, (name, row) in enumerate(zip(signals.names, signals.rows, strict=True)):
        title, remarks = f"channel {name}" if name.isdecimal() else name, ["real part"] * np.iscomplexobj(row)
        found.append(
            Panel(title, "input", row, fs or signals.rates[i], signals.units[i], axes[signals.axes[i]], remarks)
        )
    return found


def _as_in_the_file(axis: Axis | None, unit_assumed: bool) -> Axis | None:
    if axis is None or not np.isfinite(axis.values).all():
        return None
    if axis.start:
        return Axis(axis.name, axis.values - axis.values[0], "s", start=axis.start.replace(tzinfo=None))
    if axis.unit == "s" and (axis.tick_unit or unit_assumed):
        return Axis(axis.name, axis.values / axis.tick, axis.tick_unit, axis.tick)
    return axis
