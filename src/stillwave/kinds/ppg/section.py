"""Splits some minutes of a pulse wave into motion, pulse and the rest."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from stillwave.core.arrays import Array
from stillwave.kinds.ppg.model import Part, Solved, Windows, bounded_motion, bounded_pulse
from stillwave.kinds.ppg.tracking import follow

_TRACKS, _UPDATES = 2, 3
_CLEAR = 4.0  # what a part must add to the log likelihood of each window for a while; chance adds up to 2
_WHILE = 4.0  # windows


@dataclass(frozen=True)
class Split:
    """What was found in each window."""

    motion: Array
    """(windows, samples): what the references explain."""
    excess: Array
    """(windows, samples): so much of the unexplained rest as makes it stronger than the pulse."""
    rates: Array
    doubtful: Array
    moved: bool
    beating: bool


def split(windows: Windows, lagged: list[Array], times: Array) -> Split:
    """`times` holds the second at which each sample of each window lies."""
    levels = np.sum([np.square(band).mean((1, 2)) for band in lagged], axis=0)
    motion, rest = windows.motion(lagged), windows.rest()
    for _ in range(2):
        solved = windows.solve(motion, rest)
        # The rest keeps its smooth shape as yet, or it would take in the pulse that is still to be found.
        growth = rest.learnt(solved).sizes.sum(0) / rest.sizes.sum(0)
        motion, rest = bounded_motion(motion.learnt(solved), levels), replace(rest, sizes=growth * rest.sizes)
    sizes = 0.4 * rest.sizes.sum(0, keepdims=True)
    for _ in range(_TRACKS):
        rates = follow(windows.solve(motion, rest), sizes[0], windows.fs)
        pulse = windows.pulse(np.interp(times, times.mean(1), rates).cumsum(1) / (60 * windows.fs), sizes)
        for _ in range(_UPDATES):
            solved = windows.solve(motion, pulse, rest)
            motion, pulse = bounded_motion(motion.learnt(solved), levels), bounded_pulse(pulse.learnt(solved))
            rest = rest.learnt(solved)
        sizes = pulse.sizes
    solved = windows.solve(motion, pulse, rest)
    unexplained = rest.estimate(solved)
    kept = np.minimum(pulse.estimate(solved, 1).std(1) / (unexplained.std(1) + 1e-12), 1)
    moved, beating = (_needed(windows, solved, other, rest) for other in (pulse, motion))
    return Split(motion.estimate(solved), (1 - kept[:, None]) * unexplained, rates, kept < 1, moved, beating)


def _needed(windows: Windows, whole: Solved, other: Part, rest: Part) -> bool:
    """Whether the `whole` is for a while clearly likelier than the `other` part and the `rest` can be alone."""
    rest = replace(rest, sizes=rest.sizes + 0.02 * windows.powers)
    for _ in range(_UPDATES):
        solved = windows.solve(other, rest)
        other, rest = other.learnt(solved), rest.learnt(solved)
    gains = whole.likelihood - windows.solve(other, rest).likelihood
    return bool(gaussian_filter1d(gains, _WHILE).max() > _CLEAR)
