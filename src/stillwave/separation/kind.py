"""What a `kind` tells `separate`, and which channels belong to it."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.kinds import Kind
from stillwave.data.annotations import has_types, run_starts
from stillwave.data.containers import Signals

_OTHER_SENSORS = "acc(?:el[a-z]*|[xyz])?|gyro?[xyz]?|resp|pleth|ppg|spo2|gsr|eda|toco|aux|emg"
_VOLTS = re.compile(r"(?i)[nuµμm]?v|(?:nano|micro|milli)?volts?")
_MAINS = 50  # hertz. A level is the mean over one cycle.
_HELD = 0.75  # of the samples repeat the last: a slower sensor, written at this rate


@dataclass(frozen=True, kw_only=True)
class SeparateKind(Kind):
    """Its `job` takes a `Request` and the rate, and returns the labelled `Separated`."""

    least_seconds: float = 5
    labels: tuple[str, ...]
    foreign: str
    """Matches the whole words that name another sensor, besides those that no kind takes."""
    types: tuple[str, ...] = ("ecg", "eeg", "bio")
    """Its own, in MNE's words. Where the container has types, names count for nothing."""

    def own_channels(self, given: Signals) -> Signals:
        """The channels that can be of this kind."""
        foreign = re.compile(rf"(?i)(?<![a-z])(?:{_OTHER_SENSORS}|{self.foreign})(?![a-z])")
        others = {i: "another sensor" for i, name in enumerate(given.names) if foreign.search(name)}
        if has_types(given):
            others = {i: f"of type {each}" for i, each in enumerate(given.types) if each not in self.types}
        in_volts = any(_VOLTS.fullmatch(unit) for unit in given.units)
        for i, (row, unit) in enumerate(zip(given.rows, given.units, strict=True)):
            if in_volts and unit and not _VOLTS.fullmatch(unit):
                others.setdefault(i, f"in {unit}")
            elif _is_stepped(row):
                others.setdefault(i, "flat or in steps")
        rates = Counter(fs for i, fs in enumerate(given.rates) if i not in others)
        usual = max(rates, key=lambda fs: ((fs or 0) >= self.least_rate, rates[fs], fs or 0), default=None)
        others = {i: "at another rate" for i, fs in enumerate(given.rates) if fs != usual} | others
        own = given.chosen(None, aside=others)
        if len(own.rows) < 2 <= len(given.rows):
            raise InputError(f"kind {self.name!r} needs two or more channels of that kind. ", *own.notes)
        return own


def levelled(x: Array, signals: Signals) -> Array:
    """The channels without the jumps between their runs or epochs, at which a kind's filters would ring."""
    epoch = x.shape[1] // signals.trials
    starts = np.union1d(run_starts(signals), np.arange(epoch, x.shape[1], epoch))
    if not len(starts):
        return x
    cycle = np.arange(max(round((signals.rates[0] or 0) / _MAINS), 1))
    after, before = (x.take(starts[:, None] + side, axis=1, mode="clip").mean(axis=2) for side in (cycle, ~cycle))
    steps = np.zeros_like(x)
    steps[:, starts] = np.nan_to_num(after - before)
    return x - steps.cumsum(axis=1)


def _is_stepped(row: Array) -> bool:
    """Whether a channel stands still or counts. One that was off for a while moves at every sample elsewhere."""
    steps = np.diff(row[~np.isnan(row)])
    if not steps.any():
        return True
    usual = np.median(steps)
    odd = np.flatnonzero(steps != usual)
    return len(odd) < (1 - _HELD) * len(steps) and (len(odd) < 2 or bool(np.median(np.diff(odd)) > 1))
