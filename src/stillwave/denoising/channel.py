"""Takes a channel from the user's units to a method and back: scale, gaps, complex parts and repairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.scaling import Scale, bridge
from stillwave.denoising.kinds import KINDS
from stillwave.denoising.method import Estimate, Method, Trace
from stillwave.denoising.repairs import Repaired, Repairs, repair
from stillwave.noise.floor import SHORTEST


@dataclass(frozen=True, eq=False)
class Job:
    """One channel in the user's units, and what is asked for it."""

    samples: Array
    fs: float | None
    noise: Array | None
    repairs: Repairs
    flat_floor: bool


@dataclass(frozen=True, eq=False)
class Outcome:
    removed: Array
    settings: Mapping[str, Any]
    notes: tuple[str, ...]
    ok: bool


def clean_together(jobs: Sequence[Job], method: Method, by_beats: bool) -> list[Outcome]:
    """Clean channels of one length and rate. With `by_beats` they are ECG leads, and `method` is not used."""
    if any(np.iscomplexobj(job.samples) for job in jobs):
        real, imaginary = (
            clean_together([_part(job, part) for job in jobs], method, by_beats) for part in (np.real, np.imag)
        )
        return [_recombined(*parts) for parts in zip(jobs, real, imaginary, strict=True)]
    outcomes = {i: nothing for i, job in enumerate(jobs) if (nothing := _nothing_to_do(job.samples))}
    # Wander and beats are best told apart together, so the ECG method removes the usual wander itself.
    own_drift = by_beats and jobs[0].repairs.drift == KINDS["ecg"].drift
    if own_drift:
        jobs = [replace(job, repairs=replace(job.repairs, drift=None, advise=False)) for job in jobs]
    prepared = {i: _prepared(job) for i, job in enumerate(jobs) if i not in outcomes}
    traces = [trace for trace, _ in prepared.values()]
    if by_beats and traces:
        from stillwave.denoising.ecg import ECG

        estimates = ECG(drift=own_drift).estimate_together(traces)
    else:
        estimates = [method.estimate(trace) for trace in traces]
    for (i, (trace, repaired)), estimate in zip(prepared.items(), estimates, strict=True):
        outcomes[i] = _outcome(jobs[i].samples, trace, repaired, estimate)
    return [outcomes[i] for i in range(len(jobs))]


def _nothing_to_do(row: Array) -> Outcome | None:
    if (known := len(row) - np.count_nonzero(np.isnan(row))) < SHORTEST:
        return Outcome(
            np.zeros_like(row), {}, (f"Only {known} samples are known, so they were left as they are.",), False
        )
    if np.nanmin(row) == np.nanmax(row):
        return Outcome(
            np.zeros_like(row), {"noise": 0.0}, ("The signal is constant: there is no noise to find.",), True
        )
    return None


def _prepared(job: Job) -> tuple[Trace, Repaired]:
    scale, missing = Scale.of(job.samples), np.isnan(job.samples)
    repaired = repair(bridge(scale.apply(job.samples)), job.fs, job.repairs)
    if repaired.changed and (rest := Scale.of(repaired.samples)).spread:  # a huge spike or drift set the first scale
        repaired.samples = rest.apply(repaired.samples)
        scale = Scale(scale.offset + scale.spread * rest.offset, scale.spread * rest.spread)
    noise = None
    if job.noise is not None:
        own = Scale.of(job.noise)
        noise = repair(own.apply(job.noise), job.fs, replace(job.repairs, advise=False)).samples * (
            own.spread / scale.spread
        )
    return Trace(repaired.samples, job.fs, scale, missing if missing.any() else None, noise, job.flat_floor), repaired


def _outcome(row: Array, trace: Trace, repaired: Repaired, estimate: Estimate) -> Outcome:
    if estimate.samples is trace.samples or not estimate.ok:
        removed = row - trace.scale.undo(trace.samples) if repaired.changed else np.zeros_like(row)
    else:
        removed = trace.scale.undo(estimate.samples)
        np.subtract(row, removed, out=removed)
    settings, notes = {**repaired.settings, **estimate.settings}, (*repaired.notes, *estimate.notes)
    return Outcome(removed.astype(row.dtype, copy=False), settings, notes, estimate.ok or repaired.changed)


def _part(job: Job, part: Any) -> Job:
    """The real or imaginary part. A sample is a gap in both where it is in either."""
    noise = job.noise if job.noise is None or not np.iscomplexobj(job.noise) else part(job.noise)
    return replace(
        job,
        samples=np.where(np.isnan(job.samples), np.nan, part(job.samples)),
        noise=noise if noise is None or np.ptp(noise) else None,
    )


def _recombined(job: Job, real: Outcome, imaginary: Outcome) -> Outcome:
    if not np.iscomplexobj(job.samples):
        return real
    notes = tuple(dict.fromkeys(real.notes + imaginary.notes))
    return Outcome(
        real.removed + 1j * imaginary.removed,
        {**real.settings, "imaginary": dict(imaginary.settings)},
        notes,
        real.ok or imaginary.ok,
    )
