"""What the verbs return, and how the results of single channels become one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.notes import Note, listing
from stillwave.data.containers import Signals, unpack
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
    _unpack: Callable[[Any], Signals] = field(default=unpack, repr=False)
    """Takes `signal`, or anything like it, apart as the input was."""
    _chosen: Sequence[int] = field(default=(), repr=False)
    """The positions of the channels that were cleaned."""


@dataclass(frozen=True, eq=False)
class Removal:
    """What a verb takes from one channel, in that channel's units, and what it has to say of it."""

    removed: Array
    settings: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    ok: bool = True
    events: Spans = field(default_factory=dict)
    filled: Array | None = None
    """As long as the channel: the estimate in each gap that was filled, and NaN elsewhere."""
    repair_error: Array | None = None
    """The standard error of each filled or declipped sample, and 0 elsewhere."""
    baseline: Array | None = None
    """The part of `removed` that is a spectrum's baseline."""

    @property
    def noise(self) -> float:
        """The deviation that was found, of both parts if the channel is complex. NaN where none was sought."""
        return float(np.hypot(self.settings.get("noise", np.nan), self.settings.get("imaginary", {}).get("noise", 0)))

    def left_of(self, row: Array) -> Array:
        """The signal, where the channel was `row`."""
        return row - self.removed if self.filled is None else np.where(np.isnan(row), self.filled, row - self.removed)


def joined(parts: Sequence[Removal]) -> Removal:
    """One channel's parts end to end, with their counts, and else the settings of the longest.

    Their events are already in its samples.
    """
    helped = [part for part in parts if part.ok] or parts
    texts = dict.fromkeys(text for part in parts for text in part.events)
    settings = {**max(helped, key=lambda part: len(part.removed)).settings}
    for key in ("noise", "spikes", "spikes_kept", "bursts", "beats"):
        if values := [part.settings[key] for part in parts if key in part.settings]:
            settings[key] = sum(values) / len(values) if key == "noise" else sum(values)
    return Removal(
        np.concatenate([part.removed for part in parts]),
        settings,
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        helped[0].ok,
        {text: np.vstack([part.events[text] for part in parts if text in part.events]) for text in texts},
    )


def merge(signals: Signals, removals: Sequence[Removal]) -> dict[str, Any]:
    """The fields of a `Cleaned` that follow from its channels."""
    codes = dict(signals.codes)
    for i, (removal, row) in enumerate(zip(removals, signals.rows, strict=True)):
        removal.removed[np.isnan(row)] = np.nan
        if i in codes and removal.filled is not None:
            codes[i] = codes[i] & np.isnan(removal.filled)
    left = replace(signals, codes=codes)
    return {
        **verdict(signals.names, removals, signals.notes),
        "signal": left.pack([each.left_of(row) for row, each in zip(signals.rows, removals, strict=True)]),
        "removed": left.pack([removal.removed for removal in removals], removed=True),
        "fs": signals.rates[0] if len(set(signals.rates)) == 1 else None,
        "_unpack": signals.unpack_alike,
        "_chosen": signals.positions,
        "_events": signals.events([removal.events for removal in removals], _distinct(signals.names)),
    }


def verdict(names: Sequence[str], removals: Sequence[Removal], first_notes: Sequence[str]) -> dict[str, Any]:
    """`ok`, `notes` and `settings`. Several channels' settings lie under "channels"."""
    by_name, about = dict(zip(_distinct(names), removals, strict=True)), dict[str, list[str]]()
    for name, removal in by_name.items():
        for note in dict.fromkeys(removal.notes):
            about.setdefault(note, []).append(name)
    notes = (note if len(whose) == len(removals) else Note(listing(whose), ": ", note) for note, whose in about.items())
    settings = {name: dict(removal.settings) for name, removal in by_name.items()}
    return {
        "ok": any(removal.ok for removal in removals),
        "notes": (*first_notes, *notes),
        "settings": {"channels": settings} if len(removals) > 1 else dict(removals[0].settings),
    }


def _distinct(names: Sequence[str]) -> Sequence[str]:
    return names if len(set(names)) == len(names) else [f"{name} ({i})" for i, name in enumerate(names)]
