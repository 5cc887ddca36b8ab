"""The part of an ECG that its beats explain.

A beat is its family's mean shape plus a few shapes times the beat's own traits: its size and lag, the intervals around
it, whether it is odd or even, and the time. The shapes are fitted by least squares, with each beat weighted by the
noise around it, and only what stands above that noise in each band is kept. A beat that is alone in its family is
thereby filtered, not replaced.
"""

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.dsp.smoothing import triangular
from stillwave.kinds.ecg.bands import Bands, add_windows, power, windows
from stillwave.kinds.ecg.families import Beats
from stillwave.noise.drift import drift_wave

_BEFORE, _AFTER = 0.38, 0.7  # the seconds that a beat lasts on each side of its QRS complex, at 75 beats a minute
_MOST_TRENDS = 40
_WANDER_HERTZ = 0.35  # in a beat's short window it would leak into the bands above
_CAUTION = 1.15  # times its error, which a shape's power must exceed; more where a heart has little
_QRS_TOP = 45  # hertz, above which most QRS complexes have little
_T_WAVES = (1.5, 7)  # hertz
_SLOW_WAVES = 12  # hertz, above which P and T waves have next to nothing


def fit_beats(x: Array, beats: Beats, bands: Bands, beats_per_trend: int) -> Array:
    """The sum of all fitted beats. Each family has one shape that changes with time for every `beats_per_trend`."""
    stretch = np.clip(np.sqrt(beats.interval / bands.fs / 0.8), 0.65, 1.2)
    before, after = bands.count(_BEFORE * stretch), bands.count(_AFTER * stretch)
    length, time, starts = before + after, np.arange(-before, after), beats.places - before
    taper = np.sin(np.pi / 2 * np.interp(time, (-before, -0.7 * before, 0.7 * after, after), (0, 1, 1, 0))) ** 2
    # Where beats overlap, a sample belongs mostly to the one that is likelier to be large there.
    claim = (taper * (1 + 8 * np.exp(-0.5 * (time / bands.count(0.07)) ** 2)) + 1e-6).astype(np.float32)
    cover, rough, fitted = np.zeros((3, *x.shape), np.float32)
    add_windows(cover, starts, np.tile(claim, (len(x), 1, 1)))
    cover = np.maximum(cover, 1)
    means = claim * (beats.averages @ windows(_levelled(x, bands) / cover, starts, length))
    # Fast noise must stay out of these first shapes, or the noise around a lone beat would seem to be nil.
    slow, qrs = triangular(means, bands.count(0.036) | 1), np.exp(-((time / bands.count(0.09)) ** 4), dtype=np.float32)
    means = slow + qrs * (means - slow)
    add_windows(rough, starts, means[:, beats.families])
    rest = bands.padded((x - rough)[:, bands.inside])
    noise, rest = bands.local_mean(power(bands.split(rest)), beats.between), _levelled(rest, bands) / cover
    at = np.minimum(np.arange(fft.next_fast_len(3 * length // (2 * bands.hop))) * bands.hop, length - 1)
    for family, own in enumerate(map(np.flatnonzero, beats.averages)):
        traits, levels = _traits(beats, own, beats_per_trend), noise[1:, :, bands.nearest(beats.places[own])]
        levels = (levels / levels.mean(axis=-1, keepdims=True)).mean(axis=0, dtype=float)
        weighted = traits.T / (levels + 0.3 * np.median(levels, axis=-1, keepdims=True))[:, None]
        solver = np.linalg.solve(weighted @ traits, weighted).astype(np.float32)
        shapes = solver @ (means[:, family, None] + claim * windows(rest, starts[own], length))
        errors = solver**2 @ noise.take(bands.nearest(starts[own, None] + at), axis=-1)
        shapes = bands.join(_shrunk(bands.split(shapes, len(at)), errors, qrs[at], bands))
        add_windows(fitted, starts[own], traits @ (shapes[..., :length] * np.minimum(claim, 1) ** 0.25))
    return fitted


def _levelled(x: Array, bands: Bands) -> Array:
    return x - np.array([drift_wave(lead, bands.fs, _WANDER_HERTZ) for lead in x], np.float32)


def _traits(beats: Beats, own: Array, beats_per_trend: int) -> Array:
    """(beats, traits), orthogonal, the first being all ones."""
    count = len(own)
    if count < 4:
        return np.ones((count, 1), np.float32)
    turn = np.pi * (np.arange(count) + 0.5) / count
    trends = np.cos(np.outer(np.arange(min(count // beats_per_trend, _MOST_TRENDS)) + 1, turn))
    gaps = np.log(np.clip(np.diff(beats.places) / beats.interval, 0.4, 1.7))
    intervals = np.append(0, gaps)[own], np.append(gaps, 0)[own]
    columns = [np.ones(count), *beats.scores[:, own], *intervals, (-1.0) ** own, *trends]
    basis, sizes = np.linalg.qr(np.array(columns[: count // 2]).T)
    sizes = np.diag(sizes)
    return (basis * np.sign(sizes) * np.sqrt(count))[:, np.abs(sizes) > 1e-6].astype(np.float32)


def _shrunk(shapes: Array, errors: Array, qrs: Array, bands: Bands) -> Array:
    """Wiener shrinkage of (bands, leads, traits, frames), whose `errors` are powers. `qrs` is 1 on the complex."""
    powers = bands.smooth_each(power(shapes), np.minimum(1.5 / bands.widths, 1))
    centres = bands.centres[:, None, None, None]
    caution = _CAUTION + 2 * (1 - qrs) * (centres > _SLOW_WAVES) + (centres > _QRS_TOP)
    excess = np.maximum(powers - caution * errors, 0)
    gain = excess / (excess + errors)
    # A brief wave that shows in the bands of T waves has as much below them, though wander may hide it there.
    waves = bands.within(*_T_WAVES)
    gain[: waves.start] = np.maximum(gain[: waves.start], gain[waves].max(axis=(0, -1), keepdims=True) ** 2)
    return gain * shapes
