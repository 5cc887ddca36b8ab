"""Cleans noise that comes in bursts with a method that expects it to be steady.

The record is cleaned as if all its noise were as loud as the bursts, which the calm parts are topped up to. That
result then stands in for most of each burst, while the level is lowered step by step to that of the calm parts.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.data.defects import dead_samples
from stillwave.denoising.method import DenoiseMethod, Estimate, Trace
from stillwave.dsp.scaling import runs
from stillwave.noise.bursts import burst_levels
from stillwave.noise.floor import white_sample

_STEPS = (1, 0.5, 0.22)  # of the bursts' level
_TOPPED_UP = 0.7  # of the missing noise: less leaves more of the signal to learn from, and none misleads the method


def clean_bursts(traces: Sequence[Trace], method: DenoiseMethod) -> list[Estimate]:
    found = {i: bursts for i, trace in enumerate(traces) if (bursts := _Bursts.of(trace, i))}
    for done, step in enumerate(_STEPS):
        loud = [bursts for bursts in found.values() if step * bursts.loud > 1.3 * bursts.quiet]
        with progress.part(done, len(_STEPS) + 1):
            estimates = method.run([bursts.at_level(step * bursts.loud) for bursts in loud]) if loud else []
        for bursts, estimate in zip(loud, estimates, strict=True):
            bursts.signal = estimate.samples * estimate.ok
    with progress.part(len(_STEPS), len(_STEPS) + 1):
        estimates = method.run([found[i].calmed() if i in found else trace for i, trace in enumerate(traces)])
    return [found[i].described(estimate) if i in found else estimate for i, estimate in enumerate(estimates)]


class _Bursts:
    """The noise `levels` of a trace, and the best guess at its `signal` so far."""

    def __init__(self, trace: Trace, levels: Array, quiet: float, seed: int) -> None:
        self.trace, self.levels, self.quiet, self.signal = trace, levels, quiet, np.zeros_like(levels)
        self.loud = float(np.sqrt(np.mean(levels[levels > quiet] ** 2)))
        self._rng = np.random.default_rng(seed)

    @classmethod
    def of(cls, trace: Trace, seed: int) -> "_Bursts | None":
        live = ~dead_samples(trace.samples, trace.missing)
        levels, quiet = burst_levels(trace.samples, live if live.any() else ~live)
        return cls(trace, levels, quiet, seed) if levels.max() > quiet else None

    def at_level(self, level: float) -> Trace:
        samples = self._mixed(level, _TOPPED_UP)
        return replace(self.trace, samples=samples, noise=level * white_sample(), drift=None)

    def calmed(self) -> Trace:
        return replace(self.trace, samples=self._mixed(self.quiet, 1))

    def _mixed(self, level: float, topped_up: float) -> Array:
        """The record where it is calmer than `level`, and elsewhere the guess, as far as it is the better one."""
        trust = np.minimum(level / self.levels, 1) ** 2
        lacking = np.sqrt(np.maximum(level**2 - (trust * self.levels) ** 2, 0))
        made_up = topped_up * lacking * self._rng.standard_normal(len(trust))
        return self.signal + trust * (self.trace.samples - self.signal) + made_up

    def described(self, estimate: Estimate) -> Estimate:
        spans = runs(self.levels > self.quiet)
        noise = float(np.sqrt(np.mean(self.levels**2))) * self.trace.scale.spread
        settings = {**estimate.settings, "noise": noise, "noise_steady": False, "bursts": len(spans)}
        notes = (*estimate.notes, "Bursts of noise were removed. Less is known of the signal under them.")
        return Estimate(estimate.samples, settings, notes, True, {"burst": spans}) if estimate.ok else estimate
