"""The audit across rows: a difference between them that no one row shows may be plain in all of them together."""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stillwave.core.arrays import Array
from stillwave.denoising.audit import FALSE_ALARMS, lost_signal
from stillwave.dsp.robust import robust_deviation
from stillwave.dsp.stft import hann

_BLOCKS = 8  # in a window, which moves by one of them
_FEWEST_PLACES = 16  # to measure the noise of a scale; wider scales take that of the last
_RARER = 10  # times: pooled rows have so little error that one false alarm may be most of it


def lost_in_rows(removed: Array, trains: bool = True) -> Array:
    """What the audit of a single channel finds in each row."""
    return lost_signal(removed, windows=_RARER * len(removed), trains=trains)


def standing_out(scores: Array, places: float = 1) -> Array:
    """For each column of unit noise in rows, by how many deviations its spread or its oddest row passes chance.

    Chance is what one of so many `places` reaches. A trend shows as spread, so the order of the rows is not used.
    """
    squares, variance = np.square(scores), 2 / 9 / len(scores)
    # Wilson and Hilferty's cube root makes a mean of squares about normal.
    spread = (np.cbrt(squares.mean(axis=0)) - 1 + variance) / np.sqrt(variance) - _bar(places)
    return np.maximum(spread, np.sqrt(squares.max(axis=0)) - _bar(2 * places * len(scores)))


def take_differences(removed: Array, carrier: Array) -> None:
    """Takes from the rows of `removed`, whose noise has unit variance, all of each shape in which they truly differ.

    The shapes are windows of every width over the `carrier`. Over a constant they stand for a peak of any kind, over
    the shared signal for a change in the size of a feature, and over its slope for a change in its place.
    """
    for _, start, width, noise, places in sorted(_suspects(removed, carrier), reverse=True):
        inside = slice(max(start, 0), min(start + width, len(carrier)))
        shape = carrier[inside] * hann(width)[inside.start - start : inside.stop - start]
        shape /= np.linalg.norm(shape)
        scores = removed[:, inside] @ shape
        if standing_out(scores / noise, places) > 0:  # a stronger suspect may have taken it already
            removed[:, inside] -= np.outer(scores, shape)


def _suspects(removed: Array, carrier: Array) -> Iterator[tuple[float, int, int, float, float]]:
    """Each window that stands out more than its neighbours: by how much, its start and width, its noise and rivals."""
    sums, block, noise = np.vstack([removed * carrier, np.square(carrier)]), 1, 1.0
    scales, window = len(carrier).bit_length(), hann(_BLOCKS)
    for _ in range(scales):
        wide = sliding_window_view(np.pad(sums, ((0, 0), (_BLOCKS // 2, _BLOCKS // 2))), _BLOCKS, axis=1)
        scores = np.einsum("rtk,k->rt", wide[:-1], window) / np.sqrt(wide[-1] @ window**2 + 1e-30)
        if scores.shape[1] >= _FEWEST_PLACES * _BLOCKS:
            noise = max(float(robust_deviation(scores[:, :: 1 + scores.size // 2**14])), 1)
        places = scales * scores.shape[1]
        lead = np.pad(standing_out(scores / noise, places), 1)
        for at in np.flatnonzero(lead[1:-1] > np.maximum(np.maximum(lead[:-2], lead[2:]), 0)).tolist():
            yield float(lead[at + 1]), (at - _BLOCKS // 2) * block, _BLOCKS * block, noise, places
        sums, block = np.add.reduceat(sums, np.arange(0, sums.shape[1], 2), axis=1), 2 * block


def _bar(places: float) -> float:
    return -NormalDist().inv_cdf(FALSE_ALARMS / places)
