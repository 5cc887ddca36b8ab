"""Takes channels to a grid, cleans them there, and brings what was removed back to their rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.recording import Axis
from stillwave.data.results import Removal, joined
from stillwave.data.stamps import seconds_per_unit
from stillwave.denoising.method import DenoiseMethod
from stillwave.denoising.stages.channel import ChannelJob, clean_group
from stillwave.denoising.stages.uneven.filling import clean_filled
from stillwave.denoising.stages.uneven.placing import Grid, grids_of
from stillwave.dsp.scaling import Scale, long_runs
from stillwave.noise.floor import SHORTEST

_LONGEST_FILL = 40
_RIDDLED = 0.05  # the share of short gaps from which filling them with care repays its time
_MOST_FILLED = 64  # channels; more fill one another's gaps
_MOST_APART = 5  # deviations of the noise: rows of one cell that differ by more are left as they are


def clean_at_stamps(jobs: Sequence[ChannelJob], method: DenoiseMethod, axis: Axis | None) -> list[Removal]:
    """Clean channels that have gaps, or an `axis` that is not even."""
    fs, grids = jobs[0].fs, grids_of([job.samples for job in jobs], axis)
    unit, notes = 0.0, []
    if axis and not (len(grids) == 1 and grids[0].as_given):
        unit = seconds_per_unit(axis, fs) if fs else 0
        notes.append("The stamps are not one even run, so each row was cleaned at its own stamp.")
    elif not _is_riddled(jobs):
        return clean_group(jobs, method)
    rates = [1 / (grid.step * unit) if unit else fs for grid in grids]
    if unit and len(rates) > 1:
        notes.append(f"The rate changes between {', '.join(f'{rate:.4g}' for rate in rates)} Hz.")
    found = [
        _clean_on_grid([replace(job, samples=job.samples[grid.rows], fs=rate) for job in jobs], method, grid)
        for grid, rate in zip(grids, rates, strict=True)
    ]
    back, wholes = np.argsort(np.concatenate([grid.rows for grid in grids])), map(joined, zip(*found, strict=True))
    return [replace(each, removed=each.removed[back], notes=(*notes, *each.notes)) for each in wholes]


def _short_gaps(job: ChannelJob) -> Array:
    missing = np.isnan(job.samples)
    return missing & ~long_runs(missing, _LONGEST_FILL + 1)


def _is_riddled(jobs: Sequence[ChannelJob]) -> bool:
    """Whether the channels have many short gaps that may be filled."""
    short = sum(int(_short_gaps(job).sum()) for job in jobs)
    known = sum(int(np.isfinite(job.samples).sum()) for job in jobs)
    return len(jobs) <= _MOST_FILLED and known >= 4 * SHORTEST * len(jobs) and _RIDDLED * known < short < 4 * known


def _fillable(job: ChannelJob) -> bool:
    """Counts and states, whose values mostly repeat, have no noise like that which a gap is filled with."""
    known = job.samples[~np.isnan(job.samples)]
    repeats = 0 < np.count_nonzero(np.diff(known)) < len(known) / 2
    return np.isrealobj(known) and job.named_noise != "counts" and not repeats


def _clean_on_grid(jobs: Sequence[ChannelJob], method: DenoiseMethod, grid: Grid) -> list[Removal]:
    """The jobs hold the samples of `grid.rows`, and so do the results. Events are in the user's rows."""
    fs, kind = jobs[0].fs, jobs[0].kind
    if fs and fs < max(0.99 * (kind.least_rate or 0), 4 * (jobs[0].repairs.drift or 0)):
        note = f"The rows at {fs:.4g} Hz are too slow for what was asked, and were left as they are."
        return [Removal(np.zeros_like(job.samples), notes=(note,), ok=False) for job in jobs]
    spread = [replace(job, samples=grid.spread(job.samples)) for job in jobs]
    if (grid.offsets is not None or _is_riddled(spread)) and all(map(_fillable, jobs)):
        found, apart = clean_filled(jobs, method, grid, np.array(list(map(_short_gaps, spread))))
    else:
        found = clean_group(spread, method)
        apart = np.array([job.samples - each.samples[grid.cells] for job, each in zip(jobs, spread, strict=True)])
    return [_in_rows(grid, *each) for each in zip(found, apart.astype(jobs[0].samples.dtype), strict=True)]


def _in_rows(grid: Grid, removal: Removal, apart: Array) -> Removal:
    """`apart` is how far each row lies from the value of its cell, which is noise too if any was found."""
    removed, apart = np.nan_to_num(removal.removed[grid.cells]).astype(apart.dtype), np.nan_to_num(apart)
    noise = removal.settings.get("noise") or Scale.of(removed).spread
    removed = np.where(np.abs(apart) <= _MOST_APART * noise + np.abs(removed), removed + apart * removed.any(), 0)
    events = {text: grid.in_rows(spans) for text, spans in removal.events.items()}
    return replace(removal, removed=removed, events=events)
