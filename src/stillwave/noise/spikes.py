"""Finds and repairs spikes: samples that stand out alone, with nothing around them that leads up to them.

A strict test first takes a census. It passes over QRS complexes, impacts, steps and narrow peaks, whose neighbours
move too. Only where the census shows that the record has spikes is a second, keener test used: it finds those that
hide in loud or sharp parts of the signal, by how badly an autoregressive model of their surroundings predicts them.
"""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.parallel import in_threads
from stillwave.core.pieces import cut
from stillwave.core.prediction import error_filter
from stillwave.noise.median import medians_at, replace_flagged, running_median

_SECTION = 2**17
_BLOCK = 512
_ORDER = 20
_EPIDEMIC = 5  # sure spikes in a section, from which the keener test is used


def repair_spikes(x: Array) -> tuple[Array, Array]:
    """`x`, which is finite and has about unit variance, without its spikes, and their indices."""
    sections = cut(len(x), _SECTION, 0)
    found = in_threads(lambda section: _spikes_in(x[section]), sections)
    places = np.concatenate([section.start + at for section, (at, _) in zip(sections, found, strict=True)])
    if len(places):
        x = x.copy()
        x[places] = np.concatenate([values for _, values in found])
    return x, places


def _spikes_in(x: Array) -> tuple[Array, Array]:
    """The indices of the spikes, and the values that belong there."""
    heights = _census(np.pad(x, 3, "reflect"))
    sure = np.flatnonzero(heights)
    if len(sure) >= _EPIDEMIC and _belong_to_the_signal(x, sure, heights[sure]):
        sure = sure[:0]
    if len(sure) < _EPIDEMIC or len(x) < 8 * _ORDER:
        return sure, x[sure] - heights[sure]
    least = 0.55 * np.quantile(np.abs(heights[sure]), 0.1)
    stray = np.abs(x - running_median(x, 5))
    suspects = np.flatnonzero(stray > least)
    flagged = heights != 0
    flagged[suspects[stray[suspects] > 4 * medians_at(np.abs(np.diff(x, prepend=x[0])), suspects, 25)]] = True
    mended = replace_flagged(x, flagged, 5)
    # The rarer spikes are, the more evidence each one needs.
    _pursue(x, mended, flagged, least, np.sqrt(2 * np.log(4 * len(x) / len(sure))))
    if np.count_nonzero(flagged) > 6 * len(sure):  # the sure ones were the tail of a rough signal, not a class apart
        return sure, x[sure] - heights[sure]
    return np.flatnonzero(flagged), mended[flagged]


def _belong_to_the_signal(x: Array, places: Array, heights: Array) -> bool:
    """True for beats that are only a sample wide: they keep time, or are on average flanked by a shape of their own."""
    gaps = np.diff(places)
    gaps = gaps[gaps > 2]
    if len(gaps) >= 4 and np.mean(np.abs(gaps - np.median(gaps)) < 0.15 * np.median(gaps)) > 0.75:
        return True
    around = x[np.clip(places[:, None] + np.arange(-8, 9), 0, len(x) - 1)]
    flanks = (around - np.median(around, axis=1, keepdims=True))[:, [4, 5, 6, 7, 9, 10, 11, 12]] / heights[:, None]
    typical = np.median(flanks, axis=0)
    error = 1.86 * np.median(np.abs(flanks - typical), axis=0) / np.sqrt(len(places))
    return bool(np.any(np.abs(typical) > np.maximum(0.05, (5 + 30 / len(places)) * error)))


@kernel
def _census(x: Array) -> Array:
    """The height of each sure spike, one or two samples wide, and 0 elsewhere. `x` has three samples of padding."""
    n = len(x) - 6
    heights, bends = np.zeros(n), np.empty(n)
    step = np.inf
    for i in range(n):
        bends[i] = abs(x[i + 3] - (x[i + 2] + x[i + 4]) / 2)
        if 0 < abs(x[i + 3] - x[i + 2]) < step:
            step = abs(x[i + 3] - x[i + 2])
    for start in range(0, n, 128):
        near = bends[max(start - 32, 0) : start + 160]
        typical = np.inf
        for _ in range(3):  # a mean that large values cannot pull
            total = 0.0
            for i in range(len(near)):
                total += min(near[i], 3 * typical)
            typical = total / len(near)
        noise = 1.3 * typical
        least = max(5.5 * noise, 2.5 * step, 1e-9)  # a flicker of the last digit is no spike
        for i in range(start, min(start + 128, n)):
            if bends[i] > 0.4 * least:
                for width in range(1, min(2, n - i) + 1):
                    if not heights[i] and _stands_alone(x, i + 3, width, least, noise):
                        for k in range(width):
                            heights[i + k] = x[i + 3 + k] - _on_line(x, i + 2, i + 3 + width, i + 3 + k)
    return heights


@kernel
def _on_line(x: Array, left: int, right: int, at: int) -> float:
    return x[left] + (x[right] - x[left]) * (at - left) / (right - left)


@kernel
def _stands_alone(x: Array, first: int, width: int, least: float, noise: float) -> bool:
    left, right = first - 1, first + width
    sign = 1.0 if x[first] > _on_line(x, left, right, first) else -1.0
    height = np.inf
    for at in range(first, right):
        height = min(height, sign * (x[at] - _on_line(x, left, right, at)))
        if min(sign * (x[at] - x[left]), sign * (x[at] - x[right])) < 0.5 * height:  # a step
            return False
    left_shoulder = sign * (x[left] - _on_line(x, left - 1, right + 1, left))
    right_shoulder = sign * (x[right] - _on_line(x, left - 1, right + 1, right))
    left_bend = x[left - 1] - (x[left - 2] + x[left]) / 2
    right_bend = x[right + 1] - (x[right + 2] + x[right]) / 2
    unrest = max(abs(left_shoulder), abs(right_shoulder), abs(left_bend), abs(right_bend))
    is_peak = (left_shoulder + right_shoulder) / 2 > max(0.06 * height, 2.5 * noise)
    return height > least and height > 3.5 * unrest and not is_peak


@kernel
def _precision(x: Array) -> Array:
    """One row of the inverse covariance of an autoregressive model of `x`, over its middle element."""
    n = len(x)
    tapered, mean = np.empty(n), x.mean()
    for i in range(n):
        tapered[i] = (x[i] - mean) * 4 * (i + 0.5) * (n - i - 0.5) / (n * n)
    lags = np.zeros(_ORDER + 1)
    for k in range(_ORDER + 1):
        later, total = tapered[k:], 0.0
        for i in range(n - k):
            total += tapered[i] * later[i]
        lags[k] = total
    lags[0] = lags[0] * (1 + 1e-7) + 1e-30
    taps = error_filter(lags)
    row = np.zeros(2 * _ORDER + 1)
    for j in range(_ORDER + 1):
        for k in range(_ORDER + 1):
            row[_ORDER + j - k] += taps[j] * taps[k]
    return row / row[_ORDER]


@kernel
def _pursue(x: Array, mended: Array, flagged: Array, least: float, evidence: float) -> None:
    """Block by block, revise `flagged`, and put into `mended` what the model expects at the flagged samples."""
    n = len(x)
    for _ in range(2):
        for start in range(0, n, _BLOCK):
            around = mended[max(start - _BLOCK // 2, 0) : start + 3 * _BLOCK // 2]
            row, mean = _precision(around), around.mean()
            low, high = max(start - _ORDER, 0), min(start + _BLOCK + _ORDER, n)
            padded = np.empty(high - low + 2 * _ORDER)
            for i in range(len(padded)):
                padded[i] = mended[n - 1 - abs(n - 1 - abs(low - _ORDER + i))] - mean
            residual = np.zeros(high - low)  # each sample, less what its neighbours on both sides predict
            for k in range(len(row)):
                shifted = padded[k:]
                for i in range(len(residual)):
                    residual[i] += row[k] * shifted[i]
            for _ in range(3):
                _interpolate(mended[low:high], flagged[low:high], residual, row)
                _revise(x[low:high], mended[low:high], flagged[low:high], residual, row, least, evidence)
            _interpolate(mended[low:high], flagged[low:high], residual, row)


@kernel
def _move(mended: Array, residual: Array, row: Array, at: int, by: float) -> None:
    mended[at] += by
    for i in range(max(at - _ORDER, 0), min(at + _ORDER + 1, len(residual))):
        residual[i] += by * row[_ORDER + i - at]


@kernel
def _interpolate(mended: Array, flagged: Array, residual: Array, row: Array) -> None:
    for _ in range(6):  # Gauss-Seidel sweeps, for flagged samples that lie close together
        for at in range(len(mended)):
            if flagged[at]:
                _move(mended, residual, row, at, -residual[at])


@kernel
def _revise(
    x: Array, mended: Array, flagged: Array, residual: Array, row: Array, least: float, evidence: float
) -> None:
    n = len(x)
    for at in range(n):
        height = x[at] - mended[at] + residual[at]
        is_spike = abs(height) > least
        if is_spike:
            unrest, count, crowd = 0.0, 0, 0
            for i in range(max(at - 12, 0), min(at + 13, n)):
                if i != at and not flagged[i]:
                    unrest += (residual[i] - residual[at] * row[_ORDER + i - at]) ** 2
                    count += 1
                    if not flagged[at] and abs(residual[i]) > abs(residual[at]):
                        is_spike = False
                elif abs(i - at) == 1:
                    crowd += 1
            is_spike = is_spike and height**2 * count > evidence**2 * unrest * (1 + crowd)
        if is_spike != flagged[at]:
            flagged[at] = is_spike
            _move(mended, residual, row, at, -residual[at] if is_spike else x[at] - mended[at])
