"""Fits signals of any length into a page: all samples where they fit, else an envelope and stretches of samples."""

import base64
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.io.steps import extent
from stillwave.report.figures import course, spectra
from stillwave.report.numbers import envelope
from stillwave.report.panels import Panel

_GAP = -(2**15)
_STRETCH = 4096
_MOST_KNOTS = 20_000
_PLACES, _PLACE_SAMPLES = 5, 1024


def packed(values: Array) -> dict[str, Any]:
    """Sixteen bits a value, which is finer than any screen."""
    low, high = extent(values)
    step, middle = (high - low) / 65_534 or 1.0, low / 2 + high / 2
    counts = np.nan_to_num(np.rint((values.astype(float) - middle) / step), nan=_GAP).astype("<i2")
    return {"step": step, "middle": middle, "counts": base64.b64encode(counts.tobytes()).decode()}


def pack(panel: Panel, room: int, most_events: int) -> dict[str, Any]:
    """A panel in about `room` values, with the first `most_events` of each kind."""
    traces, length = panel.traces() | panel.overlays, len(panel.samples)
    stored = [row for name, row in traces.items() if name != "before"]  # the page adds "after" and "removed" for that
    places, spans, outline = _most_removed(panel), [slice(0, length)], None
    if length * len(stored) > room:
        outlined = [row for name, row in traces.items() if name not in ("lower", "upper")]
        width = -(-length * 2 * len(outlined) // (room // 2))
        outline = {"width": width, "traces": [packed(envelope(row, width)) for row in outlined]}
        spans = _stretches(traces[panel.names[-1]], max(room // 2 // len(stored) // _STRETCH, 1), places)
    knots = _knots(panel)
    return {
        "course": course(panel),
        "spectra": spectra(panel),
        "length": length,
        "knots": [knots.tolist(), panel.x(knots).tolist()],
        "axis": _axis(panel),
        "outline": outline,
        "stretches": [{"first": s.start, "traces": [packed(row[s]) for row in stored]} for s in spans],
        "places": places.tolist(),
        "events": {text: _differences(rows[:most_events]) for text, rows in panel.events.items() if len(rows)},
    }


def _differences(spans: Array) -> list[int]:
    """Of the starts and stops in turn, which take fewer digits."""
    return np.diff(np.rint(spans).astype(int).ravel(), prepend=0).tolist()


def _axis(panel: Panel) -> dict[str, Any]:
    start, tick = (panel.axis.start, panel.axis.tick) if panel.axis else (None, 1)
    return {"unit": panel.x_unit, "seconds": tick if panel.fs else None, "start": start and start.isoformat()}


def _knots(panel: Panel) -> Array:
    """The samples between which the axis is straight: its ends, and where it bends most."""
    length = len(panel.samples)
    if panel.axis is None or length < 3:
        return np.array([0, length - 1])
    steps = np.diff(panel.axis.values)
    off_the_line = np.abs(np.cumsum(steps - steps.mean())).max()
    if off_the_line < 0.1 * abs(steps.mean()):
        return np.array([0, length - 1])
    bends = np.argsort(-np.abs(np.diff(steps)))[: _MOST_KNOTS // 2] + 1
    return np.union1d(bends, np.linspace(0, length - 1, min(length, _MOST_KNOTS // 2)).astype(int))


def _most_removed(panel: Panel) -> Array:
    """The (start, stop) of the stretches that lost most, in that order. That is where a user will look."""
    width = int(np.clip(len(panel.samples) // 16, 1, _PLACE_SAMPLES))
    if panel.removed is None:
        return np.zeros((0, 2), int)
    starts, removed = np.arange(0, len(panel.samples), width), np.nan_to_num(np.abs(panel.removed))
    energy = np.add.reduceat(np.square(removed / (removed.max() or 1)), starts)
    most = starts[np.argsort(-energy, kind="stable")[: min(_PLACES, np.count_nonzero(energy))]]
    return np.column_stack([most, np.minimum(most + width, len(panel.samples))])


def _stretches(removed: Array, count: int, places: Array) -> list[slice]:
    """Half are spread evenly. The others lie at the `places`, and where the removed part peaks."""
    starts = np.arange(0, len(removed), _STRETCH)
    peaks = np.abs(envelope(removed, _STRETCH)).reshape(-1, 2).max(axis=1)
    spread = np.linspace(0, len(starts) - 1, (count + 1) // 2).astype(int)
    highest = np.argsort(-np.nan_to_num(peaks), kind="stable")[: count // 2]
    chosen = np.unique(np.r_[spread, highest, places[:, 0] // _STRETCH])
    groups = np.split(chosen, np.flatnonzero(np.diff(chosen) > 1) + 1)
    return [slice(int(starts[group[0]]), int(starts[group[-1]]) + _STRETCH) for group in groups]
