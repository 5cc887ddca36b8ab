"""Cleans counts with a method that expects steady noise, by way of their square root."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from stillwave.core.arrays import Array
from stillwave.core.notes import Note, Option
from stillwave.denoising.method import DenoiseMethod, Estimate, Trace
from stillwave.dsp.scaling import Scale
from stillwave.noise.counts import Counts, evened, evened_variance, rate_of
from stillwave.noise.floor import white_sample

_NEARBY = 33  # samples, whose mean is a first guess at the rate
_NOTE = Note(
    "The noise is that of counts, and grows with the signal; ", Option("noise", "white"), " takes it as steady."
)


def counting_laws(rows: Sequence[Array], said: bool) -> list[Counts | None]:
    """The law of each row that holds counts, or is `said` to."""
    return [Counts.assumed_of(row) if said else Counts.found_in(row) for row in rows]


def clean_counts(traces: Sequence[Trace], laws: Sequence[Counts], method: DenoiseMethod) -> list[Estimate]:
    roots = list(map(_root, traces, laws))
    return list(map(_in_own_units, traces, laws, roots, method.run(roots)))


def _root(trace: Trace, law: Counts) -> Trace:
    """Its noise is given as it is where most of the counts are."""
    number = law.number(trace.scale.undo(trace.samples))
    rate, root = np.maximum(scipy.ndimage.uniform_filter1d(number, _NEARBY), 0), evened(number)
    variance, scale = np.average(evened_variance(rate), weights=rate + 1e-12), Scale.of(root)
    noise = np.sqrt(variance + np.finfo(float).eps) / (scale.spread or 1) * white_sample()
    return replace(trace, samples=scale.apply(root), scale=scale, noise=noise, named_noise="counts")


def _in_own_units(trace: Trace, law: Counts, root: Trace, estimate: Estimate) -> Estimate:
    number, rate = law.number(trace.scale.undo(trace.samples)), rate_of(root.scale.undo(estimate.samples))
    known = slice(None) if trace.missing is None else ~trace.missing
    mean = max(float(number[known].mean()), 0)
    settings = {"noise": law.gain * mean**0.5, "noise_steady": False, "noise_from": "the counts", "gain": law.gain}
    settings = {**estimate.settings, **settings}
    if not estimate.ok or not rate[known].any():
        return replace(estimate, samples=trace.samples, settings=settings)
    rate = np.minimum(rate, number.max())
    rate *= mean / rate[known].mean()  # no count is lost
    samples = trace.scale.apply(law.dark + law.gain * rate)
    notes = estimate.notes if trace.named_noise else (*estimate.notes, _NOTE)
    return replace(estimate, samples=samples, settings=settings, notes=notes)
