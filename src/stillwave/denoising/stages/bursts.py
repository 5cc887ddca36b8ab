"""Cleans noise that comes in bursts with a method that expects it to be steady.

The record is cleaned as if all its noise were as loud as the bursts, which the calm parts are topped up to. That
result then stands in for most of each burst, while the level is lowered step by step to that of the calm parts.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.defects import dead_samples
from stillwave.denoising.method import DenoiseMethod, Estimate, Trace
from stillwave.dsp.scaling import runs
from stillwave.noise.bursts import burst_levels
from stillwave.noise.floor import white_sample

_STEPS = (1, 0.5, 0.22)  # of the bursts' level
_TOPPED_UP = 0.7  # of the missing noise: less leaves more of the signal to learn from, and none misleads the method


def clean_bursts(traces: Sequence[Trace], method: DenoiseMethod) -> list[Estimate]:
    found = [_calmed(trace, method, np.random.default_rng(seed)) for seed, trace in enumerate(traces)]
    estimates = method.run([trace for trace, _ in found])
    return [_described(*each, estimate) for each, estimate in zip(found, estimates, strict=True)]


def _calmed(trace: Trace, method: DenoiseMethod, rng: np.random.Generator) -> tuple[Trace, Array]:
    """`trace` with only the quiet noise, and the level that the noise had at each sample."""
    live = ~dead_samples(trace.samples, trace.missing)
    levels, quiet = burst_levels(trace.samples, live if live.any() else ~live)
    if levels.max() <= quiet:
        return trace, levels
    signal, loud = np.zeros_like(levels), np.sqrt(np.mean(levels[levels > quiet] ** 2))

    def mixed(level: float, topped_up: float) -> Array:
        """The record where it is calmer than `level`, and elsewhere the guess, as far as it is the better one."""
        trust = np.minimum(level / levels, 1) ** 2
        lacking = np.sqrt(np.maximum(level**2 - (trust * levels) ** 2, 0))
        return signal + trust * (trace.samples - signal) + topped_up * lacking * rng.standard_normal(len(trust))

    for level in (step * loud for step in _STEPS if step * loud > 1.3 * quiet):
        (guess,) = method.run(
            [replace(trace, samples=mixed(level, _TOPPED_UP), noise=level * white_sample(), drift=None)]
        )
        signal = guess.samples * guess.ok
    return replace(trace, samples=mixed(quiet, 1)), levels


def _described(trace: Trace, levels: Array, estimate: Estimate) -> Estimate:
    if not estimate.ok or not len(spans := runs(levels > levels.min())):
        return estimate
    noise = float(np.sqrt(np.mean(levels**2))) * trace.scale.spread
    settings = {**estimate.settings, "noise": noise, "noise_steady": False, "bursts": len(spans)}
    notes = (*estimate.notes, "Bursts of noise were removed. Less is known of the signal under them.")
    return Estimate(estimate.samples, settings, notes, True, {"burst": spans})
