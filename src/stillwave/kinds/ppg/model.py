"""A Gaussian model of each window of a pulse wave: what the references drive, the pulse, and the rest.

Each part is a sum of covariances whose sizes are learnt from the record by MacKay's evidence update. A part's
estimate is its covariance times the inverse of the whole, applied to the window.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.linalg import lapack, toeplitz
from scipy.ndimage import gaussian_filter1d

from stillwave.core.arrays import Array

SLOWEST = 0.4
"""In hertz. What is slower is the baseline, which is left alone."""
_PATH_TIME, _PULSE_TIME = 6.0, 4.0  # seconds for which the path, and the pulse's size and phase, stay alike
_HARMONICS = (1.0, 0.2, 0.05)  # their usual shares of the pulse's power
# Without so many bands of its own, the rest of an irregular pulse would be put down to any reference.
_BANDS = (0.5, 1.0, 1.6, 2.4, 3.4, 4.8, 6.5)
_MOTION_MEMORY, _PULSE_MEMORY, _REST_MEMORY = 4.0, 6.0, 1.5  # windows over which a size is averaged
_LEAST_PULSE = 0.2  # of its median power, so that a pulse that meets the step rate is not given up
_FLOOR = 2e-3  # white noise, as a share of a window's power
_UNKNOWN = 1e4  # the variance of a missing sample


@dataclass(frozen=True)
class Part:
    """`shapes` are covariances of (windows or 1, samples, samples), with a row of `sizes` for each."""

    shapes: list[Array]
    sizes: Array
    memory: float

    def covariance(self) -> Array:
        total = np.zeros((self.sizes.shape[1], *self.shapes[0].shape[1:]), np.float32)
        for size, shape in zip(self.sizes.astype(np.float32), self.shapes, strict=True):
            total += size[:, None, None] * shape
        return total

    def estimate(self, solved: "Solved", count: int | None = None) -> Array:
        """(windows, samples): what the first `count` shapes, or all, account for."""
        terms = [
            size[:, None] * (shape @ solved.pulls)[..., 0] for size, shape in zip(self.sizes, self.shapes, strict=True)
        ]
        return np.sum(terms[:count], axis=0)

    def learnt(self, solved: "Solved") -> "Part":
        flat = solved.inverses.reshape(len(solved.inverses), 1, -1)
        found = [(solved.pulls * (shape @ solved.pulls)).sum((1, 2)) for shape in self.shapes] * self.sizes**2
        freedom = [(flat @ shape.reshape(len(shape), -1, 1)).ravel() for shape in self.shapes] * self.sizes
        found, freedom = gaussian_filter1d(np.maximum([found, freedom], 0), self.memory)
        return replace(self, sizes=found / (freedom + 1e-9) + 1e-7)


class Solved(NamedTuple):
    inverses: Array
    pulls: Array
    """(windows, samples, 1): each window under the inverse of its covariance."""
    likelihood: Array
    """The logarithm, for each window."""


class Windows:
    """(windows, samples) of a pulse wave of unit power at `fs`."""

    def __init__(self, values: Array, known: Array, fs: float) -> None:
        self.values, self.fs = values.astype(np.float32)[..., None], fs
        self.powers = values.var(1) + 1e-4
        self._floors = np.where(known, _FLOOR * self.powers[:, None], _UNKNOWN)
        self._apart = toeplitz(np.arange(values.shape[1]) / fs).astype(np.float32)

    def motion(self, lagged: list[Array]) -> Part:
        """From the (windows, samples, lags) of the references in each band. The path changes within a window."""
        shapes = [self._covariance(band, _PATH_TIME) for band in lagged]
        return Part(shapes, np.full((len(shapes), len(self.values)), 0.5), _MOTION_MEMORY)

    def pulse(self, phases: Array, sizes: Array) -> Part:
        """Harmonics of the beat, whose `phases` are given in turns. `sizes` are theirs, or the first one's alone."""
        angles = [2 * np.pi * (k + 1) * phases for k in range(len(_HARMONICS))]
        shapes = [
            self._covariance(np.stack([np.cos(angle), np.sin(angle)], -1), _PULSE_TIME / np.sqrt(k + 1))
            for k, angle in enumerate(angles)
        ]
        return Part(shapes, sizes if len(sizes) > 1 else np.outer(_HARMONICS, sizes), _PULSE_MEMORY)

    def rest(self) -> Part:
        """Steady noise with a smooth spectrum."""
        hertz, bands = fft.rfftfreq(1024, 1 / self.fs), [band for band in _BANDS if band < self.fs / 2]
        passed = (hertz**4 / (hertz**4 + SLOWEST**4)) ** 2 / (1 + (hertz / (0.44 * self.fs)) ** 12)
        lags = fft.irfft([passed * np.interp(hertz, bands, peak) for peak in np.eye(len(bands))])
        shapes = [toeplitz(row[: len(self._apart)] / row[0])[None].astype(np.float32) for row in lags]
        return Part(shapes, np.outer(np.where(np.less(bands, 4), 0.1, 0.01), self.powers), _REST_MEMORY)

    def solve(self, *parts: Part) -> Solved:
        inverses, logs = parts[0].covariance(), np.empty(len(self.values))
        for part in parts[1:]:
            inverses += part.covariance()
        for w, (covariance, floor) in enumerate(zip(inverses, self._floors, strict=True)):
            # The last term covers the rounding of a covariance that is summed in single precision.
            loading = np.diag(floor + 1e-5 * covariance.diagonal().max())
            factor = lapack.dpotrf(covariance + loading, overwrite_a=True)[0]
            logs[w] = np.log(factor.diagonal()).sum()
            upper = lapack.dpotri(factor, overwrite_c=True)[0]
            inverses[w] = upper + upper.T - np.diag(upper.diagonal())
        pulls = inverses @ self.values
        return Solved(inverses, pulls, -logs - (pulls * self.values).sum((1, 2)) / 2)

    def _covariance(self, factors: Array, seconds: float) -> Array:
        factors = np.ascontiguousarray(factors, np.float32)
        return factors @ factors.transpose(0, 2, 1) * np.exp(-((self._apart / np.float32(seconds)) ** 2) / 2)


def bounded_motion(motion: Part, levels: Array) -> Part:
    """No window's path is stronger than that of the liveliest ones, or a still wrist would account for anything."""
    usual = np.average(motion.sizes, axis=1, weights=levels + 1e-12, keepdims=True)
    return replace(motion, sizes=np.clip(motion.sizes, 0.1 * usual, usual))


def bounded_pulse(pulse: Part) -> Part:
    first, others = pulse.sizes[:1], pulse.sizes[1:]
    return replace(pulse, sizes=np.r_[np.maximum(first, _LEAST_PULSE * np.median(first)), others])
