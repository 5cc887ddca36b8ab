"""Takes a channel from the user's units to a method and back: scale, gaps, complex parts and repairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.results import Removal
from stillwave.core.scaling import Scale, bridge
from stillwave.denoising.kinds import Kind
from stillwave.denoising.method import DenoiseMethod, Estimate, Trace
from stillwave.denoising.repairs import Repaired, Repairs, repair
from stillwave.noise.floor import SHORTEST


@dataclass(frozen=True, eq=False)
class ChannelJob:
    """One channel in the user's units, and what is asked for it."""

    samples: Array
    fs: float | None
    noise: Array | None
    repairs: Repairs
    named_noise: str | None
    together: bool
    kind: Kind


def clean_group(jobs: Sequence[ChannelJob], method: DenoiseMethod) -> list[Removal]:
    """Clean channels of one length and rate, all real or all complex."""
    if np.iscomplexobj(jobs[0].samples):
        real, imaginary = (clean_group([_part(job, part) for job in jobs], method) for part in (np.real, np.imag))
        return list(map(_recombined, real, imaginary))
    removals = {i: nothing for i, job in enumerate(jobs) if (nothing := _nothing_to_do(job.samples))}
    prepared = {i: _prepared(job) for i, job in enumerate(jobs) if i not in removals}
    estimates = method.run([trace for trace, _ in prepared.values()]) if prepared else []
    for i in reversed(list(prepared)):  # each trace and estimate is let go as soon as it has served
        removals[i] = _removal(jobs[i].samples, *prepared.pop(i), estimates.pop(), method)
    return [removals[i] for i in range(len(jobs))]


def _nothing_to_do(row: Array) -> Removal | None:
    if (known := len(row) - np.count_nonzero(np.isnan(row))) < SHORTEST:
        return Removal(
            np.zeros_like(row), {}, (f"Only {known} samples are known, so they were left as they are.",), False
        )
    if np.nanmin(row) == np.nanmax(row):
        return Removal(
            np.zeros_like(row), {"noise": 0.0}, ("The signal is constant: there is no noise to find.",), True
        )
    return None


def _prepared(job: ChannelJob) -> tuple[Trace, Repaired]:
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
    trace = Trace(
        repaired.samples,
        job.fs,
        scale,
        missing=missing if missing.any() else None,
        noise=noise,
        named_noise=job.named_noise,
        drift=job.repairs.drift,
        together=job.together,
        spikes=job.repairs.spikes_by_method,
        kind=job.kind,
    )
    return trace, repaired


def _removal(row: Array, trace: Trace, repaired: Repaired, estimate: Estimate, method: DenoiseMethod) -> Removal:
    if method.needs_its_signal and not estimate.ok:
        return Removal(np.zeros_like(row), estimate.settings, estimate.notes, False, estimate.events)
    if estimate.samples is trace.samples or not estimate.ok:
        removed = row - trace.scale.undo(trace.samples) if repaired.changed else np.zeros_like(row)
    else:
        removed = trace.scale.undo(estimate.samples)
        np.subtract(row, removed, out=removed)
    settings, notes = {**repaired.settings, **estimate.settings}, (*repaired.notes, *estimate.notes)
    return Removal(
        removed.astype(row.dtype, copy=False),
        settings,
        notes,
        estimate.ok or repaired.changed,
        {**repaired.events, **estimate.events},
    )


def _part(job: ChannelJob, part: Any) -> ChannelJob:
    """The real or imaginary part. A sample is a gap in both where it is in either."""
    noise = job.noise if job.noise is None or not np.iscomplexobj(job.noise) else part(job.noise)
    return replace(
        job,
        samples=np.where(np.isnan(job.samples), np.nan, part(job.samples)),
        noise=noise if noise is None or np.ptp(noise) else None,
    )


def _recombined(real: Removal, imaginary: Removal) -> Removal:
    notes = tuple(dict.fromkeys(real.notes + imaginary.notes))
    return Removal(
        real.removed + 1j * imaginary.removed,
        {**real.settings, "imaginary": dict(imaginary.settings)},
        notes,
        real.ok or imaginary.ok,
        {
            text: np.vstack([part.events[text] for part in (real, imaginary) if text in part.events])
            for text in {**real.events, **imaginary.events}
        },
    )
