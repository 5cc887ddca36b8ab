"""Whether what was found is a heart, and where it cannot be read.

Motion can be as regular as a pulse, and its bumps as large as beats. What it does not do is repeat their fine detail.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from stillwave.core.arrays import Array
from stillwave.dsp.median import running_median
from stillwave.kinds.ecg import atrial
from stillwave.kinds.ecg.bands import Bands, windows
from stillwave.kinds.ecg.beats import Beats

_REACH = 0.08  # seconds on each side of a beat's centre
_DETAIL_HERTZ, _BODY_HERTZ = (7, 40), (1, 4)
_FELLOWS, _MOST_FELLOWS = 0.15, 12  # the share of the beats that one must resemble; the most, for one beat's own sake
# Unlikeness is the power of two beats' difference over the sum of their powers.
_SAME_HEART, _SAME_BEAT = 0.06, 0.08
_SHARP = 0.45  # footsteps are less so. Some ventricular beats are too, but they repeat far better.
_BROAD_HEART = (40, 100), (0.01, _SAME_HEART)  # by the number of beats, as a few steps are easily alike
_BLUNT_HEART, _BLUNT_BEAT = 0.006, 0.02  # a blunt wave repeats more easily, so without detail the bounds are tighter
_LEAST_CONTRAST, _PLAIN_CONTRAST = 3, 35  # tones and brain rhythms repeat too, but do not rest
_LONGEST_LAPSE = 4  # seconds without a known beat
_LONGEST_FLAT = 2  # seconds; even a heart at rest leaves some noise
_FAINTEST = 0.04  # of the power of a lead's usual beat
_ACTIVE = 0.05  # of the ECG's power: more than the P waves in a pause
_LOUD = 0.25  # of the ECG's power: artefact that can hide a beat, or pass for one
_WAVE_HERTZ = (1.5, 25)
_ATRIAL_WEIGHT = 0.6  # so that coarse flutter is not loud


def recognised(beats: Beats, parts: Array, bands: Bands) -> Array:
    """True for the beats that have fellows, and for none unless they repeat as a heart's do. `parts` are the bands."""
    detail = parts[bands.within(*_DETAIL_HERTZ)]
    fine, finest, blunt = (_compared(view, beats.places, bands) for view in (*detail[:-1] + detail[1:], beats.view))
    broad = np.interp(len(beats.places), *_BROAD_HEART)
    bounds = np.where(_sharpness(beats, parts, bands) > _SHARP, _SAME_HEART, broad)
    repeats = _repeats(fine, bounds) or _repeats(finest, bounds) or _repeats(blunt, _BLUNT_HEART)
    # A short strip may hold many shapes, but motion is not both this sharp and this quiet between.
    paired = np.quantile(finest.in_shape[..., 1], 0.25, axis=1) < _SAME_BEAT
    if not (repeats or np.any(paired & (finest.contrast > _PLAIN_CONTRAST))):
        return np.zeros(len(beats.places), bool)
    # One beat is judged by its shape alone, since a lead's gain can change for a while.
    shapes = np.concatenate([fine.in_shape, finest.in_shape, blunt.in_shape * (_SAME_BEAT / _BLUNT_BEAT)])
    nearest = shapes[..., min(_fellows(len(beats.places)), _MOST_FELLOWS)].min(axis=0)
    return nearest < max(_SAME_BEAT, 2 * float(np.median(nearest)))


def _sharpness(beats: Beats, parts: Array, bands: Bands) -> Array:
    """For each lead, the power of the median beat's detail over that of its body."""
    reach = bands.count(_REACH)
    detail, body = (
        np.square(np.median(windows(parts[bands.within(*hertz)], beats.places - reach, 2 * reach + 1), axis=2))
        for hertz in (_DETAIL_HERTZ, _BODY_HERTZ)
    )
    return detail.sum(axis=(0, 2)) / (body.sum(axis=(0, 2)) + 1e-12)


class _Compared(NamedTuple):
    unlikeness: Array
    """(leads, beats, other beats from the nearest on)."""
    in_shape: Array
    """The same, with all beats scaled to one size."""
    contrast: Array
    """For each lead, the power in its beats over that just beside them."""


def _compared(view: Array, places: Array, bands: Bands) -> _Compared:
    reach = bands.count(_REACH)
    seen = windows(view, places - reach, 2 * reach + 1)[..., :: bands.step]
    products = seen @ seen.transpose(0, 2, 1)
    power = np.diagonal(products, axis1=1, axis2=2)[:, None] + 1e-12
    other = power.transpose(0, 2, 1)
    aside = np.minimum(np.diff(places) // 2, 2 * reach)
    beside = [
        _usual_power(windows(view, at - reach // 2, reach + 1)) for at in (places[1:] - aside, places[:-1] + aside)
    ]
    contrast = _usual_power(seen) / (np.minimum(*beside) + 1e-12)
    return _Compared(
        np.sort(1 - 2 * products / (power + other)), np.sort(1 - products / np.sqrt(power * other)), contrast
    )


def _fellows(count: int) -> int:
    return min(max(int(_FELLOWS * count), 2), count - 1)


def _repeats(beats: _Compared, bound: float | Array) -> bool:
    """Whether in some lead the beats stand out, and a quarter of them have many fellows within `bound`."""
    unlikeness = beats.unlikeness[..., _fellows(beats.unlikeness.shape[1])]
    return bool(np.any((beats.contrast > _LEAST_CONTRAST) & (np.quantile(unlikeness, 0.25, axis=1) < bound)))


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
