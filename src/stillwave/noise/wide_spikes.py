"""Spikes several samples wide: runs without which an autoregressive model fits their surroundings far better."""

import numpy as np
import scipy

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.dsp.median import running_median
from stillwave.dsp.scaling import runs
from stillwave.noise.pursuit import BLOCK, ORDER, local_model, move, residuals

_SUSPECT = 5.0  # times the usual residual nearby
_LENIENT, _SURE = 3.5, 7.0  # times the residual that is left beside a run
_EPIDEMIC = 5  # sure spikes, from which others of their size need less evidence
_ABRUPT = 0.4  # of its height: the least that a spike bends at its sharpest. A heartbeat is rounder.
_PRICE = 16.0  # what one more sample in a run must explain, in variances
_BESIDE = 10  # samples


def find_wide_spikes(x: Array, widest: int, least: float, insist: bool) -> Array:
    """A copy of `x`, in which runs of up to `widest` samples that stand out by more than `least` are filled in."""
    steps = np.abs(np.diff(x))
    least = max(least, 2.5 * steps[steps > 0].min(initial=np.inf))  # a flicker of the last digit is no spike
    # A spike that is left in a model hides itself from it, so the first models are made without anything like one.
    likely = _round(x, _without_abrupt_strays(x, widest), widest, least, _LENIENT)
    sure = _round(x, likely, widest, least, _SURE) if (likely != x).any() else likely
    heights = [np.abs(x[start:stop] - sure[start:stop]).max() for start, stop in runs(sure != x)]
    if not insist or len(heights) < _EPIDEMIC:
        return sure
    least = max(least, 0.5 * np.quantile(heights, 0.2))
    return _round(x, _round(x, likely, widest, least, _LENIENT), widest, least, _LENIENT)


def _without_abrupt_strays(x: Array, widest: int) -> Array:
    smooth = running_median(x, 2 * widest + 1)
    stray = np.abs(x - smooth)
    bends = scipy.ndimage.maximum_filter1d(np.abs(scipy.ndimage.laplace(x)), widest + 1)
    abrupt = bends > _ABRUPT * scipy.ndimage.maximum_filter1d(stray, widest + 1)
    return np.where(abrupt & (stray > _SUSPECT * running_median(stray, 8 * widest + 1)), smooth, x)


def _round(x: Array, known: Array, widest: int, least: float, sure: float) -> Array:
    """`x` mended block by block, with models of the record as it is `known` so far."""
    mended, margin = x.copy(), ORDER + 2 * widest
    for start in range(0, len(x), BLOCK):
        row, mean = local_model(known, start)
        low, high = max(start - margin, 0), min(start + BLOCK + margin, len(x))
        residual = residuals(x, low, high, row, mean)
        usual = 1.5 * running_median(np.abs(residuals(known, low, high, row, mean)), 41) + 1e-9
        if (np.abs(residual) > _SUSPECT * usual).any():
            filled = _filled(x[low:high], known[low:high], residual, usual, row, widest, least, sure)
            mended[start : start + BLOCK] = filled[start - low :][:BLOCK]
    return mended


def _filled(
    x: Array, known: Array, residual: Array, usual: Array, row: Array, widest: int, least: float, sure: float
) -> Array:
    """Take out the most surprising runs one by one. Then put back those beside which the signal is still restless."""
    lags = np.abs(np.arange(widest) - np.arange(widest)[:, None])
    whitener = np.linalg.inv(np.linalg.cholesky(np.append(row[ORDER:], np.zeros(widest))[lags]))
    filled, before = x.copy(), np.abs(residual)

    def fill_best_run(at: int) -> tuple[int, int]:
        start, stop = _best_run(residual, whitener, at, _PRICE * usual[at] ** 2)
        part = whitener[: stop - start, : stop - start]
        for i, excess in enumerate(part.T @ (part @ residual[start:stop]), start):
            move(filled, residual, row, i, -excess)
        return start, stop

    free = known == x
    found = [(at, min(at + widest, stop)) for start, stop in runs(~free) for at in range(start, stop, widest)]
    for at in np.flatnonzero(~free).tolist():
        move(filled, residual, row, at, known[at] - x[at])
    while (suspect := free & (np.abs(residual) > _SUSPECT * usual)).any() and 2 * widest * len(found) < len(x):
        at = int(np.argmax(np.abs(residual) * suspect))
        found.append(fill_best_run(at))
        free[slice(*found[-1])] = free[at] = False
    for i in 2 * list(range(len(found))):  # close runs misled one another, so each is chosen again with the others gone
        start, stop = found[i]
        at = start + int(np.abs(x - filled)[start:stop].argmax())
        for each in range(start, stop):
            move(filled, residual, row, each, x[each] - filled[each])
        filled[start:stop] = x[start:stop]  # to the last bit
        found[i] = fill_best_run(at)
    kept, untouched = x.copy(), np.flatnonzero(filled == x)
    for start, stop in runs(filled != x) if len(untouched) else ():
        place = np.searchsorted(untouched, start)
        unrest = np.sqrt(np.mean(residual[untouched[max(place - _BESIDE, 0) : place + _BESIDE]] ** 2))
        excess = (x - filled)[start:stop]
        height, bend = np.abs(excess).max(), np.abs(np.diff(x[max(start - 2, 0) : stop + 2], 2)).max()
        stands_out = before[start:stop].max() > sure * unrest and height > least
        if stands_out and bend > _ABRUPT * height and not _is_step(x, start, stop, excess):
            kept[start:stop] = filled[start:stop]
    return kept


def _is_step(x: Array, start: int, stop: int, excess: Array) -> bool:
    """Whether the run only leads from one level to another."""
    sides = [np.median(side) for side in (x[max(start - _BESIDE, 0) : start], x[stop : stop + _BESIDE]) if len(side)]
    top, height = x[start + np.abs(excess).argmax()], np.abs(excess).max()
    return max(sides) - min(sides) > height and min(sides) - height / 2 < top < max(sides) + height / 2


@kernel
def _best_run(residual: Array, whitener: Array, at: int, price: float) -> tuple[int, int]:
    """The run at or near `at` whose filling lowers the model's error most, at a `price` for each sample."""
    best, found = -np.inf, (at, at + 1)
    for start in range(max(at - len(whitener) - 2, 0), min(at + 4, len(residual))):
        gain = 0.0
        for last in range(min(len(whitener), len(residual) - start)):
            innovation = 0.0
            for k in range(last + 1):
                innovation += whitener[last, k] * residual[start + k]
            gain += innovation**2 - price
            if gain > best and start + last + 3 >= at:
                best, found = gain, (start, start + last + 1)
    return found
