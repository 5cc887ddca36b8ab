"""The bands of the waves that keep no time with the QRS: fibrillation, flutter and blocked P waves.

One lead cannot tell these from artefact of their own size. So everything in their bands stays, but for what the bands
above show to be hiss or muscle, and what those below show to be motion.
"""

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.denoising.audit import lost_signal
from stillwave.kinds.ecg.bands import Bands
from stillwave.kinds.ecg.families import Beats

HERTZ = (2.5, 20)  # with the first harmonics of fibrillation
WAVES = (2.5, 13)  # without them
_MUSCLE_HERTZ = 15  # muscle noise is about flat from here to 40 Hz, and falls in proportion below
_AT_PEAK = 1.7  # times its density in the band above the atrial ones, where it is not falling
_MOTION_HERTZ = 2.8  # where motion has the density that it has on average from 1 to 2.5 Hz; it falls as f^-1.5
_FINE, _COARSE = 2e-3, 8e-3  # of an ECG's power, in each band: waves that noise may hide, and that are never motion
_LASTING = 4  # seconds
_COMMON = 0.35  # the share of the beats that have one shape. Rarer shapes vary more, and that is no motion.
_ON_TIME = 1.2  # times the usual interval


def settled(beats: Beats, bands: Bands) -> Array:
    """For each frame: 1 near common beats at ordinary intervals, where no missed beat has room; 0 elsewhere."""
    gaps, sizes = np.pad(np.diff(beats.places), 1), np.bincount(beats.families)
    common = sizes[beats.families] >= min(_COMMON * len(beats.places), sizes.max())
    on_time = np.maximum(gaps[:-1], gaps[1:]) < _ON_TIME * beats.interval
    return bands.smooth((common & on_time)[beats.nearest], 0.15)


def heart_and_noise(powers: Array, around: Array, calm: Array, size: Array, bands: Bands) -> tuple[Array, Array]:
    """The power of each in the residue, for the atrial bands, as (bands, leads, frames).

    `powers` is the residue's power in all bands, `around` its local mean between beats, `calm` is from `settled`,
    and `size` is each lead's ECG power.
    """
    own, above = bands.within(*HERTZ), bands.within(HERTZ[1], 120)
    here = bands.smooth_each(powers[own], 1 / bands.widths[own])
    widths, centres = bands.widths[own, None, None], bands.centres[own, None, None]
    density = around[above] / bands.widths[above, None, None]
    muscle = density[0] * np.where(centres < _MUSCLE_HERTZ, centres / _MUSCLE_HERTZ, _AT_PEAK)
    broadband = widths * np.maximum(density.min(axis=0), muscle)
    motion = widths * _slow_excess(powers, bands) * (_MOTION_HERTZ / centres) ** 1.5
    noise = broadband + calm * np.minimum(motion, np.maximum(here - _COARSE * size, 0))
    # The shorter the look, the further noise alone strays above its mean.
    lasting = bands.smooth(around[own] / (noise + _FINE * size), _LASTING) * (noise + _FINE * size)
    seen = np.maximum(np.minimum(lasting, 2 * around[own]), np.maximum(around[own] - broadband, here - 2 * broadband))
    return _FINE * size + np.maximum(seen - noise, 0), noise


def audited(removed: Array, left: Array, beats: Beats, bands: Bands) -> Array:
    """The samples of what is no noise in the bands that were `removed` from a residue, whose power is `left`.

    Only the atrial bands are audited: below them steps are as periodic as any rhythm, and above lies muscle.
    Artefact is whitened by its own level, and what is found goes back at the usual level, so no artefact returns.
    """
    some, inside, rate = bands.within(*WAVES), bands.inside_frames, bands.fs / bands.hop
    density = (bands.smooth(left[some], 1) / bands.widths[some, None, None]).max(axis=0)[:, inside]
    usual, found = np.median(density, axis=1, keepdims=True) + 1e-20, np.zeros(left.shape[1:], np.float32)
    waves = bands.join(removed[some], some)[:, :: bands.hop][:, inside] / np.sqrt(np.maximum(density, usual) * rate / 2)
    found[:, inside] = lost_signal(waves, bands.nearest(beats.places) - inside.start) * np.sqrt(usual * rate / 2)
    return fft.irfft(fft.rfft(found) * bands.hop, bands.frames * bands.hop)


def _slow_excess(powers: Array, bands: Bands) -> Array:
    """The power per hertz just below the atrial bands, beyond what P waves would have there."""
    below, middle = (
        bands.smooth(powers[some].sum(axis=0), 0.5) / float(bands.widths[some].sum())
        for some in (bands.within(1, HERTZ[0]), bands.within(4, 7))
    )
    return np.maximum(below - 3 * middle, 0)
