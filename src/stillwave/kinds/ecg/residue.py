"""What the fitted beats leave over is part heart and part noise. This keeps the heart's share of each band."""

import numpy as np
from scipy import ndimage

from stillwave.core.arrays import Array
from stillwave.kinds.ecg import atrial
from stillwave.kinds.ecg.bands import Bands
from stillwave.kinds.ecg.families import Beats

_UNREST = 1e-3  # of an ECG's power: what a good recording has in a band near 1 Hz that no beat explains
_VARIATION = 0.02  # of a beat's power in a band: how much it differs from its fit
_BEAT_HERTZ = (1.5, 20)  # where a beat that was missed has most of its power
_SKIRT_SECONDS = 0.8  # over which the narrow bands below the atrial ones spread a pulse
_TINY = 1e-20


def heart_share(left: Array, fitted: Array, beats: Beats, missed: Array, bands: Bands) -> Array:
    """From 0 to 1 in each band, lead and frame.

    `fitted` is the power of the fitted beats there, `left` that of the residue, and `missed` 1 where a beat may be.
    """
    own, calm, widths = bands.within(*atrial.HERTZ), atrial.settled(beats, bands), bands.widths[:, None, None]
    size, around = fitted[1:].sum(axis=0).mean(axis=1, keepdims=True) / 0.75, bands.local_mean(left, beats.between)
    heart = _VARIATION * fitted + _UNREST * np.maximum(bands.centres[:, None, None], 1) ** -0.7 * size
    noise = np.maximum(around - 1.5 * heart, 0)
    waves, noise[own] = atrial.heart_and_noise(left, around, calm, size, bands)
    heart[own] += waves
    # A pulse is as dense below the atrial bands as in them. A missed ventricular beat is broader, and so has more.
    below, lowest = slice(own.start), slice(own.start, own.start + 2)
    density = left[lowest] * (heart[lowest] / (heart[lowest] + noise[lowest] + _TINY)) ** 2 / widths[lowest]
    skirts = (2 - calm) * widths[below] * bands.smooth(density, _SKIRT_SECONDS).min(axis=0)
    heart[below] += skirts
    noise[below] = np.maximum(noise[below] - 3 * skirts, 0)
    share = heart / (heart + noise + _TINY)
    share[0] = 0
    for band in range(1, bands.within(*_BEAT_HERTZ).stop if missed.any() else 0):
        seconds = 1 / bands.widths[band]
        spared = bands.smooth(ndimage.maximum_filter1d(missed, bands.span(seconds)), seconds / 2)
        share[band] += (1 - share[band]) * spared * min(bands.centres[band] / _BEAT_HERTZ[0], 1)
    return share
