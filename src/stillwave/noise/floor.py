"""The random noise in a record: a shape in frequency, times a level that may change in time."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.dsp.prediction import autocovariance, error_filter
from stillwave.noise.coloured import lawful_floor
from stillwave.noise.headroom import noise_share, without_room
from stillwave.noise.picture import BANDS, WIDTHS
from stillwave.noise.readings import RIPPLE, level_times, readings
from stillwave.noise.trend import slow_part
from stillwave.noise.white import plateau, white_part, white_under_a_walk

SHORTEST = 16
SHORTEST_SAMPLE = 64
_DEEPEST = 0.005  # of the mean power. Whitening a deeper valley would only blow up the signal in it.
_MOSTLY_FLOOR = 0.65  # of the variance. A coloured floor that is more of the record may be the signal itself.
_MOSTLY_CONTINUUM = 0.8  # likewise, where only more of the same lies above the floor
_MOSTLY = 0.85  # of the record
_CLEARLY_ABOVE = 1.5  # times the floor, since the continuum is a rough measure
_NOTABLE_POWER, _NOTABLE_WIDTH = 0.2, 0.1  # of the variance and of the band: a kept continuum that is worth a note
NOTABLE_FLOOR = 0.02  # of the variance, likewise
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
    no_room: Array | None = None
    """True where the record that it was measured on cannot hold this much noise."""

    @classmethod
    def measure(cls, x: Array, named: str | None = None, in_parts: bool = False) -> "Floor":
        """The floor under `x`, found blind. Only its white part counts as noise, unless it is `named` "coloured".

        It is lowered if `x` has no room for it. With `in_parts`, stretches that have none are marked instead.
        """
        if len(x) < SHORTEST or not np.ptp(x):
            return cls(BANDS, np.zeros(len(BANDS)), np.zeros(1), np.ones(1))
        pieces, excerpts = readings(x, with_envelope=named == "coloured")
        shapes, changes, continua, envelopes, signals, variances, fast_variances = map(
            np.array, zip(*excerpts, strict=True)
        )
        totals = np.log(np.exp(shapes) @ WIDTHS)[:, None]
        change, variance = (changes + totals).ravel(), variances.mean()
        if np.ptp(change) < RIPPLE:
            change = np.full_like(change, _middle(change))
        mean = np.exp(change).mean()
        shape, continuum = _middle(shapes - totals) + np.log(mean), _middle(continua - totals) + np.log(mean)
        frequencies, kept = BANDS, False
        if named == "coloured":
            envelope = _middle(envelopes - totals) + np.log(mean)
            frequencies, power = lawful_floor(len(x), shape, envelope, _middle(signals)) or (BANDS, np.exp(shape))
        else:
            mostly_floor = mean > _MOSTLY_FLOOR * fast_variances.mean()
            may_be_signal = not named and (mostly_floor or np.exp(continuum) @ WIDTHS > _MOSTLY_CONTINUUM * variance)
            power = np.minimum(np.exp(_white(shape, continuum, may_be_signal)), white_under_a_walk(continuum, len(x)))
            read_as_floor = mean - 2 * power @ WIDTHS > NOTABLE_FLOOR * variance
            kept = bool(read_as_floor) or _is_notable(np.exp(continuum), power, variance)
        times = np.concatenate([piece.start + level_times(piece.stop - piece.start) for piece in pieces])
        total = power[-len(BANDS) :] @ WIDTHS
        floor = cls(frequencies, np.maximum(power, _DEEPEST * total), times, np.sqrt(np.exp(change) / mean), kept)
        no_room = without_room(x, floor._step_deviation(len(x))) if in_parts else None
        if no_room is not None and no_room.mean() < _MOSTLY:
            return replace(floor, no_room=no_room)
        return replace(floor, power=floor.power * floor.share_in(x) ** 2)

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
        if self.white:
            return float(np.sqrt(self.power[0]))
        return float(np.sqrt(np.interp(np.linspace(0, 0.5, 4097), self.frequencies, self.power).mean()))

    @cached_property
    def white(self) -> bool:
        return not np.ptp(self.power)

    @cached_property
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
        if low < 2 * middle and middle > 10 * high:
            return "band-limited"
        slopes = np.log([low / middle, middle / high]) / np.log([0.12 / 0.02, 0.46 / 0.12])
        return "pink" if np.abs(slopes - 1).max() < 0.25 else "falling"

    def share_in(self, x: Array) -> float:
        """The share of this noise's amplitude that `x` has room for: 1, or clearly less where the floor is too high."""
        return noise_share(x, self._step_deviation(len(x))) if self.deviation else 1.0

    def _step_deviation(self, n: int) -> float | Array:
        """That of the noise's first differences, in a record of `n` samples."""
        steps = self.power * (2 * np.sin(np.pi * self.frequencies)) ** 2
        steady = float(np.sqrt(2 * (self.power[0] if self.white else np.trapezoid(steps, self.frequencies))))
        return steady if self.steady else steady * self._levels(n - 1)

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


@cache
def white_sample() -> Array:
    """A sample of noise that stands for a white floor of unit variance."""
    values = np.random.default_rng(0).standard_normal(1024)
    spectrum = fft.rfft(values)
    return fft.irfft(spectrum / np.abs(spectrum)) * len(values) ** 0.5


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


def _middle(rows: Array) -> Array:
    """The median, at a tenth of the cost of NumPy's."""
    ranked = np.sort(rows, axis=0)
    return (ranked[len(rows) // 2] + ranked[(len(rows) - 1) // 2]) / 2


def _white(shape: Array, continuum: Array, may_be_signal: bool) -> Array:
    if np.ptp(shape) < RIPPLE:
        return np.full_like(shape, np.log(np.exp(shape) @ WIDTHS))
    level = None if may_be_signal else plateau(shape, continuum)
    return white_part(shape) if level is None else np.minimum(shape, level)


def _is_notable(continuum: Array, power: Array, variance: float) -> bool:
    """Whether a strong and broad `continuum` lies above the floor."""
    above = np.maximum(continuum - _CLEARLY_ABOVE * power, 0)
    broad = (above > power + _SKIRT * above.max()) @ WIDTHS > _NOTABLE_WIDTH
    return bool(broad and above @ WIDTHS > _NOTABLE_POWER * variance)
