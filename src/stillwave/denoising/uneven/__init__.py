"""Cleans rows whose samples are not one even run: trials end to end, lost rows and uneven stamps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.core.recording import Axis
from stillwave.core.results import Removal, joined
from stillwave.core.scaling import Scale, bridge
from stillwave.core.stamps import is_even, seconds_per_unit
from stillwave.denoising.channel import ChannelJob, clean_group
from stillwave.denoising.method import DenoiseMethod
from stillwave.denoising.uneven.cleaning import clean_on_grid, is_riddled
from stillwave.denoising.uneven.placing import Grid, place
from stillwave.noise.floor import SHORTEST

_MOST_PROBES = 4


def clean_in_time(jobs: Sequence[ChannelJob], method: DenoiseMethod, axis: Axis | None, trials: int) -> list[Removal]:
    """Clean channels that share a rate, a length and an `axis`, and hold so many `trials` each."""
    count, fs = len(jobs[0].samples), jobs[0].fs
    if axis and not np.ptp(axis.values) and not fs:
        raise InputError(
            f"the stamps in {axis.name!r} are all equal, so they place no sample; give the true ones, or the rate in ",
            Option("fs"),
        )
    if trials > 1:
        return _trial_by_trial(jobs, method, trials)
    grids = []
    if axis and count >= 2 * SHORTEST and np.isfinite(axis.values).all() and np.ptp(axis.values):
        grids = [] if is_even(axis.values) else place(axis.values, _probes(jobs))
    if not axis or not grids or (len(grids) == 1 and grids[0].as_given):
        if is_riddled(jobs, [job.samples for job in jobs]):
            return clean_on_grid(jobs, method, Grid(np.arange(count), np.arange(count), 1))
        return clean_group(jobs, method)
    unit = fs and axis.unit == "s" and seconds_per_unit(axis, fs)
    rates = [1 / (grid.step * unit) if unit else fs for grid in grids]
    found = [
        clean_on_grid([replace(job, samples=job.samples[grid.rows], fs=rate) for job in jobs], method, grid)
        for grid, rate in zip(grids, rates, strict=True)
    ]
    order = np.argsort(np.concatenate([grid.rows for grid in grids]))
    removals = [joined(parts) for parts in zip(*found, strict=True)]
    note = _note(grids, rates if unit else [])
    return [replace(each, removed=each.removed[order], notes=(note, *each.notes)) for each in removals]


def _probes(jobs: Sequence[ChannelJob]) -> list[Array]:
    rows = [job.samples.real for job in jobs[:: len(jobs) // _MOST_PROBES + 1]]
    return [bridge(scale.apply(row)) for row in rows if (scale := Scale.of(row)).spread]


def _note(grids: Sequence[Grid], rates: Sequence[float | None]) -> str:
    facts = {
        "are not in order": any((np.diff(grid.rows) < 0).any() for grid in grids),
        f"change between {', '.join(f'{rate:.4g}' for rate in rates)} Hz" if rates else "change step": len(grids) > 1,
        "are uneven": any(grid.offsets is not None for grid in grids),
        "repeat": any(grid.offsets is None and not np.diff(grid.cells).all() for grid in grids),
        "skip rows": len(grids) == 1 and grids[0].offsets is None and np.diff(grids[0].cells).max() > 1,
    }
    return f"The stamps {' and '.join(fact for fact in facts if facts[fact])}, so each row was cleaned at its own."


def _trial_by_trial(jobs: Sequence[ChannelJob], method: DenoiseMethod, trials: int) -> list[Removal]:
    """Each trial is a row, so nothing is smoothed across the joins."""
    length = len(jobs[0].samples) // trials
    found = clean_group([replace(job, samples=row) for job in jobs for row in job.samples.reshape(trials, -1)], method)
    moved = [
        replace(removal, events={text: spans + i % trials * length for text, spans in removal.events.items()})
        for i, removal in enumerate(found)
    ]
    return [joined(moved[first : first + trials]) for first in range(0, len(moved), trials)]
