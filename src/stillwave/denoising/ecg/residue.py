"""What the fitted beats leave over is part heart and part noise. This keeps the heart's share of each band."""

import numpy as np
from scipy import ndimage

from stillwave.core.arrays import Array
from stillwave.denoising.ecg.bands import Bands, add_windows, spatial_axes, windows
from stillwave.denoising.ecg.beats import Beats
from stillwave.denoising.ecg.shapes import between_beats, local_power
from stillwave.noise.median import running_median

_UNREST = 1e-3  # of an ECG's power: what a good recording has in a band near 1 Hz that no beat explains
_VARIATION = 0.01  # of a beat's power in a band: how much it differs from its fit
_TINY = 1e-20


def heart_share(parts: Array, model: Array, beats: Beats, bands: Bands) -> tuple[Array, list[Array | None]]:
    """The heart's part of the residue, whose bands are `parts`. `model` holds the bands of the fitted beats.

    For each lead whose noise is white or faint, it also gives the rest of the residue, cut down to about that floor.
    """
    quiet = between_beats(beats, bands, parts.shape[-1] // bands.hop)
    powers = bands.frames(parts**2)
    around = np.array([local_power(*each, quiet, bands) for each in zip(powers, bands.widths, strict=True)])
    events = _events(powers, bands.frames(model**2), around, beats, bands)
    whole = model[1:].sum(axis=0)
    whole = whole @ whole.T / whole.shape[1]
    kept, hiss = np.zeros((2, *parts.shape[1:]), np.float32)
    unrest = _UNREST * np.maximum(bands.centres, 1) ** -0.7
    typical = np.median(around[..., bands.inside_frames], axis=-1)
    floor = bands.widths[:, None] * typical[-1] / bands.widths[-1] + unrest[:, None] * np.diag(whole) / 2
    for band in range(1, len(parts)):
        width, centre = bands.widths[band], bands.centres[band]
        turn, back = spatial_axes(parts[band] @ parts[band].T, model[band])
        residue, fitted = turn @ parts[band], turn @ model[band]
        power = bands.frames(residue**2)
        here, usual = bands.smooth(power, 1 / width), local_power(power, width, quiet, bands)
        # In mixtures of leads that cancel the beats, some of each lead's own unrest remains.
        size = 0.9 * np.einsum("il,lm,im->i", turn, whole, turn) + 0.1 * turn**2 @ np.diag(whole)
        heart = unrest[band] * size[:, None]
        heart = heart + _VARIATION * bands.smooth(bands.frames(fitted**2), 1 / width)
        noise = np.maximum(usual - 1.5 * heart, 0)
        locked = _locked(here, usual, beats, bands) if centre > 1.5 else 0
        heart += locked + np.maximum(here - np.where(quiet < 0.5, 3, 6) * (usual + locked), 0)
        share = back @ (residue * bands.samples((heart / (heart + noise + _TINY)).astype(np.float32)))
        if centre < 20:
            spared = bands.smooth(ndimage.maximum_filter1d(events, bands.span(1 / width)), 0.5 / width)
            share += (parts[band] - share) * bands.samples(spared * np.float32(min(centre / 1.5, 1)))
        kept += share
        hiss += (parts[band] - share) * bands.samples(np.minimum(np.sqrt(12 * floor[band, :, None] / around[band]), 1))
    plain = (typical / floor)[(bands.centres > 3) & (bands.centres < 40)].mean(axis=0) < 4
    return kept, [row if is_plain else None for row, is_plain in zip(hiss, plain, strict=True)]


def _events(power: Array, model: Array, around: Array, beats: Beats, bands: Bands) -> Array:
    """From 0 to 1, how far each frame holds something as large as a beat: one that was missed, a run, or flutter."""
    wide, centres = (bands.centres > 2.5) & (bands.centres < 12), beats.places // bands.hop
    event = bands.smooth(power[wide].sum(axis=0), 0.15)
    beat = np.median(bands.smooth(model[wide].sum(axis=0), 0.15)[:, centres], axis=-1, keepdims=True)
    muscle = around[np.argmin(np.abs(bands.centres - 45))]
    usual = (
        _beside_beats(bands.smooth(event, 0.5), centres) * np.maximum(muscle / _beside_beats(muscle, centres), 1) ** 0.5
    )
    size = event / (3 * usual + 0.07 * beat + _TINY)
    # What the heart does shows in most leads.
    size = np.minimum(size, 3 * np.sort(size, axis=0)[len(size) // 2])
    return np.clip(size - 1, 0, 1).astype(np.float32)


def _beside_beats(power: Array, centres: Array) -> Array:
    """The median over a minute or so of beats. Where the beats stop, so does the evidence of what is noise."""
    frames = np.arange(power.shape[-1])
    return np.array([np.interp(frames, centres, running_median(lead[centres], 75)) for lead in power])


def _locked(power: Array, usual: Array, beats: Beats, bands: Bands) -> Array:
    """Power that recurs at the same moment of the beats of a family. Noise does not keep time with the heart."""
    locked, length = np.zeros_like(power), bands.span(0.7)
    for family in np.flatnonzero(np.bincount(beats.families) >= 3):
        starts = beats.places[beats.families == family] // bands.hop - bands.span(0.25)
        seen, expected = windows(power, starts, length), windows(usual, starts, length).astype(float)
        weights = (expected + np.median(expected, axis=1, keepdims=True)) ** -2
        weights /= weights.sum(axis=1, keepdims=True)
        excess, standard_error = ((seen - expected) * weights).sum(axis=1), np.linalg.norm(expected * weights, axis=1)
        add_windows(locked, starts, np.maximum(excess - 1.5 * standard_error, 0)[:, None])
    return locked
