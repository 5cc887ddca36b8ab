"""What the fitted beats leave over is part heart and part noise. This keeps the heart's share of each band."""

import numpy as np
from scipy import fft, ndimage

from stillwave.core.arrays import Array
from stillwave.denoising.audit import lost_signal
from stillwave.kinds.ecg import atrial
from stillwave.kinds.ecg.bands import Bands, covariance, mixed, power, spatial_axes
from stillwave.kinds.ecg.families import Beats
from stillwave.kinds.ecg.shapes import between_beats, local_power

_UNREST = 1e-3  # of an ECG's power: what a good recording has in a band near 1 Hz that no beat explains
_VARIATION = 0.01  # of a beat's power in a band: how much it differs from its fit
_BEAT_HERTZ = (1.5, 20)  # where a beat that was missed has most of its power
_TINY = 1e-20


def heart_share(parts: Array, model: Array, beats: Beats, missed: Array, bands: Bands) -> Array:
    """The heart's part of each of `parts`, the bands of the residue.

    `model` holds the bands of the fitted beats, and `missed` is 1 where they may lack one.
    """
    own, quiet, calm = bands.within(*atrial.HERTZ), between_beats(beats, bands), atrial.settled(beats, bands)
    widths, centres, of_beats = bands.widths, bands.centres[:, None, None], covariance(model)
    whole = (of_beats[1:].sum(axis=0) / (1.5 * bands.frames)).astype(np.float32)
    powers = power(parts)
    around = local_power(powers, quiet, bands)

    turn, back = spatial_axes(covariance(parts), of_beats)
    turn[own] = back[own] = np.eye(len(whole))
    turned = mixed(turn, parts)
    variation = _VARIATION * bands.smooth_each(power(mixed(turn, model)), 1 / widths)
    # In mixtures of leads that cancel the beats, some of each lead's own unrest remains.
    size = 0.9 * (turn @ whole * turn).sum(axis=2) + 0.1 * turn**2 @ np.diag(whole)
    heart = variation + _UNREST * np.maximum(centres, 1) ** -0.7 * size[..., None]
    usual = local_power(power(turned), quiet, bands) if len(whole) > 1 else around
    noise = np.maximum(usual - 1.5 * heart, 0)

    waves, noise[own] = atrial.heart_and_noise(powers, around, calm, np.diag(whole)[:, None], bands)
    heart[own], below, band = waves + variation[own], slice(own.start), own.stop
    lowest = (parts[own] * (heart[own] / (heart[own] + noise[own] + _TINY)))[:2]
    skirts = atrial.skirts(lowest, turn[below], calm, bands)
    heart[below] += skirts
    noise[below] = np.maximum(noise[below] - 3 * skirts, 0)
    # Fibrillation has harmonics in the next band, so only what goes on above that counts as noise.
    above = mixed(turn[None, band] ** 2, around[None, band + 1])[0] * widths[band] / widths[band + 1]
    noise[band] = np.minimum(noise[band], 2 * above)
    heart[band] = np.maximum(heart[band], usual[band] - 2 * noise[band])
    heart[0] = 0
    kept = mixed(back, turned * (heart / (heart + noise + _TINY)))

    for band in range(1, bands.within(*_BEAT_HERTZ).stop if missed.any() else 0):
        spared = bands.smooth(ndimage.maximum_filter1d(missed, bands.span(1 / widths[band])), 0.5 / widths[band])
        kept[band] += (parts[band] - kept[band]) * spared * min(bands.centres[band] / _BEAT_HERTZ[0], 1)
    kept[own.start] += _audited(parts, kept, around, beats, bands)
    return kept


def _audited(parts: Array, kept: Array, around: Array, beats: Beats, bands: Bands) -> Array:
    """What was removed and is no noise, as a real wave in each lead. `around` is the local power of `parts`.

    Only the atrial bands are audited: below them steps are as periodic as any rhythm, and above lies muscle.
    Artefact is whitened by its own level, and what is found goes back at the usual level, so no artefact returns.
    """
    some, inside, rate = bands.within(*atrial.HERTZ), bands.inside_frames, bands.fs / bands.hop
    levels = np.sqrt(around[some, :, inside] * (rate / 1.5 / bands.widths[some, None, None]))
    usual = np.median(levels[..., :: bands.span(0.2)], axis=-1)
    white = ((parts[some].real - kept[some].real)[..., inside] / np.maximum(levels, usual[..., None])).sum(axis=0)
    found, hertz = np.zeros(parts.shape[1:], np.float32), fft.rfftfreq(bands.frames, 1 / rate)
    for lead, row in enumerate(found):
        row[inside] = lost_signal(white[lead], bands.nearest(beats.places) - inside.start)
        if row.any():
            row[:] = fft.irfft(fft.rfft(row) * np.interp(hertz, bands.centres[some], usual[:, lead], 0), len(row))
    return found
