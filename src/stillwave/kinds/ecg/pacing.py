"""Spikes in an ECG. All are lifted off while the beats are found, and a pacemaker's are put back as they were."""

from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.dsp.median import medians_at
from stillwave.noise.spikes import repair_spikes

_WIDEST = 0.006  # seconds
_LEAST_RATE = 200  # hertz; below it a QRS complex is as narrow as a spike
_STANDS_OUT, _LOWEST = 6, 0.1  # in times the signal's own changes nearby, and of its deviation
_TALL = 2  # deviations. What is lower may be the corner of a QRS complex, and is left to the filters.
_VENTRICULAR, _ATRIAL = (-0.04, 0.14), (0.14, 0.32)  # seconds by which a pacing spike leads the R peak
_PACED = 3  # spikes before beats, beyond those of chance, that show a pacemaker
_SAME_HEIGHT = 2.5  # sampling catches a pulse of a millisecond at very different heights


@dataclass(frozen=True, eq=False)
class Spikes:
    """The samples that were lifted off, their heights, and which of them would be repaired in any other signal."""

    places: Array
    heights: Array
    suspect: Array

    def foreign(self, beats: Array, fs: float) -> Array:
        """True for the suspects that no pacemaker explains. `beats` are the R peaks, in order."""
        lead = (np.append(beats, np.inf)[np.searchsorted(beats, self.places + _VENTRICULAR[0] * fs)] - self.places) / fs
        first = np.diff(self.places, prepend=-fs) > 2 * _WIDEST * fs  # a spike may be several samples wide
        gaps = np.diff(beats) / fs
        free_seconds = np.maximum(gaps - _ATRIAL[1] + _VENTRICULAR[0], 0).sum()
        chance_rate = np.count_nonzero(first & (lead > _ATRIAL[1])) / max(free_seconds, 1)
        paced = np.zeros(len(lead), bool)
        for low, high in (_VENTRICULAR, _ATRIAL):
            inside, by_chance = (lead >= low) & (lead < high), chance_rate * (high - low) * len(beats)
            count = np.count_nonzero(inside & first)
            if count > 1.5 * by_chance:
                paced |= inside
            if count > 3 * by_chance + _PACED:  # then a like spike with no beat after it is one that failed to capture
                usual = np.median(self.heights[inside & first])
                paced |= self.heights / usual > 1 / _SAME_HEIGHT
        return self.suspect & ~paced


def lift_spikes(x: Array, fs: float, repair: bool) -> tuple[Array, Spikes]:
    """`x` without its spikes, and those. They are suspects only if `repair` is set."""
    mended, suspects = repair_spikes(x, plain=True) if repair else (x, np.zeros(0, int))
    suspects = suspects[np.abs(x[suspects] - mended[suspects]) > _TALL]
    rest = x.copy()
    rest[suspects] = mended[suspects]
    narrow, levels = _narrow(rest, fs)
    rest[narrow] = levels
    places = np.union1d(suspects, narrow)
    return rest, Spikes(places, x[places] - rest[places], np.isin(places, suspects))


def _narrow(x: Array, fs: float) -> tuple[Array, Array]:
    """The samples in pulses that are too narrow for a heart, and the level under each."""
    half = round(_WIDEST * fs)
    if fs < _LEAST_RATE or len(x) <= 4 * half:
        return np.zeros(0, int), np.zeros(0)
    rise = x[half:] - x[:-half]
    changes = np.pad(np.abs(rise), (0, half), "edge")
    least = max(_LOWEST, _STANDS_OUT * float(np.median(changes[::half])))
    larger = np.maximum(changes[: -2 * half], changes[half:-half])
    turns = np.flatnonzero((rise[:-half] * rise[half:] < 0) & (larger > least))
    step = max(half // 2, 1)  # the cost must not grow with the square of the rate
    needed = np.full(len(turns), least)
    for width in (17, 65):
        needed = np.maximum(needed, _STANDS_OUT * medians_at(changes[::step], (turns + half) // step, width))
        turns, needed = turns[larger[turns] > needed], needed[larger[turns] > needed]
    at = turns + half
    levels = medians_at(x, at, 2 * half + 1)
    narrow = np.abs(x[at] - levels) > needed
    return at[narrow], levels[narrow]
