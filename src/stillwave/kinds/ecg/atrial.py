"""The bands of the waves that keep no time with the QRS: fibrillation, flutter and blocked P waves.

One lead cannot tell these from artefact of their own size. So everything in their bands stays, but for what the bands
above show to be hiss or muscle, and what those below show to be motion.
"""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.dsp.median import running_median
from stillwave.kinds.ecg.bands import Bands, mixed, power
from stillwave.kinds.ecg.families import Beats

HERTZ = (2.5, 13)
_MUSCLE_HERTZ = 15  # muscle noise is about flat from here to 40 Hz, and falls in proportion below
_MOTION_HERTZ = 3.2  # where motion has the density that it has on average from 1 to 2.5 Hz; it falls as f^-1.5
_FINE, _COARSE = 2e-3, 8e-3  # of an ECG's power, in each band: waves that noise may hide, and that are never motion
_LASTING = 4  # seconds
_COMMON = 0.35  # the share of the beats that have one shape. Rarer shapes vary more, and that is no motion.
_ON_TIME = 1.2  # times the usual interval


def settled(beats: Beats, bands: Bands) -> Array:
    """For each frame: 1 between common beats at an ordinary interval, where no missed beat has room; 0 elsewhere."""
    gaps, sizes = np.diff(beats.places), np.bincount(beats.families)
    common = sizes[beats.families] >= min(_COMMON * len(gaps), sizes.max())
    ordinary = (gaps < _ON_TIME * running_median(gaps, 15)) & common[:-1] & common[1:]
    each_frame = np.concatenate([[0], ordinary, [0]])[
        np.searchsorted(beats.places, np.arange(bands.frames) * bands.hop)
    ]
    return bands.smooth(each_frame, 0.15)


def heart_and_noise(powers: Array, around: Array, calm: Array, size: Array, bands: Bands) -> tuple[Array, Array]:
    """The power of each in the residue, for the atrial bands, as (bands, leads, frames).

    `powers` is the residue's power in all bands, `around` its local mean between beats, `calm` is from `settled`,
    and `size` is each lead's ECG power.
    """
    own, above = bands.within(*HERTZ), bands.within(HERTZ[1], 120)
    here = bands.smooth_each(powers[own], 1 / bands.widths[own])
    widths, centres = bands.widths[own, None, None], bands.centres[own, None, None]
    density = around[above] / bands.widths[above, None, None]
    broadband = widths * np.maximum(density.min(axis=0), density[:2].min(axis=0) * centres / _MUSCLE_HERTZ)
    motion = widths * _slow_excess(powers, bands) * (_MOTION_HERTZ / centres) ** 1.5
    noise = broadband + calm * np.minimum(motion, np.maximum(here - _COARSE * size, 0))
    # The shorter the look, the further noise alone strays above its mean.
    lasting = bands.smooth(around[own] / (noise + _FINE * size), _LASTING) * (noise + _FINE * size)
    seen = np.maximum(np.minimum(lasting, 2 * around[own]), np.maximum(around[own] - broadband, here - 2 * broadband))
    return _FINE * size + np.maximum(seen - noise, 0), noise


def skirts(waves: Array, turn: Array, calm: Array, bands: Bands) -> Array:
    """The power that `waves`, the lowest atrial bands, may have in the bands below, as a pulse is flat there.

    `turn` mixes the leads of each of those. A missed ventricular beat is broader than a P wave, and so has more.
    """
    found, widths = [], bands.widths[bands.within(*HERTZ)][: len(waves), None, None]
    for mixture, width in zip(turn, bands.widths[: len(turn)].tolist(), strict=True):
        density = bands.smooth(power(mixed(mixture[None], waves)), 1 / width) / widths
        found.append((2 - calm) * width * density.min(axis=0))
    return np.array(found)


def _slow_excess(powers: Array, bands: Bands) -> Array:
    """The power per hertz just below the atrial bands, beyond what P waves would have there."""
    below, middle = (
        bands.smooth(powers[some].sum(axis=0), 0.5) / float(bands.widths[some].sum())
        for some in (bands.within(1, HERTZ[0]), bands.within(4, 7))
    )
    return np.maximum(below - 3 * middle, 0)
