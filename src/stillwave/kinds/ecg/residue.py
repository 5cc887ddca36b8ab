"""What the fitted beats leave over is part heart and part noise. This keeps the heart's share of each band."""

import numpy as np
from scipy import ndimage

from stillwave.core.arrays import Array
from stillwave.dsp.median import running_median
from stillwave.kinds.ecg import atrial
from stillwave.kinds.ecg.bands import Bands, add_windows, mixed, spatial_axes, windows
from stillwave.kinds.ecg.beats import Beats
from stillwave.kinds.ecg.shapes import between_beats, local_power

_UNREST = 1e-3  # of an ECG's power: what a good recording has in a band near 1 Hz that no beat explains
_VARIATION = 0.01  # of a beat's power in a band: how much it differs from its fit
_RARE = 5  # fewer beats of one shape teach too little to tell it from noise
_BRIEFEST = 0.06  # seconds; over less, the peaks of hiss would pass for waves
_HIGHEST_EVENT = 20  # hertz
_TINY = 1e-20


def heart_share(parts: Array, model: Array, beats: Beats, bands: Bands) -> Array:
    """The heart's part of each of `parts`, the bands of the residue. `model` holds the bands of the fitted beats."""
    powers, model_powers = bands.frames(parts**2), bands.frames(model**2)
    quiet, calm = between_beats(beats, bands, powers.shape[-1]), atrial.settled(beats, bands, powers.shape[-1])
    around = np.array([local_power(*each, quiet, bands) for each in zip(powers, bands.widths, strict=True)])
    events = _events(powers, model_powers, around, beats, bands)
    whole = model[1:].sum(axis=0)
    whole = whole @ whole.T / whole.shape[1]
    kept, own = np.zeros_like(parts), bands.within(*atrial.HERTZ)

    def keep(band: int, share: Array) -> None:
        width, centre = bands.widths[band], bands.centres[band]
        kept[band] = share
        if centre < _HIGHEST_EVENT:
            spared = bands.smooth(ndimage.maximum_filter1d(events, bands.span(1 / width)), 0.5 / width)
            kept[band] += (parts[band] - share) * bands.samples(spared * np.float32(min(centre / 1.5, 1)))

    hearts, noises = atrial.heart_and_noise(powers, around, calm, np.diag(whole)[:, None], bands)
    for band, heart, noise in zip(own, hearts, noises, strict=True):
        heart += _VARIATION * bands.smooth(model_powers[band], 1 / bands.widths[band])
        keep(band, _filtered(parts[band], heart, noise, bands))

    waves = kept[own]
    for band in np.setdiff1d(np.arange(1, len(parts)), own):
        width, centre = bands.widths[band], bands.centres[band]
        turn, back = spatial_axes(parts[band] @ parts[band].T, model[band])
        residue = mixed(turn, parts[band])
        power = bands.frames(residue**2)
        here, usual = bands.smooth(power, max(1 / width, _BRIEFEST)), local_power(power, width, quiet, bands)
        # In mixtures of leads that cancel the beats, some of each lead's own unrest remains.
        size = 0.9 * np.einsum("il,lm,im->i", turn, whole, turn) + 0.1 * turn**2 @ np.diag(whole)
        heart = _UNREST * max(centre, 1) ** -0.7 * size[:, None]
        heart = heart + _VARIATION * bands.smooth(bands.frames(mixed(turn, model[band]) ** 2), 1 / width)
        skirts = atrial.skirts(mixed(turn, waves), band, calm, bands)
        noise = np.maximum(usual - 1.5 * heart - 3 * skirts, 0)
        heart += skirts
        if band == own[-1] + 1:  # Fibrillation has harmonics here, so only what goes on above counts as noise.
            above = local_power(bands.frames(mixed(turn, parts[band + 1]) ** 2), width, quiet, bands)
            noise = np.minimum(noise, 2 * above * width / bands.widths[band + 1])
            heart = np.maximum(heart, usual - 2 * noise)
        locked = _locked(here, usual, beats, bands) if centre > 1.5 else 0
        heart += locked + np.maximum(here - np.where(quiet < 0.5, 3, 6) * (usual + locked), 0)
        keep(band, mixed(back, _filtered(residue, heart, noise, bands)))
    return kept


def _filtered(x: Array, heart: Array, noise: Array, bands: Bands) -> Array:
    return x * bands.samples((heart / (heart + noise + _TINY)).astype(np.float32))


def _events(power: Array, model: Array, around: Array, beats: Beats, bands: Bands) -> Array:
    """From 0 to 1, how far each frame holds a beat of a rare shape, one that was missed, or a run."""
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
    events, members = np.clip(size - 1, 0, 1).astype(np.float32), np.bincount(beats.families)
    rare = members[beats.families] < min(_RARE, members.max())
    add_windows(events, centres[rare] - bands.span(0.1), np.ones((1, bands.span(0.3)), np.float32))
    return np.minimum(events, 1)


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
