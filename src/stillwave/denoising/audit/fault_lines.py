"""Keeps the lines in the spectrum of a vibration's envelope, by which a faulty bearing or gear is known.

A denoiser that judges each impact alone keeps only some of those that are near the noise, and so blurs their rhythm.
A linear filter treats all alike. The two are blended as far as the lines ask for.
"""

import numpy as np
import scipy
from scipy import fft

from stillwave.core.arrays import Array

_SHORTEST = 1024
_AROUND = 101  # bins that make up a line's surroundings
_MOST_LINES = 3
_SLACK = 0.5  # dB of a line's height that a lower error is worth
_ENOUGH_FOUND = 0.6  # of the signal's power. With less, a line may hide in the rest.


def with_fault_lines(y: Array, signal: Array) -> Array:
    """`signal`, which was found in `y` under white noise of unit variance, moved towards a Wiener filter's output."""
    if len(y) < _SHORTEST:
        return signal
    cosines = fft.dct(y, norm="ortho")
    power = np.square(cosines)
    for _ in range(2):
        power = scipy.ndimage.uniform_filter1d(power, max(len(y) // 100, 64))
    floor = min(
        np.quantile(power[::16], 0.1), 1
    )  # under a weak signal, a floor that is 2% too high would hide much of it
    linear = fft.idct(cosines * (1 - floor / np.maximum(power, floor)), norm="ortho")
    heights = _heights(linear)
    by_chance = 10 * np.log10(np.log(300 * len(heights)) / np.log(2))
    lines = np.flatnonzero((heights > by_chance) & (heights == scipy.ndimage.maximum_filter1d(heights, 7)))
    lines = lines[np.argsort(-heights[lines])[:_MOST_LINES]]
    if not len(lines):
        return signal if signal.var() > _ENOUGH_FOUND * (y.var() - 1) else linear
    blends = [signal, (signal + linear) / 2]
    worst = [np.min(_heights(blend)[lines] - heights[lines]) for blend in blends]
    return next((blend for blend, gain in zip(blends, worst, strict=True) if gain > max(*worst, 0) - _SLACK), linear)


def _heights(x: Array) -> Array:
    """The spectrum of the envelope, in dB over the median of its surroundings."""
    envelope = np.abs(fft.ifft(fft.rfft(x - x.mean()), len(x)))
    power = np.square(np.abs(fft.rfft((envelope - envelope.mean()) * np.hanning(len(x)))))[: len(x) // 8] + 1e-30
    return 10 * np.log10(power / scipy.ndimage.median_filter(power, _AROUND))[_AROUND // 10 :]
