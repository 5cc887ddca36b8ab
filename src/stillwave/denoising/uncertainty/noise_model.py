"""The random noise of one channel, in the user's units: how large it is at each sample, and how to draw more of it."""

from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.results import Removal
from stillwave.denoising.stages.known_noise import coloured, noise_sample
from stillwave.dsp.scaling import Scale, bridge
from stillwave.noise.bursts import burst_levels
from stillwave.noise.measurement import Noise

_WHITE = np.ones(1)
_DIMMEST = 0.05  # of a count, or of the mean where that is less: no rate is known to be zero


@dataclass(frozen=True, eq=False)
class NoiseModel:
    deviations: Array
    """At each sample. NaN where no noise could be measured."""
    density: Array
    """The spectral density from 0 to half the rate, with a mean of 1."""
    gain: float = 0
    """Of counts: the size of one."""

    @classmethod
    def of(
        cls, record: Array, signal: Array, found: Removal, named: str | None, sample: Array | None, sigma: Array | None
    ) -> "NoiseModel":
        """What the cleaning of `record` has `found`. What its settings do not hold is measured again."""
        settings, size, scale, ones = found.settings, found.noise, Scale.of(record.real), np.ones(len(record))
        if sigma is not None and sigma.ndim:
            return cls(sigma, _WHITE)
        if not scale.spread or size == 0 or not (found.ok or settings):
            return cls(ones * (np.nan if scale.spread or not found.ok else 0), _WHITE)
        if gain := settings.get("gain"):
            rate = (size / gain) ** 2 + (signal.real - np.nanmean(signal.real)) / gain
            return cls(gain * np.sqrt(np.maximum(rate, _DIMMEST * min(1, (size / gain) ** 2))), _WHITE, gain)
        if settings.get("noise_steady") and settings.get("noise_colour") == "white":
            return cls(size * ones, _WHITE)
        x, missing = bridge(scale.apply(record.real)), np.isnan(record)
        if sigma is not None:
            sample = noise_sample(record, float(sigma), named)
        noise = Noise.measure(x, missing, None if sample is None else sample.real / scale.spread, named)
        levels = burst_levels(x, ~missing)[0] if settings.get("bursts") else noise.deviations()
        if not levels.any():
            return cls(size * ones, _WHITE)
        density = np.interp(np.linspace(0, 0.5, len(x) // 2), noise.typical.frequencies, noise.typical.power)
        unit = scale.spread if np.isnan(size) else size / np.sqrt(np.mean(levels**2))
        return cls(levels * unit, density / density.mean() if density.any() else _WHITE)

    def draw(self, like: Array, rng: np.random.Generator) -> Array:
        """Noise for a channel `like` this one, which may be complex."""
        deviations = np.nan_to_num(self.deviations)
        if self.gain:
            rate = (deviations / self.gain) ** 2
            return self.gain * (rng.poisson(rate) - rate)
        units = np.array([1, 1j]) / np.sqrt(2) if np.iscomplexobj(like) else np.ones(1)
        return deviations * (units @ coloured(rng.standard_normal((len(units), len(like))), self.density))
