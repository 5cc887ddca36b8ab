"""Cleans counts with a method that expects steady noise, by way of their square root."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.notes import Note, Option
from stillwave.denoising.method import DenoiseMethod, Estimate, Trace
from stillwave.dsp.scaling import Scale
from stillwave.noise.counts import Counts, evened, evened_variance, rate_of
from stillwave.noise.floor import white_sample

_EVEN = 0.96  # of the unit variance. Below that, counts are too few for their root to be even.
_SPARSE = 0.4  # likewise. Below that, a second round would take single counts for signal.
_CUSHION = 0.4  # added to the rate, so that one count where none was expected does not pass for a sharp peak
_NOTE = Note(
    "The noise is that of counts, and grows with the signal; ", Option("noise", "white"), " takes it as steady."
)


def counting_laws(rows: Sequence[Array], said: bool) -> list[Counts | None]:
    """The law of each row that holds counts, or is `said` to."""
    return [Counts.assumed_of(row) if said else Counts.found_in(row) for row in rows]


def clean_counts(traces: Sequence[Trace], laws: Sequence[Counts], method: DenoiseMethod) -> list[Estimate]:
    def numbers(i: int) -> Array:
        return laws[i].number(traces[i].scale.undo(traces[i].samples))

    variances = [_typical_variance(numbers(i)) for i in range(len(traces))]
    few = [i for i, variance in enumerate(variances) if _SPARSE < variance < _EVEN]
    with progress.part(0, 1 + bool(few)):
        given = [_as_trace(trace, evened(numbers(i)), variances[i]) for i, trace in enumerate(traces)]
        estimates = method.run(given)
    rates = [rate_of(trace.scale.undo(each.samples)) for trace, each in zip(given, estimates, strict=True)]
    # Where counts are few, the root of the rate just found is a better one, with their departure from it as its noise.
    if few := [i for i in few if estimates[i].ok and rates[i].any()]:
        given = [_around(traces[i], numbers(i), rates[i]) for i in few]
        with progress.part(1, 2):
            for i, trace, each in zip(few, given, method.run(given), strict=True):
                root = trace.scale.undo(each.samples)
                rates[i] = np.maximum(root**2 / 4 - _CUSHION, 0) if each.ok else rates[i]
    return [_in_own_units(traces[i], laws[i], numbers(i), rates[i], each) for i, each in enumerate(estimates)]


def _typical_variance(number: Array) -> float:
    """That of the root, where most of the counts are."""
    rate = np.maximum(scipy.ndimage.uniform_filter1d(number, 33), 0)
    return float(np.average(evened_variance(rate), weights=rate + 1e-12))


def _around(trace: Trace, number: Array, rate: Array) -> Trace:
    cushioned = rate + _CUSHION
    root = 2 * np.sqrt(cushioned) + (number - rate) / np.sqrt(cushioned)
    return _as_trace(trace, root, float(np.average(rate / cushioned, weights=rate)))


def _as_trace(like: Trace, root: Array, variance: float) -> Trace:
    scale = Scale.of(root)
    noise = np.sqrt(variance + np.finfo(float).eps) / (scale.spread or 1) * white_sample()
    return replace(like, samples=scale.apply(root), scale=scale, noise=noise, named_noise="counts")


def _in_own_units(trace: Trace, law: Counts, number: Array, rate: Array, estimate: Estimate) -> Estimate:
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
