"""What a `kind` tells `separate`, and which channels belong to it."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.kinds import Kind
from stillwave.data.containers import Signals

_OTHER_SENSORS = (
    r"acc(?:el|[ _]?[xyz]|\b)|gyr|magnet|resp|flow|temp|pleth|ppg|pulse|sp?a?o2|gsr|eda\b|toco|batter|quality"
    r"|analog|digital|aux|misc|not used|emg"
)
_VOLTS = re.compile(r"(?i)[nuµμm]?v|(?:nano|micro|milli)?volts?")
_HELD = 0.75  # of the samples repeat the last: a slower sensor, written at this rate


@dataclass(frozen=True, kw_only=True)
class SeparateKind(Kind):
    """Its `job` takes a `Request`, runs the method on what it has prepared, and returns the labelled `Separated`."""

    least_seconds: float = 5
    labels: tuple[str, ...]
    foreign: str
    """Matches the names of channels that are something else, besides the sensors that no kind takes."""

    def own_channels(self, given: Signals) -> Signals:
        """The channels that can be of this kind."""
        foreign = re.compile(rf"(?i)(?<![a-z])(?:{_OTHER_SENSORS}|{self.foreign})")
        others = {i: "another sensor" for i, name in enumerate(given.names) if foreign.search(name)}
        in_volts = any(_VOLTS.fullmatch(unit) for unit in given.units)
        for i, (row, unit) in enumerate(zip(given.rows, given.units, strict=True)):
            if in_volts and unit and not _VOLTS.fullmatch(unit):
                others.setdefault(i, f"in {unit}")
            elif _is_stepped(row):
                others.setdefault(i, "flat or in steps")
        rates = Counter(fs for i, fs in enumerate(given.rates) if i not in others)
        usual = max(rates, key=lambda fs: ((fs or 0) >= self.least_rate, rates[fs], fs or 0), default=None)
        others = {i: "at another rate" for i, fs in enumerate(given.rates) if fs != usual} | others
        own = replace(given, _originals=given._originals or given.rows, _aside={**others, **given._aside}).chosen(None)
        if len(own.rows) < 2 <= len(given.rows):
            raise InputError(f"kind {self.name!r} needs two or more channels of that kind. ", *own.notes)
        return own


def _is_stepped(row: Array) -> bool:
    """Whether a channel stands still or counts. One that was off for a while moves at every sample elsewhere."""
    steps = np.diff(row[~np.isnan(row)])
    if not steps.any():
        return True
    usual = np.median(steps)
    odd = np.flatnonzero(steps != usual)
    return len(odd) < (1 - _HELD) * len(steps) and (len(odd) < 2 or bool(np.median(np.diff(odd)) > 1))
