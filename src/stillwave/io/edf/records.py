"""Chooses the records of an EDF file, whose length in seconds must fit in eight characters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.recording import Recording
from stillwave.io.edf.reading import Source, sample_places

_MOST_RATE_ERROR = 1e-5


@dataclass(frozen=True, eq=False)
class Records:
    seconds: float
    counts: list[int]
    """The samples of each channel in a record."""
    places: Array
    """When each record begins, in records from the first."""
    discontinuous: bool = False


def number(value: float, outward: int = 0) -> str:
    """`value` in eight characters: the nearest, or the next above (`outward` 1) or below (-1)."""
    for digits in range(8, 0, -1):
        rounded = float(f"{value:.{digits}g}")
        if (value - rounded) * outward > 0:
            rounded += outward * 10.0 ** (math.floor(math.log10(abs(value))) - digits + 1)
        plain = np.format_float_positional(rounded, digits, fractional=False, trim="-")
        for text in (plain, f"{rounded:.{digits}g}"):
            if len(text) <= 8:
                return text
    raise AssertionError("one digit always fits")


def with_pauses(recording: Recording, rates: Sequence[float], source: Source | None) -> Records | None:
    """The records of a discontinuous source, if the channels still fit them and have nothing in the pauses."""
    if not source or (places := source.places) is None:
        return None
    counts = [max(round(len(channel.samples) / (places[-1] + 1)), 1) for channel in recording.channels]
    seconds = float(number(counts[0] / rates[0]))
    for channel, count, fs in zip(recording.channels, counts, rates, strict=True):
        where = sample_places(places, count)
        fits = where[-1, -1] + 1 == len(channel.samples) and abs(count / seconds / fs - 1) <= _MOST_RATE_ERROR
        if not fits or not np.isnan(np.delete(channel.samples, where)).all():
            return None
    return Records(seconds, counts, places, discontinuous=True)


def continuous(recording: Recording, rates: Sequence[float], source: Source | None, notes: list[str]) -> Records:
    """Records that hold the whole recording. Exact rates come first, then no padding."""
    slowest = int(np.argmin(rates))
    length, rate = len(recording.channels[slowest].samples), rates[slowest]
    ideal = min(rate * (source.record_seconds if source else 1), max(30_000 * rate / sum(rates), 1), length)
    counts = np.union1d(np.arange(1, 30_001), max(round(ideal), 1))
    seconds = counts / rate
    places = 10.0 ** (6 - np.floor(np.log10(np.maximum(seconds, 1))))
    stored = np.maximum(np.rint(seconds * places), 1) / places
    each = stored[:, None] * np.array(sorted(set(rates)))
    error = np.abs(np.rint(each) / each - 1).max(axis=1)
    distance = np.abs(np.log10(counts / ideal))
    padded = (length % counts != 0) | (distance > 1)
    best = np.lexsort((distance, padded, np.maximum(error, 1e-11)))[0]
    if error[best] > _MOST_RATE_ERROR:
        raise InputError(f"EDF's records cannot hold rates of {sorted(set(rates))} Hz; write .npz or .mat")
    if error[best] > 1e-11:
        notes.append(f"The rate is stored with a relative error of {error[best]:.1g}.")
    sizes = [round(stored[best] * fs) for fs in rates]
    records = max(-(-len(channel.samples) // size) for channel, size in zip(recording.channels, sizes, strict=True))
    return Records(float(stored[best]), sizes, np.arange(records))
