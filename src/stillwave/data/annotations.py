"""What types and annotations say of the channels, by the conventions of MNE, EEGLAB and BrainVision."""

from collections.abc import Iterable

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.containers import Signals

_JOINS = ("edge boundary", "boundary", "new segment/")


def has_types(signals: Signals) -> bool:
    """MNE gives all channels of a file one type until it is told otherwise."""
    return len(set(signals.types) - {"", "stim"}) > 1


def run_starts(signals: Signals, row: int = 0) -> Array:
    """The samples of a row at which one run was joined to the last."""
    fs, length = signals.rates[row] or 0, len(signals.rows[row])
    starts = np.array([round(each.onset * fs) for each in signals.annotations if each.text.lower() in _JOINS], int)
    return np.unique(starts[(starts > 0) & (starts < length)])


def marked_bad(signals: Signals, row: int = 0) -> Array:
    """True at the samples of a row that lie in an annotation such as "BAD_movement"."""
    fs, bad = signals.rates[row] or 0, np.zeros(len(signals.rows[row]), bool)
    for each in signals.annotations:
        if each.duration and each.text.lower().startswith("bad"):
            bad[slice(*(max(round(time * fs), 0) for time in (each.onset, each.onset + each.duration)))] = True
    return bad


def keep_average_reference(rows: Iterable[Array], removed: Iterable[Array]) -> None:
    """Where `rows` add up to zero, but for rounding, make what is `removed` from them do so too."""
    rows, removed = list(rows), list(removed)
    if np.nansum(np.abs(sum(rows))) < 1e-2 * np.nansum(np.abs(np.diff(rows[0]))):
        mean = np.nan_to_num(sum(removed) / len(removed))
        for row in removed:
            row -= mean
