"""What a verb found at certain times: beats, spikes, and stretches that it doubts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.recording import Annotation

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


def instants(places: Array) -> Array:
    return np.repeat(np.asarray(places)[:, None], 2, axis=1)


def in_time_order(found: Iterable[ChannelEvents]) -> tuple[Event, ...]:
    """What several channels show at the same time is one event."""
    shared: dict[tuple[float, str, float], dict[str, None]] = {}
    for channel, fs, spans in found:
        for text, rows in spans.items():
            for onset, duration in (np.diff(rows, prepend=0) / (fs or 1)).tolist():
                shared.setdefault((onset, text, duration), {})[channel] = None
    return tuple(
        Event(onset, text, lasts or None, tuple(where)) for (onset, text, lasts), where in sorted(shared.items())
    )
