"""Finds and fills spikes by how badly an autoregressive model of their surroundings predicts them."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.dsp.prediction import error_filter

BLOCK = 512  # samples that share a model
ORDER = 20


@kernel
def _precision(x: Array) -> Array:
    """One row of the inverse covariance of an autoregressive model of `x`, over its middle element."""
    n = len(x)
    tapered, mean = np.empty(n), x.mean()
    for i in range(n):
        tapered[i] = (x[i] - mean) * 4 * (i + 0.5) * (n - i - 0.5) / (n * n)
    lags = np.zeros(ORDER + 1)
    for k in range(ORDER + 1):
        later, total = tapered[k:], 0.0
        for i in range(n - k):
            total += tapered[i] * later[i]
        lags[k] = total
    lags[0] = lags[0] * (1 + 1e-7) + 1e-30
    taps = error_filter(lags)
    row = np.zeros(2 * ORDER + 1)
    for j in range(ORDER + 1):
        for k in range(ORDER + 1):
            row[ORDER + j - k] += taps[j] * taps[k]
    return row / row[ORDER]


@kernel
def local_model(x: Array, start: int) -> tuple[Array, float]:
    """The row of the inverse covariance, and the mean, around the block that begins at `start`."""
    around = x[max(start - BLOCK // 2, 0) : start + 3 * BLOCK // 2]
    return _precision(around), around.mean()


@kernel
def residuals(x: Array, low: int, high: int, row: Array, mean: float) -> Array:
    """Each sample from `low` to `high`, less what its neighbours on both sides predict."""
    last, padded = len(x) - 1, np.empty(high - low + 2 * ORDER)
    for i in range(len(padded)):
        padded[i] = x[last - abs(last - abs(low - ORDER + i))] - mean
    residual = np.zeros(high - low)
    for k in range(len(row)):
        shifted = padded[k:]
        for i in range(len(residual)):
            residual[i] += row[k] * shifted[i]
    return residual


@kernel
def pursue(x: Array, mended: Array, flagged: Array, least: float, evidence: float) -> None:
    """Block by block, revise `flagged`, and put into `mended` what the model expects at the flagged samples."""
    n = len(x)
    for _ in range(2):
        for start in range(0, n, BLOCK):
            row, mean = local_model(mended, start)
            low, high = max(start - ORDER, 0), min(start + BLOCK + ORDER, n)
            residual = residuals(mended, low, high, row, mean)
            for _ in range(3):
                _interpolate(mended[low:high], flagged[low:high], residual, row)
                _revise(x[low:high], mended[low:high], flagged[low:high], residual, row, least, evidence)
            _interpolate(mended[low:high], flagged[low:high], residual, row)


@kernel
def move(mended: Array, residual: Array, row: Array, at: int, by: float) -> None:
    mended[at] += by
    for i in range(max(at - ORDER, 0), min(at + ORDER + 1, len(residual))):
        residual[i] += by * row[ORDER + i - at]


@kernel
def _interpolate(mended: Array, flagged: Array, residual: Array, row: Array) -> None:
    for _ in range(6):  # Gauss-Seidel sweeps, for flagged samples that lie close together
        for at in range(len(mended)):
            if flagged[at]:
                move(mended, residual, row, at, -residual[at])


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
                    unrest += (residual[i] - residual[at] * row[ORDER + i - at]) ** 2
                    count += 1
                    if not flagged[at] and abs(residual[i]) > abs(residual[at]):
                        is_spike = False
                elif abs(i - at) == 1:
                    crowd += 1
            is_spike = is_spike and height**2 * count > evidence**2 * unrest * (1 + crowd)
        if is_spike != flagged[at]:
            flagged[at] = is_spike
            move(mended, residual, row, at, -residual[at] if is_spike else x[at] - mended[at])
