"""Takes away the ripple that a filter which looks ahead leaves before a sudden oscillation, such as an earthquake.

The ripple is far below the noise. But once that noise is gone, a picker takes it for the onset.
"""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.dsp.smoothing import running_mean

_BLOCK = 32  # samples. What is slower is well measured, and is left alone.
_RIPPLE, _CALM = 4, 6  # blocks before an onset that may ripple, and blocks before those that must be calm
_LASTS = 3  # blocks that must be loud
_CALM_POWER, _LOUD_POWER = 0.15, 1.5  # of the noise
_RISEN = 2.0  # of the noise: the power of the record from which a sample speaks for the onset being past
_PARTS = (0, 16, 48, _RIPPLE * _BLOCK)  # samples before the onset: each part is judged by itself


def with_sharp_onsets(y: Array, signal: Array) -> Array:
    """`signal`, which was found in `y` under white noise of unit variance, calmed before each onset."""
    if len(y) <= (_CALM + _RIPPLE + _LASTS) * _BLOCK:
        return signal
    slow = running_mean(signal, _BLOCK + 1)
    fast, signal = signal - slow, signal.copy()
    blocks = fast[: len(fast) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    power = np.vecdot(blocks, blocks) / _BLOCK
    loud, lead_in = power > _LOUD_POWER, _RIPPLE + _CALM
    rises = np.flatnonzero(loud[1:] & ~loud[:-1]) + 1
    rises = rises[(rises >= lead_in) & (rises + _LASTS < len(loud))]
    for block in rises[loud[rises[:, None] + np.arange(_LASTS)].all(axis=1)]:
        calm = power[block - lead_in : block - _RIPPLE].mean()
        if calm < _CALM_POWER and not loud[block - _RIPPLE : block].any():
            near = slice((block - 2) * _BLOCK, (block + 1) * _BLOCK)
            onset = near.start + int(np.cumsum((y[near] - slow[near]) ** 2 - _RISEN).argmin()) + 1
            for end, start in zip(onset - np.array(_PARTS[:-1]), onset - np.array(_PARTS[1:]), strict=True):
                part = slice(start, end)
                level = slow[part] if end < onset else np.full(end - start, signal[start - _BLOCK // 2 : end].mean())
                shown = np.mean((y[part] - level) ** 2) - 1 - 2.5 * np.sqrt(2 / (end - start))
                ripple = signal[part] - level
                signal[part] = level + ripple * min(np.sqrt((calm + max(shown, 0)) / (ripple.var() + 1e-12)), 1)
    return signal
