"""The part of an ECG that its beats explain.

A beat is its family's mean shape plus a few shapes times the beat's own traits: its QRS scores, the intervals
around it, and the time. The shapes are fitted band by band, with each beat weighted by the noise around it, and
only what stands above that noise is kept. A beat that is alone in its family is thereby filtered, not replaced.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from stillwave.core.arrays import Array
from stillwave.dsp.smoothing import triangular
from stillwave.kinds.ecg.bands import Bands, add_windows, mixed, spatial_axes, windows
from stillwave.kinds.ecg.beats import Beats

_BEFORE, _AFTER = 0.38, 0.7  # the seconds that a beat lasts on each side of its QRS complex, at 75 beats a minute
_QRS_SCORES = 6
_MOST_TRENDS = 40
_QRS_TOP = 45  # hertz, above which most QRS complexes have little
_SLOW_WAVES = 12  # hertz, above which P and T waves have next to nothing


@dataclass(eq=False)
class _Family:
    starts: Array
    traits: Array
    """(beats, traits), orthogonal, the first being all ones."""
    shapes: Array
    """(leads, traits, samples)."""


def between_beats(beats: Beats, bands: Bands, frames: int) -> Array:
    """A weight for each frame, which is near zero on QRS complexes and outside the record."""
    weight = np.full(frames, 1e-4, np.float32)
    weight[bands.inside_frames] = 1
    reach = round(0.07 * bands.fs / bands.hop)
    weight[beats.places[:, None] // bands.hop + np.arange(-reach, reach + 1)] *= 0.01
    return weight


def local_power(power: Array, width: float, weight: Array, bands: Bands) -> Array:
    """The mean of `power` around each frame under `weight`, over as short a time as a band of `width` hertz allows."""
    seconds = max(4 / width, 0.4)
    return bands.smooth(power * weight, seconds) / (bands.smooth(weight, seconds) + 1e-9) + np.float32(1e-12)


def fit_beats(x: Array, beats: Beats, bands: Bands, rounds: int, beats_per_trend: int = 25) -> Array:
    """The sum of all fitted beats. Each family has one shape that changes with time for every `beats_per_trend`."""
    stretch = np.clip(np.sqrt(beats.interval / bands.fs / 0.8), 0.65, 1.2)
    before, after = bands.count(_BEFORE * stretch), bands.count(_AFTER * stretch)
    length, time = before + after, np.arange(-before, after)
    taper = np.sin(np.pi / 2 * np.interp(time, (-before, -0.7 * before, 0.7 * after, after), (0, 1, 1, 0))) ** 2
    # Where beats overlap, a sample belongs mostly to the one that is likelier to be large there.
    claim = (taper * (1 + 8 * np.exp(-0.5 * (time / bands.count(0.07)) ** 2)) + 1e-6).astype(np.float32)
    cover = np.zeros(x.shape[-1], np.float32)
    add_windows(cover, beats.places - before, claim[None])
    cover = np.maximum(cover, 1)
    level = _baseline(x, bands)
    families, qrs = [], np.exp(-((time / bands.count(0.09)) ** 4)).astype(np.float32)
    for label in range(beats.families.max() + 1):
        own = np.flatnonzero(beats.families == label)
        starts, traits = beats.places[own] - before, _traits(beats, own, beats_per_trend, bands)
        shapes = np.zeros((len(x), traits.shape[1], length), np.float32)
        shapes[:, 0] = claim * windows((x - level) / cover, starts, length).mean(axis=1)
        # Fast noise must stay out of the first shapes, or the noise around a lone beat would seem to be nil.
        slow = ndimage.gaussian_filter1d(shapes[:, 0], bands.fs * 0.015)
        shapes[:, 0] = slow + qrs * (shapes[:, 0] - slow)
        families.append(_Family(starts, traits, shapes))
    quiet = between_beats(beats, bands, x.shape[-1] // bands.hop)
    for _ in range(rounds):
        parts = bands.residue(x, _laid_out(families, x.shape))
        powers = zip(bands.frames(parts**2), bands.widths, strict=True)
        noise = np.array([local_power(power, width, quiet, bands) for power, width in powers])
        parts /= cover
        for family in families:
            levels = noise[..., (family.starts + before) // bands.hop]
            _refit(family, claim * windows(parts, family.starts, length), levels, bands, np.minimum(claim, 1), qrs)
    return _laid_out(families, x.shape)


def _baseline(x: Array, bands: Bands) -> Array:
    """About the isoelectric level: a running median, long enough to pass over a T wave."""
    size = bands.span(0.8)
    level = np.array([ndimage.median_filter(lead, size, mode="mirror") for lead in bands.frames(x)])
    return bands.samples(ndimage.uniform_filter1d(level, size // 2 | 1))


def _laid_out(families: list[_Family], shape: tuple[int, ...]) -> Array:
    total = np.zeros(shape, np.float32)
    for family in families:
        add_windows(total, family.starts, family.traits @ family.shapes)
    return total


def _traits(beats: Beats, own: Array, beats_per_trend: int, bands: Bands) -> Array:
    count = len(own)
    columns = [np.ones(count)]
    if count >= 4:
        columns += _qrs_scores(beats, own, bands)
        gaps = np.log(np.clip(np.diff(beats.places) / beats.interval, 0.4, 1.7))
        columns += [np.pad(gaps, (1, 0))[own], np.pad(gaps, (0, 1))[own]]
        turn = np.pi * (np.arange(count) + 0.5) / count
        columns += [np.cos(k * turn) for k in range(1, min(count // beats_per_trend, _MOST_TRENDS) + 1)]
    basis, sizes = np.linalg.qr(np.array(columns[: max(count // 2, 1)]).T)
    sizes = np.diag(sizes)
    return (basis * np.sign(sizes) * np.sqrt(count))[:, np.abs(sizes) > 1e-6].astype(np.float32)


def _qrs_scores(beats: Beats, own: Array, bands: Bands) -> list[Array]:
    """Principal components of the QRS complexes that stand above those of the noise beside them."""
    reach, step, noise = bands.count(0.08), bands.step, beats.noise[own]
    usual = np.median(noise)
    weights = np.sqrt(2 * usual / (noise + usual))[:, None]

    def components(offset: int) -> tuple[Array, Array]:
        rows = np.hstack(list(windows(beats.view, beats.places[own] + offset - reach, 2 * reach + 1)[..., ::step]))
        rows = rows - np.average(rows, axis=0, weights=weights[:, 0] ** 2)
        _, sizes, axes = np.linalg.svd(rows * weights, full_matrices=False)
        return sizes**2, rows @ axes[:_QRS_SCORES].T

    sizes, scores = components(0)
    chance = min(components(bands.count(shift))[0][0] for shift in (-0.2, 0.2))
    ratios = (sizes[: scores.shape[1]] / (chance + 1e-20)).tolist()
    return [
        score * ratio / (ratio - 1 + noise / usual)
        for score, ratio in zip(scores.T, ratios, strict=True)
        if ratio > 1.7
    ]


def _across(turn: Array, shapes: Array) -> Array:
    return mixed(turn, shapes.reshape(len(turn), -1)).reshape(shapes.shape)


def _refit(family: _Family, residues: Array, noise: Array, bands: Bands, taper: Array, qrs: Array) -> None:
    """One step of weighted least squares in every band, then Wiener shrinkage.

    `residues` is (bands, leads, beats, samples), and `noise` the power around each of those beats.
    """
    traits, noise = family.traits, noise.astype(float)
    weighted = traits.T / (noise + 0.3 * np.median(noise, axis=-1, keepdims=True))[:, :, None]
    solver = np.linalg.solve(weighted @ traits, weighted)
    errors = solver**2 @ noise[..., None]
    shapes = bands.split(family.shapes, 3.0)
    shapes[1:] += (solver.astype(np.float32) @ residues)[1:]
    margin = np.where(np.arange(traits.shape[1]) == 0, 1, 1.3)[:, None]
    total = np.zeros_like(family.shapes)
    for band in range(1, len(shapes)):
        # Leads see one heart from several sides, so a few mixtures of them hold the shape, and the rest only noise.
        turn, back = spatial_axes(np.diag(errors[band][:, 0, 0]), shapes[band][:, 0])
        turned, error = _across(turn, shapes[band]), _across(turn**2, errors[band])
        size = min(bands.count(1.5 / bands.widths[band]), turned.shape[-1]) | 1
        power = triangular(turned**2, size)
        if bands.centres[band] < _SLOW_WAVES:
            excess = np.maximum(power - margin * error, 0)
            excess[:, 0] += np.minimum(power[:, 0], error[:, 0])  # a beat has slow waves, even if noise hides them
        else:
            caution = margin + 2 * (1 - qrs) + (bands.centres[band] > _QRS_TOP)
            excess = np.maximum(power - caution * error, 0)
        gain = excess / (excess + error)
        total += _across(back, gain * turned)
        if band == 2:  # The baseline is not fitted: there the mean shape stays, and the others share this band's fate.
            gain[:, 0] = 1
            total += _across(back, gain * _across(turn, shapes[0]))
    family.shapes = total * taper**0.25
