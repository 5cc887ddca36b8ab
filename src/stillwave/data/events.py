"""What a verb found at certain times: beats, spikes, and stretches that it doubts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.recording import Annotation, Axis

Spans = Mapping[str, Array]
"""For each kind of event, rows of (start, stop) in samples. The two are equal for an instant."""


@dataclass(frozen=True)
class Event(Annotation):
    """Something that a verb found. Times are in seconds, or in samples where there is no rate.

    Parameters
    ----------
    onset, text, duration
        As in `Annotation`. An instant has no duration.
    channels : tuple of str
        The channels or sources in which it was found.
    """

    channels: tuple[str, ...] = ()


class ChannelEvents(NamedTuple):
    channel: str
    fs: float | None
    spans: Spans
    axis: Axis | None = None


def instants(places: Array) -> Array:
    return np.repeat(np.asarray(places)[:, None], 2, axis=1)


def in_time_order(found: Sequence[ChannelEvents]) -> tuple[Event, ...]:
    """What several channels show at the same time is one event."""
    shared: dict[tuple[float, str, float], dict[str, None]] = {}
    stamped = _true_times(found)
    for channel, fs, spans, axis in found:
        for text, rows in spans.items():
            timed = _at(stamped[axis], rows, fs or 1) if axis in stamped else np.diff(rows, prepend=0) / (fs or 1)
            for onset, duration in timed.tolist():
                shared.setdefault((onset, text, duration), {})[channel] = None
    return tuple(
        Event(onset, text, lasts or None, tuple(where)) for (onset, text, lasts), where in sorted(shared.items())
    )


def _true_times(found: Sequence[ChannelEvents]) -> dict[Axis | None, Array]:
    """Seconds from the first stamp of all, for each axis on which counting samples would not give them."""
    clocks = {each.axis: each.fs for each in found if each.axis and each.axis.unit == "s" and each.fs}
    if not clocks:
        return {}
    from stillwave.data.stamps import is_even, seconds_per_unit

    start = min(axis.values.min() for axis in clocks)
    uneven = [axis for axis in clocks if axis.values[0] != start or not is_even(axis.values)]
    return {axis: (axis.values - start) * unit for axis in uneven if (unit := seconds_per_unit(axis, clocks[axis]))}


def _at(times: Array, spans: Array, fs: float) -> Array:
    """Rows of (onset, duration)."""
    starts, stops = np.transpose(spans)
    first, last = np.interp([starts, stops - (stops != starts)], np.arange(len(times)), times)
    return np.c_[np.minimum(first, last), np.abs(last - first) + (stops != starts) / fs]
