"""The random noise in a record: a shape in frequency, times a level that may change in time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import scipy
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.parallel import serial_blas
from stillwave.dsp.prediction import autocovariance, error_filter
from stillwave.dsp.robust import median
from stillwave.noise.coloured import lawful_floor
from stillwave.noise.floor_estimates import RIPPLE, FloorEstimate, estimate_records, level_times
from stillwave.noise.floor_features import BANDS, WIDTHS
from stillwave.noise.plateau import plateau
from stillwave.noise.trend import slow_part
from stillwave.noise.white_power import certain_power, shares_in_steps

SHORTEST = 16
SHORTEST_SAMPLE = 64
_DEEPEST = 0.005  # of the mean power. Whitening a deeper valley would only blow up the signal in it.
_MOSTLY_FLOOR = 0.65  # of the variance. A coloured floor that is more of the record may be the signal itself.
_MOSTLY_CONTINUUM = 0.8  # likewise, where only more of the same lies above the floor
_BRIEF = 512  # samples: too few to show a colour or a changing level
_BLOCK = 128  # samples in which the noise may be seen to be absent
_EXCERPT, _EXCERPTS = 4096, 3  # on which a long record's noise is made certain
NOTABLE_FLOOR = 0.02  # of the variance: a kept continuum that is worth a note
_BROAD = 0.05  # cycles a sample. A continuum that ends below is a slow signal.


@dataclass(frozen=True, eq=False)
class Floor:
    """Noise of spectral density `power` at `frequencies` (cycles per sample), times `level` at the samples `times`.

    The density is on the scale where white noise gives its variance, and `level` has a mean square of 1.
    """

    frequencies: Array
    power: Array
    times: Array
    level: Array
    continuum: float = 0.0
    """The power of the record's broad, steady part, less a share of its variance that is not worth a note."""

    @classmethod
    def measure(cls, x: Array, named: str | None = None) -> "Floor":
        """The floor under `x`, found blind. Only its white part counts as noise, unless it is `named` "coloured"."""
        return cls.measure_each([x], named)[0]

    @classmethod
    @serial_blas
    def measure_each(cls, records: Sequence[Array], named: str | None = None) -> list["Floor"]:
        """`measure` for each, in batches. The floor finder reads a floor, and what is white is then made certain."""
        floors = [cls.flat(0.0)] * len(records)
        usable = [i for i, x in enumerate(records) if len(x) >= SHORTEST and np.ptp(x)]
        long = [i for i in usable if len(records[i]) > _BRIEF or named == "coloured"]
        read = dict(zip(long, estimate_records([records[i] for i in long], named == "coloured"), strict=True))
        for i in long:
            floors[i] = cls._from_estimates(records[i], named, *read[i])
        white = [i for i in usable if i not in read or (floors[i].deviation and floors[i].colour == "white")]
        for same in equal_lengths(records, white if named != "coloured" else []):
            rows = np.array([floors[i]._excerpts(records[i]) for i in same])
            expected = np.repeat([floors[i].power.max() or np.inf for i in same], rows.shape[1])
            powers = certain_power(rows.reshape(len(expected), -1), expected).reshape(len(same), -1)
            for i, power in zip(same, median(powers, 1), strict=True):
                lowered = replace(floors[i], power=np.minimum(floors[i].power, power))
                floors[i] = lowered if i in read else cls.flat(power)._within_steps(records[i])
        return floors

    @classmethod
    def flat(cls, power: float) -> "Floor":
        """Steady white noise of this variance."""
        return cls(BANDS, np.full(len(BANDS), power), np.zeros(1), np.ones(1))

    @classmethod
    def _from_estimates(
        cls, x: Array, named: str | None, pieces: list[slice], estimates: list[FloorEstimate]
    ) -> "Floor":
        shapes, changes, continua, envelopes, signals, variances, fast_variances = map(
            np.array, zip(*estimates, strict=True)
        )
        totals = np.log(np.exp(shapes) @ WIDTHS)[:, None]
        change, variance = (changes + totals).ravel(), max(variances.mean(), np.finfo(np.float32).eps * x.var())
        if np.ptp(change) < RIPPLE:
            change = np.full_like(change, median(change))
        mean = np.exp(change).mean()
        shape, continuum = median(shapes - totals) + np.log(mean), median(continua - totals) + np.log(mean)
        times = np.concatenate([piece.start + level_times(piece.stop - piece.start) for piece in pieces])
        floor = cls(BANDS, np.exp(shape), times, np.sqrt(np.exp(change) / mean))
        if named == "coloured":
            envelope = median(envelopes - totals) + np.log(mean)
            law = lawful_floor(len(x), shape, envelope, median(signals)) or (BANDS, floor.power)
            return floor._shaped(*law)._within_steps(x)
        mostly_floor = mean > _MOSTLY_FLOOR * fast_variances.mean()
        may_be_signal = not named and (mostly_floor or np.exp(continuum) @ WIDTHS > _MOSTLY_CONTINUUM * variance)
        if np.ptp(shape) < RIPPLE:
            power = np.full(len(BANDS), mean)
        elif may_be_signal or (level := plateau(shape, continuum)) is None:
            power = np.full(len(BANDS), max(floor.power.min(), _DEEPEST * mean))
        else:
            power = np.exp(np.minimum(shape, level))
        continuous = max(mean, np.exp(continuum[BANDS > _BROAD]) @ WIDTHS[BANDS > _BROAD])
        return replace(floor, continuum=continuous - NOTABLE_FLOOR * variance)._shaped(BANDS, power)._within_steps(x)

    def _excerpts(self, x: Array) -> Array:
        """Rows of `x`, evened out, on which this floor is made certain."""
        x = x if self.steady else (x - slow_part(x)) / self.levels(len(x))
        parts = np.array_split(x, _EXCERPTS) if len(x) > _EXCERPT * _EXCERPTS else [x]
        return np.array([part[max(len(part) - _EXCERPT, 0) // 2 :][:_EXCERPT] for part in parts])

    def _within_steps(self, x: Array) -> "Floor":
        """This floor, lowered in the blocks of `x` whose steps are too small for it, and then everywhere if need be."""
        if not self.deviation:
            return self
        steps = np.diff(x) / self._step_deviation(len(x))
        size = min(_BLOCK, len(steps) // 8) or 1
        shares = shares_in_steps(steps[: len(steps) // size * size].reshape(-1, size))
        floor = self
        if shares.min() < 1:
            shares = np.maximum(scipy.ndimage.minimum_filter1d(shares, 3), np.finfo(np.float32).eps)
            times = size * (np.arange(len(shares)) + 0.5)
            level = shares * np.interp(times, self.times, self.level)
            power = np.mean(level**2)
            floor = replace(self, power=self.power * power, times=times, level=level / np.sqrt(power))
            steps = np.diff(x) / floor._step_deviation(len(x))
        share = shares_in_steps(steps[None, :: len(steps) // _EXCERPT | 1])[0]
        return floor if share == 1 else replace(floor, power=floor.power * share**2)

    def _shaped(self, frequencies: Array, power: Array) -> "Floor":
        return replace(self, frequencies=frequencies, power=np.maximum(power, _DEEPEST * power[-len(BANDS) :] @ WIDTHS))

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

    @property
    def kept(self) -> bool:
        """Whether much of the record is a continuum above this floor, which was taken for signal."""
        return bool(self.continuum > 2 * self.deviation**2)

    @cached_property
    def white(self) -> bool:
        return bool((self.power == self.power[0]).all())

    @cached_property
    def steady(self) -> bool:
        return bool((self.level == self.level[0]).all())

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

    def _step_deviation(self, n: int) -> float | Array:
        """That of the noise's first differences, in a record of `n` samples."""
        at = self.frequencies
        steady = np.sqrt(
            2 * (self.power[0] if self.white else np.trapezoid(self.power * 4 * np.sin(np.pi * at) ** 2, at))
        )
        return steady if self.steady else steady * self.levels(n - 1)

    def placed_at(self, places: Array) -> "Floor":
        """The same floor, where it was measured on only the samples at `places` of a longer record."""
        return replace(self, times=np.interp(self.times, np.arange(len(places)), places))

    def whiten(self, x: Array) -> Array:
        """`x` in float32, filtered and scaled so that its noise is white, steady and of unit variance."""
        x = self._filtered(x - x.mean(), -0.5)
        if not self.steady:  # dividing a large slow part by the level would make signal of the level's own wiggles
            x = (x - slow_part(x)) / self.levels(len(x))
        return x.astype(np.float32)

    def restore(self, noise: Array) -> Array:
        """Noise that was found in a whitened record, as it was before whitening."""
        return self._filtered(noise if self.steady else noise * self.levels(len(noise)), 0.5)

    def levels(self, n: int) -> Array:
        """The `level` at each of `n` samples."""
        return np.exp(np.interp(np.arange(n), self.times, np.log(self.level)))

    def _filtered(self, x: Array, exponent: float) -> Array:
        if self.white:
            return x * float(self.power[0] ** exponent)
        size = fft.next_fast_len(len(x), real=True)
        gain = np.exp(exponent * np.interp(np.arange(size) / (2 * size), self.frequencies, np.log(self.power)))
        return fft.idct(fft.dct(np.pad(x, (0, size - len(x)), "symmetric")) * gain)[: len(x)]


def equal_lengths(records: Sequence[Array], among: Iterable[int]) -> list[list[int]]:
    """The indices `among` the `records`, in groups of one length."""
    groups: dict[int, list[int]] = {}
    for i in among:
        groups.setdefault(len(records[i]), []).append(i)
    return list(groups.values())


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
