"""Takes a channel from the user's units to a method and back: scale, gaps, complex parts and repairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.results import Removal
from stillwave.denoising.bursts import clean_bursts
from stillwave.denoising.counts import clean_counts, counting_laws
from stillwave.denoising.kind import DenoiseKind
from stillwave.denoising.method import DenoiseMethod, Estimate, Trace
from stillwave.denoising.repairs import Repaired, Repairs, repair
from stillwave.denoising.whitened import WhiteNoiseMethod
from stillwave.dsp.scaling import Scale, bridge
from stillwave.noise.counts import Counts
from stillwave.noise.floor import SHORTEST

_SCOUTS = 8
_LEAST_RANGE = 1e-305  # the deviation of a smaller one may be no float


@dataclass(frozen=True, eq=False)
class ChannelJob:
    """One channel in the user's units, and what is asked for it."""

    samples: Array
    fs: float | None
    noise: Array | None
    repairs: Repairs
    named_noise: str | None
    together: bool
    kind: DenoiseKind


def clean_group(jobs: Sequence[ChannelJob], method: DenoiseMethod) -> list[Removal]:
    """Clean channels of one length and rate, all real or all complex."""
    if np.iscomplexobj(jobs[0].samples):
        real, imaginary = (clean_group([_part(job, part) for job in jobs], method) for part in (np.real, np.imag))
        return list(map(_recombined, real, imaginary))
    removals = {i: nothing for i, job in enumerate(jobs) if (nothing := _nothing_to_do(job.samples))}
    left = [i for i in range(len(jobs)) if i not in removals]
    laws = dict(zip(left, _counting_laws([jobs[i] for i in left], method), strict=True))
    prepared = _all_prepared({i: jobs[i] for i in left}, laws)
    estimates = _estimates({i: trace for i, (trace, _) in prepared.items()}, laws, method)
    for i in left:  # each trace and estimate is let go as soon as it has served
        removals[i] = _removal(jobs[i].samples, *prepared.pop(i), estimates.pop(i), method)
    return [removals[i] for i in range(len(jobs))]


def _counting_laws(jobs: Sequence[ChannelJob], method: DenoiseMethod) -> list[Counts | None]:
    said = bool(jobs) and jobs[0].named_noise == "counts"
    open_question = all(job.kind.counts and job.named_noise is None and job.noise is None for job in jobs)
    if said or (open_question and isinstance(method, WhiteNoiseMethod)):
        return counting_laws([job.samples for job in jobs], said)
    return [None] * len(jobs)


def _all_prepared(jobs: dict[int, ChannelJob], laws: dict[int, Counts | None]) -> dict[int, tuple[Trace, Repaired]]:
    """Hum and drift that would only be pointed out are sought in all of many channels only if a few show some."""
    prepared = {i: _prepared(jobs[i], laws[i]) for i in list(jobs)[:: len(jobs) // _SCOUTS + 1]}
    advise = any(repaired.advised for _, repaired in prepared.values())
    for i, job in jobs.items():
        if i not in prepared:
            prepared[i] = _prepared(
                job if advise else replace(job, repairs=replace(job.repairs, advise=False)), laws[i]
            )
    return {i: prepared[i] for i in jobs}


def _estimates(traces: dict[int, Trace], laws: dict[int, Counts | None], method: DenoiseMethod) -> dict[int, Estimate]:
    counted = {i: law for i, law in laws.items() if law}
    others, found = {i: trace for i, trace in traces.items() if i not in counted}, dict[int, Estimate]()
    if counted:
        found.update(zip(counted, clean_counts([traces[i] for i in counted], [*counted.values()], method), strict=True))
    if given := list(others.values()):
        in_bursts = given[0].named_noise == "bursts"
        found.update(zip(others, clean_bursts(given, method) if in_bursts else method.run(given), strict=True))
    return found


def _nothing_to_do(row: Array) -> Removal | None:
    if (known := len(row) - np.count_nonzero(np.isnan(row))) < SHORTEST:
        return Removal(
            np.zeros_like(row), {}, (f"Only {known} samples are known, so they were left as they are.",), False
        )
    if float(np.nanmax(row)) - float(np.nanmin(row)) < _LEAST_RANGE:
        return Removal(
            np.zeros_like(row), {"noise": 0.0}, ("The signal is constant: there is no noise to find.",), True
        )
    return None


def _prepared(job: ChannelJob, law: Counts | None) -> tuple[Trace, Repaired]:
    scale, missing = Scale.of(job.samples), np.isnan(job.samples)
    scaled_law = law and Counts(law.gain / scale.spread, (law.dark - scale.offset.real) / scale.spread)
    repaired = repair(
        bridge(scale.apply(job.samples)), job.fs, job.repairs, scaled_law, -scale.offset.real / scale.spread
    )
    # Counts are cleaned as they were counted, and lose their hum and drift afterwards.
    if law and repaired.changed:
        repaired.samples = repaired.samples + repaired.waves
    repaired.waves = repaired.waves * scale.spread if law else 0.0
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
    if np.ndim(repaired.waves):
        removed += repaired.waves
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
