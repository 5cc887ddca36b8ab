"""Takes a channel from the user's units to a method and back: scale, gaps, complex parts and repairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.defects import flat_stretches
from stillwave.data.results import Removal
from stillwave.denoising.kind import DenoiseKind
from stillwave.denoising.method import DenoiseMethod, Estimate, Trace
from stillwave.denoising.stages.bursts import clean_bursts
from stillwave.denoising.stages.counts import clean_counts, counting_laws
from stillwave.denoising.stages.despiking import Despiked, despike, shared_flanks
from stillwave.denoising.stages.repairs import Repaired, Repairs, repair
from stillwave.denoising.whitened import WhiteNoiseMethod
from stillwave.dsp.median import running_median
from stillwave.dsp.scaling import Scale, bridge
from stillwave.noise.counts import Counts
from stillwave.noise.flicker import flicker_sample
from stillwave.noise.floor import SHORTEST
from stillwave.noise.inspection import count_bursts
from stillwave.noise.spikes import NARROW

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
    filled: bool = False

    def despiked(self, x: Array, law: Counts | None = None) -> Despiked:
        """`x`, which is finite and real, with the spikes treated as was asked."""
        widest = self.repairs.widest_spike
        return Despiked(x) if widest is None else despike(x, widest, self.repairs.cosmic_rays, law)


@dataclass(frozen=True, eq=False)
class _Prepared:
    """A channel as its method gets it, and what was done to it on the way."""

    trace: Trace
    spikes: Despiked
    lifted_by: Array
    """What each of the lifted samples lost, in the user's units."""
    repaired: Repaired
    law: Counts | None


def clean_group(jobs: Sequence[ChannelJob], method: DenoiseMethod) -> list[Removal]:
    """Clean channels of one length and rate, all real or all complex."""
    if np.iscomplexobj(jobs[0].samples):
        real, imaginary = (clean_group([_part(job, part) for job in jobs], method) for part in (np.real, np.imag))
        return list(map(_recombined, real, imaginary))
    removals = {i: nothing for i, job in enumerate(jobs) if (nothing := _nothing_to_do(job.samples))}
    left = [i for i in range(len(jobs)) if i not in removals]
    laws = _counting_laws([jobs[i] for i in left], method)
    prepared = {i: _prepared(jobs[i], law) for i, law in zip(left, laws, strict=True)}
    estimates = _estimates(prepared, jobs[0].named_noise, method)
    for i in left:  # each trace and estimate is let go as soon as it has served
        removals[i] = _removal(jobs[i], prepared.pop(i), estimates.pop(i), method)
    return [removals[i] for i in range(len(jobs))]


def _counting_laws(jobs: Sequence[ChannelJob], method: DenoiseMethod) -> list[Counts | None]:
    said = bool(jobs) and jobs[0].named_noise == "counts"
    open_question = all(job.kind.counts and job.named_noise in (None, "all") and job.noise is None for job in jobs)
    if said or (open_question and isinstance(method, WhiteNoiseMethod)):
        return counting_laws([job.samples for job in jobs], said)
    return [None] * len(jobs)


def _estimates(channels: dict[int, _Prepared], named: str | None, method: DenoiseMethod) -> dict[int, Estimate]:
    laws = {i: each.law for i, each in channels.items() if each.law}
    steady = {i: each.trace for i, each in channels.items() if not each.law}
    in_bursts = {
        i: steady.pop(i) for i in [*steady] if named == "bursts" or (named == "all" and count_bursts(steady[i].samples))
    }
    found = dict[int, Estimate]()
    if laws:
        found.update(zip(laws, clean_counts([channels[i].trace for i in laws], [*laws.values()], method), strict=True))
    if in_bursts:
        found.update(zip(in_bursts, clean_bursts([*in_bursts.values()], method), strict=True))
    if steady:
        found.update(zip(steady, method.run([*steady.values()]), strict=True))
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


def _prepared(job: ChannelJob, law: Counts | None) -> _Prepared:
    scale, missing = Scale.of(job.samples), np.isnan(job.samples)
    x = scale.apply(job.samples)
    if has_gaps := missing.any():  # a line from a spike at the edge of a gap would hide that spike
        calm = x.copy()
        calm[~missing] = running_median(x[~missing], 2 * NARROW + 1)
        x[missing] = bridge(calm)[missing]
    spikes = job.despiked(x, law and Counts(law.gain / scale.spread, (law.dark - scale.offset.real) / scale.spread))
    lifted_by = scale.spread * (x[spikes.lifted] - spikes.samples[spikes.lifted])
    if has_gaps:
        spikes = replace(spikes, samples=bridge(np.where(missing, np.nan, spikes.samples)))
    repaired = repair(spikes.samples, job.fs, job.repairs)
    # Counts are cleaned as they were counted, and lose their hum and drift afterwards.
    samples, repaired.waves = (spikes.samples, repaired.waves * scale.spread) if law else (repaired.samples, 0.0)
    if samples is not x and (rest := Scale.of(samples)).spread:  # a huge spike or drift set the first scale
        samples = rest.apply(samples)
        scale = Scale(scale.offset + scale.spread * rest.offset, scale.spread * rest.spread)
    noise = None
    if job.noise is not None:
        own = Scale.of(job.noise)
        noise = repair(job.despiked(own.apply(job.noise)).samples, job.fs, replace(job.repairs, advise=False)).samples
        noise = noise * (own.spread / scale.spread)
    trace = Trace(
        samples,
        job.fs,
        scale,
        missing=missing if has_gaps else None,
        noise=noise,
        named_noise="coloured" if job.named_noise == "all" else job.named_noise,
        drift=job.repairs.drift,
        together=job.together,
        spikes=job.repairs.spikes_by_method,
        kind=job.kind,
        filled=job.filled,
        has_events=bool(len(spikes.lifted)),
    )
    # Of a long record, one copy is enough to hold.
    return _Prepared(trace, replace(spikes, samples=samples), lifted_by, replace(repaired, samples=samples), law)


def _removal(job: ChannelJob, given: _Prepared, estimate: Estimate, method: DenoiseMethod) -> Removal:
    row, trace, spikes, repaired = job.samples, given.trace, given.spikes, given.repaired
    if method.needs_its_signal and not estimate.ok:
        return Removal(np.zeros_like(row), estimate.settings, estimate.notes, False, estimate.events)
    changed = repaired.changed or bool(spikes.settings.get("spikes"))
    if estimate.samples is trace.samples or not estimate.ok:
        removed = row - trace.scale.undo(trace.samples) if changed else np.zeros_like(row)
    else:
        removed = trace.scale.undo(estimate.samples)
        np.subtract(row, removed, out=removed)
    if np.ndim(repaired.waves):
        removed += repaired.waves
    # What was lifted off is put back. It rides on the hum and drift, and loses nothing else.
    removed[spikes.lifted] = removed[spikes.lifted] - given.lifted_by if repaired.changed else 0
    if len(spikes.lifted) and not repaired.changed:
        np.subtract.at(removed, *shared_flanks(removed, spikes.lifted, given.lifted_by))
        removed[spikes.lifted] = 0
    # A flat stretch holds no noise. Few counts, and a coarse converter, rest on one value and are live all the same.
    flat = flat_stretches(row)
    if flat.any() and not (job.repairs.drift or given.law) and flicker_sample(row) is None:
        removed[flat] = 0
    return Removal(
        removed.astype(row.dtype, copy=False),
        {**spikes.settings, **repaired.settings, **estimate.settings},
        (*spikes.notes, *repaired.notes, *estimate.notes),
        estimate.ok or changed,
        {**spikes.events, **estimate.events},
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
