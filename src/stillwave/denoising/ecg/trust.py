"""Whether what was found is a heart, and where it cannot be read.

Motion can be as regular as a pulse, and its bumps as large as beats. What it does not do is repeat their fine detail.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from stillwave.core.arrays import Array
from stillwave.denoising.ecg import atrial
from stillwave.denoising.ecg.bands import Bands, windows
from stillwave.denoising.ecg.beats import Beats
from stillwave.noise.median import running_median

_REACH = 0.08  # seconds on each side of a beat's centre
_DETAIL_HERTZ = (7, 40)
_FELLOWS, _MOST_FELLOWS = 0.15, 12  # the share of the beats that one must resemble; the most, for one beat's own sake
# Unlikeness is the power of two beats' difference over the sum of their powers.
_SAME_HEART, _SAME_BEAT = 0.06, 0.08
_BLUNT_ALLOWANCE = (
    0.1,
    0.25,
)  # a blunt wave repeats more easily by chance, so without detail the bounds shrink to this share
_LEAST_CONTRAST = (
    3  # of the power in beats to that just beside them: tones and brain rhythms repeat too, but do not rest
)
_LONGEST_LAPSE = 4  # seconds without a known beat
_LONGEST_FLAT = 2  # seconds; even a heart at rest leaves some noise
_FAINTEST = 0.04  # of the power of a lead's usual beat
_ACTIVE = 0.05  # of the ECG's power: more than the P waves in a pause
_LOUD = 0.25  # of the ECG's power: artefact that can hide a beat, or pass for one
_WAVE_HERTZ = (1.5, 25)
_ATRIAL_WEIGHT = 0.6  # so that coarse flutter is not loud


def recognised(beats: Beats, parts: Array, bands: Bands) -> tuple[bool, Array]:
    """Whether the beats repeat as a heart's do, and which of them have fellows. `parts` are the bands of the leads."""
    count, reach, detail = len(beats.places), bands.count(_REACH), bands.within(*_DETAIL_HERTZ)
    fellows = min(max(int(_FELLOWS * count), 2), count - 1)
    aside = np.minimum(np.diff(beats.places) // 2, 2 * reach)
    rests = beats.places[1:] - aside, beats.places[:-1] + aside
    is_heart, nearest = False, np.full(count, np.inf)
    views = [(parts[band] + parts[band + 1], 1.0, 1.0) for band in detail[:-1]]
    for view, for_heart, for_beat in [*views, (beats.view, *_BLUNT_ALLOWANCE)]:
        seen = windows(view, beats.places - reach, 2 * reach + 1)[..., :: bands.step]
        products = seen @ seen.transpose(0, 2, 1)
        power = np.diagonal(products, axis1=1, axis2=2)[:, None] + 1e-12
        unlike = np.sort(1 - 2 * products / (power + power.transpose(0, 2, 1)))[..., fellows]
        beside = np.minimum(*(_usual_power(windows(view, at - reach // 2, reach + 1)) for at in rests))
        stands_out = _usual_power(seen) > _LEAST_CONTRAST * beside
        is_heart |= bool(np.any(stands_out & (np.quantile(unlike, 0.25, axis=1) < for_heart * _SAME_HEART)))
        # One beat is judged by its shape alone, since a lead's gain can change for a while.
        unlike = np.sort(1 - products / np.sqrt(power * power.transpose(0, 2, 1)))[..., min(fellows, _MOST_FELLOWS)]
        nearest = np.minimum(nearest, unlike.min(axis=0) / for_beat)
    return is_heart, nearest < max(_SAME_BEAT, 2 * float(np.median(nearest)))


def _usual_power(seen: Array) -> Array:
    return np.median(np.mean(seen**2, axis=-1), axis=-1)


def without_lapses(beats: Beats, known: Array, bands: Bands) -> tuple[Beats, list[slice]]:
    """The long stretches that have no `known` beat, and the beats outside them."""
    margin, longest = bands.count(0.3), max(bands.count(_LONGEST_LAPSE), 3 * beats.interval)
    edges = np.concatenate([[bands.inside.start - margin], beats.places[known], [bands.inside.stop + margin]])
    lapses = [slice(edges[i] + margin, edges[i + 1] - margin) for i in np.flatnonzero(np.diff(edges) > longest)]
    kept = known | (np.diff(edges)[np.searchsorted(beats.places[known], beats.places)] <= longest)
    families = np.unique(beats.families[kept], return_inverse=True)[1]
    return replace(beats, places=beats.places[kept], families=families, noise=beats.noise[kept]), lapses


def unreadable(lapses: list[slice], residue: Array, size: Array, bands: Bands) -> Array:
    """For each lead, true in the frames of the `lapses` that are no quiet pause.

    `residue` holds the bands of what the beats leave, and `size` is each lead's ECG power.
    """
    found = np.zeros((len(size), residue.shape[-1] // bands.hop), bool)
    for lapse in lapses:
        frames = slice(lapse.start // bands.hop, -(-lapse.stop // bands.hop))
        waves = residue[
            bands.within(atrial.HERTZ[0], _DETAIL_HERTZ[1]), :, frames.start * bands.hop : frames.stop * bands.hop
        ]
        active = bands.smooth(bands.frames(waves.sum(axis=0) ** 2), 0.5) > _ACTIVE * size
        found[:, frames] = active.mean(axis=1, keepdims=True) > 0.25
    return found


def absent(residue: Array, model: Array, beats: Beats, live: Array, bands: Bands) -> Array:
    """For each lead, true in the frames where it is dead, or lacks the beats that the other leads show."""
    qrs = bands.within(*_DETAIL_HERTZ)
    left, fitted = residue[qrs].sum(axis=0), model[qrs].sum(axis=0)
    added, power = (bands.smooth(bands.frames(each), 1.5) for each in (-left * fitted, fitted**2))
    lacking = added > 0.5 * power + 0.02 * np.median(power, axis=1, keepdims=True)
    if len(live) > 1:
        centres = beats.places // bands.hop
        for row, sizes in zip(lacking, bands.smooth(bands.frames(fitted**2), 0.1)[:, centres], strict=True):
            faint = running_median(sizes, 5) < _FAINTEST * np.median(sizes)
            row |= np.interp(np.arange(len(row)), centres, faint) > 0.5
    dead = ndimage.minimum_filter1d(~live, bands.span(_LONGEST_FLAT))
    return lacking | ndimage.maximum_filter1d(dead, bands.span(_LONGEST_FLAT))


def loud(residue: Array, size: Array, bands: Bands) -> Array:
    """For each lead, true in the frames where what the beats leave is about as strong as they are."""
    weights = np.zeros(len(residue), np.float32)
    weights[bands.within(*_WAVE_HERTZ)] = 1
    weights[bands.within(*atrial.HERTZ)] = _ATRIAL_WEIGHT
    return bands.smooth(bands.frames(np.tensordot(weights, residue, 1) ** 2), 1) > _LOUD * size
