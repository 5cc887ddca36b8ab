"""What the verbs return, and how the results of single channels become one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.notes import Note, listing
from stillwave.data.containers import Signals
from stillwave.data.events import ChannelEvents, Event, Spans, in_time_order


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """Whether a verb could help, why, and what it chose.

    Attributes
    ----------
    ok : bool
        False where no signal, coherence or independent sources were found.
    summary : str
        One sentence on what was achieved.
    notes : tuple of str
        What else was done, found or left, and the options that would change it.
    events : tuple of Event
        What was found at certain times, in time order.
    method : str
        The method that ran.
    settings : mapping
        What was found and chosen, in plain values that JSON can hold.
    fs : float or None
        The sampling rate, where the channels share one.
    """

    ok: bool
    summary: str = ""
    notes: tuple[str, ...] = field(repr=False)
    method: str
    settings: Mapping[str, Any] = field(repr=False)
    fs: float | None = None
    _events: Sequence[ChannelEvents] = field(default=(), repr=False)

    @cached_property
    def events(self) -> tuple[Event, ...]:
        """What was found at certain times. A day of beats is many objects, so they are made on first use."""
        return in_time_order(self._events)


@dataclass(frozen=True, eq=False, kw_only=True)
class Cleaned(Result):
    """A `Result` that splits the input in two.

    Attributes
    ----------
    signal, removed
        They have the input's container, shape and units, and add up to it.
    """

    signal: Any = field(repr=False)
    removed: Any = field(repr=False)


@dataclass(frozen=True, eq=False)
class Removal:
    """What a verb takes from one channel, in that channel's units, and what it has to say of it."""

    removed: Array
    settings: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    ok: bool = True
    events: Spans = field(default_factory=dict)


def joined(parts: Sequence[Removal]) -> Removal:
    """One channel's parts end to end, with the settings of the longest. Their events are already in its samples."""
    helped = [part for part in parts if part.ok] or parts
    texts = dict.fromkeys(text for part in parts for text in part.events)
    return Removal(
        np.concatenate([part.removed for part in parts]),
        max(helped, key=lambda part: len(part.removed)).settings,
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        helped[0].ok,
        {text: np.vstack([part.events[text] for part in parts if text in part.events]) for text in texts},
    )


def merge(signals: Signals, removals: Sequence[Removal]) -> dict[str, Any]:
    """The fields of a `Cleaned` that follow from its channels. Several channels' settings lie under "channels"."""
    distinct = len(set(signals.names)) == len(signals.names)
    by_name = {name if distinct else f"{name} ({i})": removals[i] for i, name in enumerate(signals.names)}
    about: dict[str, list[str]] = {}
    for (name, removal), row in zip(by_name.items(), signals.rows, strict=True):
        removal.removed[np.isnan(row)] = np.nan
        for note in dict.fromkeys(removal.notes):
            about.setdefault(note, []).append(name)
    notes = (note if len(names) == len(removals) else Note(listing(names), ": ", note) for note, names in about.items())
    settings = {name: dict(removal.settings) for name, removal in by_name.items()}
    return {
        "signal": signals.pack([row - each.removed for row, each in zip(signals.rows, removals, strict=True)]),
        "removed": signals.pack([removal.removed for removal in removals], removed=True),
        "ok": any(removal.ok for removal in removals),
        "notes": (*signals.notes, *notes),
        "settings": {"channels": settings} if len(removals) > 1 else dict(removals[0].settings),
        "fs": signals.rates[0] if len(set(signals.rates)) == 1 else None,
        "_events": signals.events([removal.events for removal in removals], list(by_name)),
    }
