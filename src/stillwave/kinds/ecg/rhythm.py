"""Chooses among candidate beats the sequence that a heart most likely made."""

import numpy as np
from scipy import ndimage

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.dsp.median import running_median

_NEARBY = 15  # intervals that tell the rhythm of the moment
_ORDINARY = 1.3  # times the usual interval: a shorter gap has no room for a beat that the heart obeyed
_STEADY_COUPLING = 0.05  # seconds
_FEWEST_COUPLED = 4
_REFRACTORY, _T_WAVE = 0.2, 0.38  # seconds after a beat in which there is no other, and in which its T wave peaks
_BLUNT = 0.3  # of the beat's steepness: what a T wave has at most
_SCATTER = (0.07, 0.35)  # the least and most by which intervals are taken to vary
_LONGEST = 2.2  # usual intervals, beyond which any pause is as likely as another
_ON_TIME, _OFF_TIME, _PAUSE = 0.7, 0.17, 0.03  # the weight of intervals near the usual one, and the density of others


def likeliest(times: Array, odds: Array, steepness: Array, anchors: Array) -> Array:
    """The indices of the beats among candidates at `times`, in seconds and in order.

    `odds` is the log of each one's odds by its shape alone. `anchors` are the times of those that are beyond doubt.
    """
    if len(anchors) < 4:
        return _best_path(times, odds, steepness, np.ones(len(times)), np.full(len(times), 2.0))
    for turn in range(2):
        gaps = np.maximum(np.diff(anchors), _REFRACTORY)
        # Means of pairs, as an early beat and its pause make two usual intervals.
        usual = running_median(ndimage.uniform_filter1d(gaps, 2), _NEARBY) if turn else _unbroken(gaps)
        scatter = np.clip(1.5 * running_median(np.abs(np.log(gaps / usual)), _NEARBY), *_SCATTER)
        usual, scatter = (np.interp(times, anchors[1:], each) for each in (usual, scatter))
        kept = _best_path(times, odds, steepness, usual, scatter)
        if len(anchors := times[kept]) < 4:
            break
    return kept


def timing(times: Array, anchors: Array) -> tuple[float, bool]:
    """The share of events that do not delay the next anchor, and whether they follow the last at a steady interval."""
    gaps = np.diff(anchors)
    last = np.clip(np.searchsorted(anchors, times) - 1, 0, len(gaps) - 1)
    coupling = times - anchors[last]
    scatter = np.median(np.abs(coupling - np.median(coupling)))
    steady = len(times) >= _FEWEST_COUPLED and scatter < _STEADY_COUPLING
    undelayed = (gaps[last] < _ORDINARY * _unbroken(gaps)[last]) & (coupling > 0) & (coupling < gaps[last])
    return float(undelayed.mean()), bool(steady)


def _unbroken(gaps: Array) -> Array:
    """The usual interval, from gaps between anchors of which many may span other beats."""
    return ndimage.percentile_filter(gaps, 25, 2 * _NEARBY + 1, mode="mirror")


@kernel
def _best_path(times: Array, odds: Array, steepness: Array, usual: Array, scatter: Array) -> Array:
    """Viterbi's search. A path scores the odds of its beats and the log density of its intervals."""
    count = len(times)
    score, before = np.empty(count), np.full(count, -1)
    for k in range(count):
        best = 0.0 if times[k] - times[0] < usual[k] else np.log(_PAUSE)
        for j in range(k):
            gap = times[k] - times[j]
            if gap < _REFRACTORY:
                break
            if gap < _T_WAVE and steepness[k] < _BLUNT * steepness[j]:
                continue
            ratio, density = gap / usual[k], _PAUSE
            if ratio < _LONGEST:
                on_time = np.exp(-0.5 * (np.log(ratio) / scatter[k]) ** 2) / (scatter[k] * np.sqrt(2 * np.pi))
                density = _ON_TIME * on_time + (_OFF_TIME * min(2 * ratio, 1) if ratio < 1.7 else _PAUSE)
            if score[j] + np.log(density) > best:
                best, before[k] = score[j] + np.log(density), j
        score[k] = best + odds[k]
    chosen = np.zeros(count, np.bool_)
    k = int(np.argmax(score + np.where(times[-1] - times < usual, 0, np.log(_PAUSE))))
    while k >= 0:
        chosen[k], k = True, before[k]
    return np.flatnonzero(chosen)
