"""The random noise in a record: a shape in frequency, times a level that may change in time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads
from stillwave.core.pieces import cut
from stillwave.core.prediction import autocovariance, error_filter
from stillwave.nets.floor_finder import FloorFinder
from stillwave.noise.picture import BANDS, LONGEST, TIMES, Picture
from stillwave.noise.trend import slow_part

SHORTEST = 16
SHORTEST_SAMPLE = 64
_WIDTHS = np.gradient(BANDS) / np.gradient(BANDS).sum()
_LEAST_ODDS = -1.0  # log odds: white and steady noise is the reading that harms least, so it wins close calls
_FINER = 16  # levels for each time of a picture
_RIPPLE = 0.3  # in log power: a shape or a level that varies by less is taken as flat
_DEEPEST = 0.005  # of the mean power. Whitening a deeper valley would only blow up the signal in it.
_NONE = 1e-6  # of the signal's power
_MOSTLY_FLOOR = 0.65  # of the variance. A coloured floor that is more of the record may be the signal itself.
_MOSTLY_CONTINUUM = 0.8  # likewise, where only more of the same lies above the floor
_UPPER_BANDS = BANDS > 0.25  # where a falling floor shows its white part
_CLEARLY_ABOVE = 1.5  # times the floor, since the continuum is a rough measure
_NOTABLE_POWER, _NOTABLE_WIDTH = 0.35, 0.1  # of the variance and of the band: a kept continuum that is worth a note
_SKIRT = 0.003  # of a continuum's peak: lower parts are its leakage, and do not make it broad


@dataclass(frozen=True, eq=False)
class Floor:
    """Noise of spectral density `power` at `frequencies` (cycles per sample), times `level` at the samples `times`.

    The density is on the scale where white noise gives its variance, and `level` has a mean square of 1.
    """

    frequencies: Array
    power: Array
    times: Array
    level: Array
    kept: bool = False
    """Whether much of the record is a broad, steady continuum above this floor, which was taken for signal."""

    @classmethod
    def measure(cls, x: Array, flat: bool = False) -> "Floor":
        """The floor under `x`, found blind. With `flat`, only its white part counts as noise."""
        if len(x) < SHORTEST or not np.ptp(x):
            return cls(BANDS, np.zeros(len(BANDS)), np.zeros(1), np.ones(1))
        pieces, readings = _readings(x)
        shapes, changes, continua, variances, fast_variance = map(np.array, zip(*readings, strict=True))
        totals = np.log(np.exp(shapes) @ _WIDTHS)[:, None]
        shape, change = np.median(shapes - totals, axis=0), (changes + totals).ravel()
        continuum = np.median(continua, axis=0)
        variance, white = variances.mean(), np.ptp(shape) < _RIPPLE
        mostly_floor = np.exp(change).mean() > _MOSTLY_FLOOR * fast_variance.mean()
        may_be_signal = not white and (mostly_floor or continuum @ _WIDTHS > _MOSTLY_CONTINUUM * variance)
        if white:
            shape = np.zeros_like(shape)
        elif flat or may_be_signal:
            shape = np.minimum(shape, np.median(shape[_UPPER_BANDS]))
        if np.ptp(change) < _RIPPLE:
            change = np.full_like(change, np.median(change))
        mean = np.exp(change).mean()
        power = mean * np.exp(shape)
        above = np.maximum(continuum - _CLEARLY_ABOVE * power, 0)
        strong = above @ _WIDTHS > _NOTABLE_POWER * variance
        broad = (above > power + _SKIRT * above.max()) @ _WIDTHS > _NOTABLE_WIDTH
        times = np.concatenate([piece.start + _times(piece.stop - piece.start) for piece in pieces])
        power = np.maximum(power, _DEEPEST * (power @ _WIDTHS)) * (power @ _WIDTHS > _NONE * variance)
        return cls(BANDS, power, times, np.sqrt(np.exp(change) / mean), bool((strong and broad) or may_be_signal))

    @classmethod
    def from_sample(cls, noise: Array) -> "Floor":
        """The steady floor of a noise-only sample: an autoregressive spectrum, of the order that BIC chooses."""
        n = len(noise)
        lags = autocovariance(noise, min(n // 8, 256))
        lags[0] *= 1 + _DEEPEST / 5
        fits = [(lags[0], np.ones(1))]
        for order in np.unique(np.geomspace(1, len(lags) - 1, 16).astype(int)):
            taps = error_filter(lags[: order + 1])
            fits.append((taps @ lags[: order + 1], taps))
        innovation, taps = min(fits, key=lambda fit: n * np.log(fit[0]) + np.log(n) * len(fit[1]))
        frequencies, power = fft.rfftfreq(8192), innovation / np.abs(fft.rfft(taps, 8192)) ** 2
        return cls(frequencies, power * _slow_excess(noise, frequencies, power), np.zeros(1), np.ones(1))

    @cached_property
    def deviation(self) -> float:
        """The noise's root mean square: 0 where there is none to find."""
        return float(np.sqrt(np.interp(np.linspace(0, 0.5, 4097), self.frequencies, self.power).mean()))

    @property
    def white(self) -> bool:
        return not np.ptp(self.power)

    @property
    def steady(self) -> bool:
        return not np.ptp(self.level)

    @property
    def colour(self) -> str:
        """The shape in a word."""
        low, middle, high = np.interp([0.02, 0.12, 0.46], self.frequencies, self.power)
        if max(low, middle, high) <= 2 * min(low, middle, high):
            return "white"
        if high > low:
            return "rising"
        return "band-limited" if low < 2 * middle and middle > 10 * high else "falling"

    def placed_at(self, places: Array) -> "Floor":
        """The same floor, where it was measured on only the samples at `places` of a longer record."""
        return replace(self, times=np.interp(self.times, np.arange(len(places)), places))

    def whiten(self, x: Array) -> Array:
        """`x` in float32, filtered and scaled so that its noise is white, steady and of unit variance."""
        x = self._filtered(x - x.mean(), -0.5)
        if not self.steady:  # dividing a large slow part by the level would make signal of the level's own wiggles
            x = (x - slow_part(x)) / self._levels(len(x))
        return x.astype(np.float32)

    def restore(self, noise: Array) -> Array:
        """Noise that was found in a whitened record, as it was before whitening."""
        return self._filtered(noise if self.steady else noise * self._levels(len(noise)), 0.5)

    def _levels(self, n: int) -> Array:
        return np.exp(np.interp(np.arange(n), self.times, np.log(self.level)))

    def _filtered(self, x: Array, exponent: float) -> Array:
        if self.white:
            return x * float(self.power[0] ** exponent)
        size = fft.next_fast_len(len(x), real=True)
        gain = np.exp(exponent * np.interp(np.arange(size) / (2 * size), self.frequencies, np.log(self.power)))
        return fft.idct(fft.dct(np.pad(x, (0, size - len(x)), "symmetric")) * gain)[: len(x)]


def _slow_excess(noise: Array, frequencies: Array, power: Array) -> Array:
    """The factor by which the lowest octaves of `noise` clearly exceed `power`. Short models level off there."""
    edges = 1 + 6 * (2 ** np.arange(12) - 1)
    edges = edges[edges < 0.02 * len(noise)]
    if len(edges) < 2:
        return np.ones_like(power)
    at = np.arange(edges[-1]) / (2 * len(noise))
    ratios = fft.dct(noise, norm="ortho")[: edges[-1]] ** 2 / np.interp(at, frequencies, power)
    excess = np.add.reduceat(ratios, edges[:-1]) / np.diff(edges)
    excess[excess < 1 + 2.5 * np.sqrt(2 / np.diff(edges))] = 1
    return np.interp(frequencies, np.r_[edges[:-1] + edges[1:], 3 * edges[-1]] / (4 * len(noise)), np.r_[excess, 1])


def _times(n: int, count: int = TIMES * _FINER) -> Array:
    return n * (np.arange(count) + 0.5) / count


class _Excerpt(NamedTuple):
    shape: Array
    """The floor's log power in each band."""
    change: Array
    """What is added to that at each time."""
    continuum: Array
    variance: float
    fast_variance: float
    """The variance, with less weight on the trend."""


def _readings(x: Array) -> tuple[list[slice], list[_Excerpt]]:
    """Pieces of `x`, and what was read in each.

    If the pieces with the calmest and the roughest stretch have one steady floor, it holds for the whole.
    """
    pieces, known = cut(len(x), LONGEST, 0), {}
    if len(pieces) > 3:
        roughness = np.abs(np.diff(x[: len(x) // 512 * 512].reshape(-1, 512).astype(np.float32), 2)).mean(axis=1)
        extremes = list(
            {int((at + 0.5) * 512 * len(pieces) / len(x)) for at in (roughness.argmin(), roughness.argmax())}
        )
        known = dict(zip(extremes, in_threads(lambda i: _read(x[pieces[i]]), extremes), strict=True))
        found = list(known.values())
        if not any(p.change.any() for p in found) and np.abs(found[0].shape - found[-1].shape) @ _WIDTHS < _RIPPLE / 2:
            return [pieces[i] for i in sorted(known)], [known[i] for i in sorted(known)]
    return pieces, in_threads(lambda i: known.get(i) or _read(x[pieces[i]]), range(len(pieces)))


def _read(x: Array) -> _Excerpt:
    fast = x - slow_part(x)
    x = fast if fast.var() < 0.01 * x.var() else x  # a huge drift would hide how much noise the rest has
    finder, picture = FloorFinder.shipped(), Picture(x)
    in_time, evened, change = finder.read("times", picture.along_time()[None]), picture, np.zeros(TIMES * _FINER)
    if changing := in_time.odds[0] < _LEAST_ODDS:
        curve = np.convolve(np.pad(in_time.curve[0], 1, "edge"), [0.2, 0.6, 0.2], "valid")
        change = np.interp(_times(1), _times(1, TIMES), curve - np.log(np.exp(curve).mean()))
        evened = Picture(fast / np.exp(np.interp(np.arange(len(x)), _times(len(x)), change) / 2))
    features, reference = evened.along_frequency()
    in_bands = finder.read("bands", features[None])
    shape = in_bands.curve[0] if in_bands.odds[0] < _LEAST_ODDS else np.full(len(BANDS), in_bands.constant[0])
    shape = shape.astype(float) + reference
    if changing:
        change = _sharpened(change, picture.level_in(np.exp(shape), len(change)))
    return _Excerpt(shape, change, evened.continuum(), float(x.var()), float(max(fast.var(), 0.6 * x.var())))


def _sharpened(coarse: Array, fine: Array) -> Array:
    """Where the level jumps, a finer but rougher measure says just when. The levels on both sides bound it."""
    low, high = ndimage.minimum_filter1d(coarse, 4 * _FINER), ndimage.maximum_filter1d(coarse, 4 * _FINER)
    jump = np.clip((high - low - 1.3) / 0.7, 0, 1)
    return coarse + jump * (np.clip(ndimage.uniform_filter1d(fine, 3) + 0.1, low, high + 0.5) - coarse)
