"""The random noise in a record: a shape in frequency, times a level that may change in time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft, linalg

from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads
from stillwave.core.pieces import cut
from stillwave.core.scaling import runs
from stillwave.nets.floor_finder import FloorFinder
from stillwave.noise.picture import BANDS, LONGEST, TIMES, Picture
from stillwave.noise.trend import slow_part

SHORTEST = 16
SHORTEST_SAMPLE = 64
SECTION = 2**19  # samples that share one noise colour and one learned model
_DEAD = 64  # samples in a row that are missing or equal: a dropout, a clipped stretch or digital silence
_WIDTHS = np.gradient(BANDS) / np.gradient(BANDS).sum()
_DOUBT = -1.0  # log odds: white and steady noise is the reading that harms least, so it wins close calls
_RIPPLE = 0.3  # in log power: a shape or a level that varies by less is taken as flat
_DEEPEST = 0.005  # of the mean power. Whitening a deeper valley would only blow up the signal in it.
_NONE = 1e-6  # of the signal's power


@dataclass(frozen=True, eq=False)
class Floor:
    """Noise of spectral density `power` at `frequencies` (cycles per sample), times `level` at the samples `times`.

    The density is on the scale where white noise gives its variance, and `level` has a mean square of 1.
    """

    frequencies: Array
    power: Array
    times: Array
    level: Array
    kept: float = 0.0
    """The share of the record's power in a steady continuum above the floor, which was taken for signal."""

    @classmethod
    def measure(cls, x: Array, flat: bool = False) -> "Floor":
        """The floor under `x`, found blind. With `flat`, only its white part counts as noise."""
        pieces, readings = _readings(x)
        shapes, changes, continua, variances = map(np.array, zip(*readings, strict=True))
        totals = np.log(np.exp(shapes) @ _WIDTHS)[:, None]
        shape, change = np.median(shapes - totals, axis=0), (changes + totals).ravel()
        if np.ptp(shape) < _RIPPLE:
            shape = np.zeros_like(shape)
        elif flat:
            shape = np.minimum(shape, np.median(shape[BANDS > 0.25]))
        if np.ptp(change) < _RIPPLE:
            change = np.full_like(change, np.median(change))
        mean = np.exp(change).mean()
        power = mean * np.exp(shape)
        kept = np.maximum(np.median(continua, axis=0) - 1.5 * power, 0) @ _WIDTHS / (variances.mean() or 1)
        times = np.concatenate([piece.start + _times(piece.stop - piece.start) for piece in pieces])
        power = np.maximum(power, _DEEPEST * (power @ _WIDTHS)) * (power @ _WIDTHS > _NONE * variances.mean())
        return cls(BANDS, power, times, np.sqrt(np.exp(change) / mean), float(min(kept, 1)))

    @classmethod
    def from_sample(cls, noise: Array) -> "Floor":
        """The steady floor of a noise-only sample: an autoregressive spectrum, of the order that BIC chooses."""
        n, ends = len(noise), np.minimum(np.arange(len(noise)), np.arange(len(noise))[::-1]) + 0.5
        window = np.sin(np.pi / 2 * np.minimum(ends / (0.05 * n), 1)) ** 2
        tapered = (noise - noise.mean()) * window
        size = fft.next_fast_len(2 * n, real=True)
        lags = fft.irfft(np.abs(fft.rfft(tapered, size)) ** 2, size)[: min(n // 8, 256) + 1] / (window @ window)
        lags[0] *= 1 + _DEEPEST / 5
        fits = [(lags[0], np.ones(1))]
        for order in np.unique(np.geomspace(1, len(lags) - 1, 16).astype(int)):
            taps = np.r_[1, -linalg.solve_toeplitz(lags[:order], lags[1 : order + 1])]
            fits.append((taps @ lags[: order + 1], taps))
        innovation, taps = min(fits, key=lambda fit: n * np.log(fit[0]) + np.log(n) * len(fit[1]))
        return cls(fft.rfftfreq(8192), innovation / np.abs(fft.rfft(taps, 8192)) ** 2, np.zeros(1), np.ones(1))

    @staticmethod
    def typical(floors: Sequence["Floor"]) -> "Floor":
        return sorted(floors, key=lambda floor: floor.deviation)[len(floors) // 2]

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


def live_samples(x: Array, missing: Array | None) -> Array | slice:
    """An index of all but the dead stretches. Those hold no noise, and would be taken for its level."""
    idle = x[1:] == x[:-1]
    if missing is not None:
        idle |= missing[1:]
    dead = runs(idle)
    dead = dead[dead[:, 1] - dead[:, 0] >= _DEAD]
    if not len(dead):
        return slice(None)
    live = np.ones(len(x), bool)
    for start, stop in dead:
        live[start : stop + 1] = False
    return live


def _times(n: int) -> Array:
    return n * (np.arange(TIMES) + 0.5) / TIMES


class _Piece(NamedTuple):
    shape: Array
    """The floor's log power in each band."""
    change: Array
    """What is added to that at each time."""
    continuum: Array
    variance: float


def _readings(x: Array) -> tuple[list[slice], list[_Piece]]:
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


def _read(x: Array) -> _Piece:
    fast = x - slow_part(x)
    x = fast if fast.var() < 0.01 * x.var() else x  # a huge drift would hide how much noise the rest has
    finder, picture, change = FloorFinder.shipped(), Picture(x), np.zeros(TIMES)
    in_time = finder.read("times", picture.along_time()[None])
    if in_time.odds[0] < _DOUBT:
        change = np.convolve(np.pad(in_time.curve[0], 1, "edge"), [0.2, 0.6, 0.2], "valid")
        change -= np.log(np.exp(change).mean())
        picture = Picture(fast / np.exp(np.interp(np.arange(len(x)), _times(len(x)), change) / 2))
    features, reference = picture.along_frequency()
    in_bands = finder.read("bands", features[None])
    shape = in_bands.curve[0] if in_bands.odds[0] < _DOUBT else np.full(len(BANDS), in_bands.constant[0])
    return _Piece(shape.astype(float) + reference, change, picture.continuum(), float(x.var()))
