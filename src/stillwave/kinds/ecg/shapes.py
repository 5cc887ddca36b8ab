"""The part of an ECG that its beats explain.

A beat is its family's mean shape plus a few shapes times the beat's own traits: its QRS scores, the intervals
around it, whether it is odd or even, and the time. The shapes are fitted band by band, with each beat weighted by the
noise around it, and only what stands above that noise is kept. A beat that is alone in its family is thereby filtered,
not replaced.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.dsp.median import running_median
from stillwave.dsp.smoothing import running_mean, triangular
from stillwave.kinds.ecg.bands import Bands, add_windows, alike, covariance, mixed, power, spatial_axes, windows
from stillwave.kinds.ecg.families import Beats
from stillwave.noise.drift import drift_wave

_BEFORE, _AFTER = 0.38, 0.7  # the seconds that a beat lasts on each side of its QRS complex, at 75 beats a minute
_QRS_SCORES = 6
_MOST_TRENDS = 40
_WANDER_HERTZ = 0.35  # in a beat's short window it would leak into the bands above
_QRS_TOP = 45  # hertz, above which most QRS complexes have little
_T_WAVES = (1.5, 7)  # hertz
_SLOW_WAVES = 12  # hertz, above which P and T waves have next to nothing


@dataclass(eq=False)
class _Family:
    starts: Array
    traits: Array
    """(beats, traits), orthogonal, the first being all ones."""
    shapes: Array
    """(leads, traits, samples)."""


def between_beats(beats: Beats, bands: Bands) -> Array:
    """A weight for each frame, which is near zero on QRS complexes and outside the record."""
    weight = np.full(bands.frames, 1e-4, np.float32)
    weight[bands.inside_frames] = 1
    reach = round(0.07 * bands.fs / bands.hop)
    weight[bands.nearest(beats.places)[:, None] + np.arange(-reach, reach + 1)] *= 0.01
    return weight


def local_power(powers: Array, weight: Array, bands: Bands) -> Array:
    """The mean of `powers` around each frame under `weight`, over as short a time as each band's width allows."""
    means = np.empty_like(powers)
    for some, seconds in alike(np.maximum(4 / bands.widths, 0.4)):
        means[some] = bands.smooth(powers[some] * weight, seconds) / (bands.smooth(weight, seconds) + 1e-9) + 1e-12
    return means


def fit_beats(x: Array, beats: Beats, bands: Bands, beats_per_trend: int) -> Array:
    """The sum of all fitted beats. Each family has one shape that changes with time for every `beats_per_trend`."""
    stretch = np.clip(np.sqrt(beats.interval / bands.fs / 0.8), 0.65, 1.2)
    before, after = bands.count(_BEFORE * stretch), bands.count(_AFTER * stretch)
    length, time = before + after, np.arange(-before, after)
    taper = np.sin(np.pi / 2 * np.interp(time, (-before, -0.7 * before, 0.7 * after, after), (0, 1, 1, 0))) ** 2
    # Where beats overlap, a sample belongs mostly to the one that is likelier to be large there.
    claim = (taper * (1 + 8 * np.exp(-0.5 * (time / bands.count(0.07)) ** 2)) + 1e-6).astype(np.float32)
    cover = np.zeros((1, x.shape[-1]), np.float32)
    add_windows(cover, beats.places - before, claim[None, None])
    cover = np.maximum(cover, 1)
    levelled = (x - _baseline(x, bands)) / cover
    families, qrs = [], np.exp(-((time / bands.count(0.09)) ** 4)).astype(np.float32)
    for label in range(beats.families.max() + 1):
        own = np.flatnonzero(beats.families == label)
        starts, traits = beats.places[own] - before, _traits(beats, own, beats_per_trend, bands)
        shapes = np.zeros((len(x), traits.shape[1], length), np.float32)
        weights = (1 / (beats.noise[own] + np.median(beats.noise))).astype(np.float32)
        mean = claim * (weights / weights.sum() @ windows(levelled, starts, length))
        # Fast noise must stay out of the first shapes, or the noise around a lone beat would seem to be nil.
        slow = triangular(mean, bands.count(0.036) | 1)
        shapes[:, 0] = slow + qrs * (mean - slow)
        families.append(_Family(starts, traits, shapes))
    quiet, frames = between_beats(beats, bands), fft.next_fast_len(3 * length // (2 * bands.hop))
    at = np.minimum(np.arange(frames) * bands.hop, length - 1)
    rest = bands.padded((x - _laid_out(families, x.shape))[:, bands.inside])
    noise = local_power(power(bands.split(rest)), quiet, bands)
    rest -= [drift_wave(lead, bands.fs, _WANDER_HERTZ) for lead in rest]
    rest /= cover
    for family in families:
        levels = noise[..., bands.nearest(family.starts[:, None] + at)]
        residues = bands.split(claim * windows(rest, family.starts, length), frames)
        refitted = bands.join(_refit(family, residues, levels, qrs[at], bands))
        family.shapes = refitted[..., :length] * np.minimum(claim, 1) ** 0.25
    return _laid_out(families, x.shape)


def _baseline(x: Array, bands: Bands) -> Array:
    """About the isoelectric level: a running median, long enough to pass over a T wave."""
    size, coarse = bands.span(0.8), running_mean(x, bands.hop | 1)[:, :: bands.hop]
    return bands.samples(running_mean(np.array([running_median(lead, size) for lead in coarse]), size // 2 | 1))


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
        columns += [np.append(0, gaps)[own], np.append(gaps, 0)[own], (-1.0) ** own]
        turn = np.pi * (np.arange(count) + 0.5) / count
        columns += list(np.cos(np.outer(np.arange(min(count // beats_per_trend, _MOST_TRENDS)) + 1, turn)))
    basis, sizes = np.linalg.qr(np.array(columns[: max(count // 2, 1)]).T)
    sizes = np.diag(sizes)
    return (basis * np.sign(sizes) * np.sqrt(count))[:, np.abs(sizes) > 1e-6].astype(np.float32)


def _qrs_scores(beats: Beats, own: Array, bands: Bands) -> list[Array]:
    """Principal components of the QRS complexes that stand above those of the noise beside them."""
    reach, step, noise = bands.count(0.08), max(int(bands.fs / 150), 1), beats.noise[own]
    usual = np.median(noise)
    weights = 2 * usual / (noise + usual)
    starts = beats.places[own] - reach + np.array([[0], [-1], [1]]) * bands.count(0.2)
    rows = np.concatenate(list(windows(beats.view, starts, 2 * reach + 1)[..., ::step]), axis=-1)
    rows -= (weights / weights.sum() @ rows)[:, None]
    scatter = (rows.swapaxes(1, 2) * weights) @ rows
    sizes, axes = np.linalg.eigh(scatter[0])
    sizes, scores = sizes[::-1], rows[0] @ axes[:, : -_QRS_SCORES - 1 : -1]
    chance = np.linalg.eigvalsh(scatter[1:])[:, -1].min()
    ratios = (sizes[: scores.shape[1]] / (chance + 1e-20)).tolist()
    return [
        score * ratio / (ratio - 1 + noise / usual)
        for score, ratio in zip(scores.T, ratios, strict=True)
        if ratio > 1.7
    ]


def _refit(family: _Family, residues: Array, noise: Array, qrs: Array, bands: Bands) -> Array:
    """The bands of the shapes after one step of weighted least squares in each, and Wiener shrinkage.

    `residues` is (bands, leads, beats, frames), and so is `noise`, the power around them. `qrs` is 1 on the complex.
    """
    traits, levels = family.traits, noise[..., qrs.argmax()].astype(float)
    weighted = traits.T / (levels + 0.3 * np.sort(levels)[..., len(traits) // 2, None])[:, :, None]
    solver = (np.linalg.inv(weighted @ traits) @ weighted).astype(np.float32)
    solver[0], noise[0] = solver[1], noise[1]
    errors = solver**2 @ noise
    shapes = bands.split(family.shapes, residues.shape[-1])
    shapes += (solver @ residues.view(np.float32)).view(np.complex64)
    # Leads see one heart from several sides, so a few mixtures of them hold the shape, and the rest only noise.
    turn, back = spatial_axes(
        errors[:, :, 0, qrs.argmax(), None] * np.eye(shapes.shape[1]), covariance(shapes[:, :, 0])
    )
    turn[0], back[0] = turn[2], back[2]
    turned, error = mixed(turn, shapes), mixed(turn**2, errors)
    powers = bands.smooth_each(power(turned), np.minimum(1.5 / bands.widths, 1))
    centres, caution = bands.centres[:, None, None, None], np.full((traits.shape[1], 1), 1.3, np.float32)
    caution[0] = 1
    excess = np.maximum(powers - (caution + (centres > _SLOW_WAVES) * 2 * (1 - qrs) + (centres > _QRS_TOP)) * error, 0)
    slow = bands.within(0, _SLOW_WAVES)
    excess[slow, :, 0] += np.minimum(powers, error)[slow, :, 0]  # a beat has slow waves, even if noise hides them
    gain = excess / (excess + error)
    # A brief wave that shows in the bands of T waves has as much below them, though wander may hide it there.
    waves = bands.within(*_T_WAVES)
    gain[: waves.start] = np.maximum(gain[: waves.start], gain[waves].max(axis=(0, -1), keepdims=True) ** 2)
    # The baseline's own noise is not known: there the mean shape stays, and the others share the fate of a band above.
    gain[0] = gain[2]
    gain[0, :, 0] = 1
    return mixed(back, gain * turned)
