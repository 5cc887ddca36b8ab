"""Sets aside what each channel has of its own, and no mixing explains: drift and mains hum."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads
from stillwave.dsp.scaling import Scale, bridge
from stillwave.noise.drift import drift_wave
from stillwave.noise.hum import find_hum, hum_wave


@dataclass(frozen=True)
class Prefilter:
    period: float | None
    """In samples. What is slower is drift."""
    fs: float | None
    """The rate, if hum is to be looked for."""

    def apply(self, x: Array) -> Array:
        return self.split(x)[0]

    def split(self, x: Array) -> tuple[Array, Array]:
        """What is left of the channels, with their gaps; and their hum."""
        rest, hum = np.empty_like(x), np.zeros_like(x)

        def fill(i: int) -> None:
            scale = Scale.of(x[i])
            row = bridge(scale.apply(x[i]))
            if self.period:
                row -= drift_wave(row, self.period, 1)
            if self.fs and scale.spread and (found := find_hum(row, self.fs)):
                hum[i] = scale.spread * hum_wave(row, self.fs, found)
            rest[i] = np.where(np.isnan(x[i]), np.nan, scale.spread * row - hum[i])

        in_threads(fill, range(len(x)))
        return rest, hum


def band_passed(rows: Array, fs: float, low: float, high: float) -> Array:
    """With no phase shift. A `low` of 0 passes all below `high`."""
    from scipy import signal

    return signal.sosfiltfilt(_butterworth(fs, low, high), rows).astype(rows.dtype)


@lru_cache(32)
def _butterworth(fs: float, low: float, high: float) -> Array:
    from scipy import signal

    edges, kind = ((low, high), "band") if low else (high, "low")
    return signal.butter(2, edges, kind, fs=fs, output="sos")
