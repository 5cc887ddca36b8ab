"""Stretches that were lost. Clipped peaks are estimated before a channel is cleaned, and gaps from what that leaves."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.defects import clipped_samples
from stillwave.data.recording import Axis
from stillwave.data.results import Removal
from stillwave.denoising.stages.channel import ChannelJob
from stillwave.denoising.stages.ranges import rests_on_zero
from stillwave.denoising.stages.uneven.placing import Grid, grids_of
from stillwave.dsp.filling import interpolate
from stillwave.dsp.scaling import Scale, bridge, long_runs, runs
from stillwave.noise.floor import SHORTEST

_LONGEST, _LONGEST_SHARE = 4096, 0.25  # of a stretch that is tried: in samples, and of the known ones
_LONGEST_ANYHOW = 256  # a longer one is kept only if its error is small
_MOST_ERROR = 0.25  # of the record's variance
_HELD = 3  # samples at an extreme that show a rail, once the user has said that there is one


def clean_damaged(
    jobs: Sequence[ChannelJob], clean: Callable[[Sequence[ChannelJob]], list[Removal]], axis: Axis | None, trials: int
) -> list[Removal]:
    """What `clean` makes of the channels, with clipping and gaps treated as was asked."""
    asked = jobs[0].repairs
    grids = grids_of([job.samples for job in jobs], axis, trials) if asked.declip or asked.fill else []
    if asked.declip:
        peaks = [_in_parts(partial(_declipped, grids=grids), job.samples) for job in jobs]
        whole = [replace(job, samples=values) for job, (values, _) in zip(jobs, peaks, strict=True)]
        found = [_with_peaks(*each) for each in zip(jobs, clean(whole), peaks, strict=True)]
    else:
        found = list(map(_with_count_of_clipped, jobs, clean(jobs)))
    return [_with_gaps_filled(job, each, grids) for job, each in zip(jobs, found, strict=True)] if asked.fill else found


def _rails(row: Array, expected: bool) -> Array:
    """1 on the upper rail and -1 on the lower. A quantity that rests on zero is not clipped there."""
    low, high = np.fmin.reduce(row), np.fmax.reduce(row)
    sides = (row == high).astype(np.int8) - ((row == low) & (low != 0))
    if not low < high or np.count_nonzero(sides) < _HELD:
        return 0 * sides
    held = [side for side in (-1, 1) if expected and long_runs(sides == side, _HELD).any()]
    return sides * (clipped_samples(row) | np.isin(sides, held))


def _with_count_of_clipped(job: ChannelJob, found: Removal) -> Removal:
    parts = (job.samples.real, job.samples.imag) if np.iscomplexobj(job.samples) else (job.samples,)
    count = sum(np.count_nonzero(_rails(part, expected=False)) for part in parts)
    return replace(found, settings={**found.settings, "clipped": int(count)}) if count else found


def _declipped(row: Array, grids: Sequence[Grid]) -> tuple[Array, Array]:
    sides = _rails(row, expected=True)
    values, errors = _estimated(row, sides, grids, 0.0) if sides.any() else (row, np.zeros_like(row))
    return np.where(sides, values, row), errors * (sides != 0)


def _with_peaks(job: ChannelJob, found: Removal, peaks: tuple[Array, Array]) -> Removal:
    values, errors = peaks
    if not len(spans := runs(errors > 0)):
        return replace(found, notes=(*found.notes, "No clipped peak was found that could be estimated."))
    removed, more = found.removed + (job.samples - values), {"declipped": len(spans)}
    found = replace(found, removed=removed, repair_error=errors, events={**found.events, "declipped": spans}, ok=True)
    left = _with_count_of_clipped(replace(job, samples=values), found)
    return replace(left, settings={**left.settings, **more})


def _with_gaps_filled(job: ChannelJob, found: Removal, grids: Sequence[Grid]) -> Removal:
    row, missing = job.samples, np.isnan(job.samples)
    if not missing.any():
        return found
    cleaned = row - found.removed
    for start, stop in found.events.get("spike", ()):  # one that was kept would ring into the gaps
        cleaned[int(start) : int(stop)] = np.nan
    error = found.settings.get("noise", 0) / 2  # about what cleaning leaves
    fill = partial(_estimated, sides=np.zeros(len(row)), grids=grids, error=error)
    values, errors = _in_parts(fill, cleaned)
    if rests_on_zero(row) and np.nanmin(cleaned) >= 0:
        values = np.maximum(values, 0)
    filled, left = runs(missing & ~np.isnan(values)), len(runs(missing & np.isnan(values)))
    too_long = f"{left:,} gap{'s were' if left > 1 else ' was'} too long to estimate, and stayed."
    return replace(
        found,
        settings={**found.settings, "filled": len(filled)},
        notes=(*found.notes, *[too_long] * bool(left)),
        ok=found.ok or bool(len(filled)),
        events={**found.events, "filled": filled} if len(filled) else found.events,
        filled=np.where(missing, values, np.nan),
        repair_error=np.where(missing, errors, 0 if found.repair_error is None else found.repair_error),
    )


def _in_parts(estimate: Callable[[Array], tuple[Array, Array]], row: Array) -> tuple[Array, Array]:
    if not np.iscomplexobj(row):
        return estimate(row)
    real, imaginary = (estimate(np.where(np.isnan(row), np.nan, part)) for part in (row.real, row.imag))
    return real[0] + 1j * imaginary[0], np.hypot(real[1], imaginary[1])


def _estimated(row: Array, sides: Array, grids: Sequence[Grid], error: float) -> tuple[Array, Array]:
    """`row` with estimates in its gaps and on its rails, and their errors. A stretch that is too long has neither."""
    values, errors, lost = row.copy(), np.zeros_like(row), np.isnan(row) | (sides != 0)
    for grid in (each for each in grids if lost[each.rows].any()):
        cells, beyond = grid.spread(row[grid.rows]), np.sign(np.nan_to_num(grid.spread(1.0 * sides[grid.rows])))
        found, doubt = (each[grid.cells] for each in _estimated_evenly(cells, beyond, error))
        chosen = lost[grid.rows] & ~np.isnan(found)
        values[grid.rows[chosen]], errors[grid.rows[chosen]] = found[chosen], doubt[chosen]
    return values, errors


def _estimated_evenly(cells: Array, sides: Array, error: float) -> tuple[Array, Array]:
    unknown, scale = np.isnan(cells) | (sides != 0), Scale.of(cells)
    values, errors, known = np.full(len(cells), np.nan), np.zeros(len(cells)), np.count_nonzero(~unknown)
    tried = ~long_runs(unknown, int(min(_LONGEST, _LONGEST_SHARE * known)) + 1)
    if known < SHORTEST or not unknown[tried].any():
        return values, errors
    found, errors[tried] = interpolate(
        bridge(scale.apply(cells))[tried], unknown[tried], sides[tried], error / (scale.spread or 1)
    )
    values[tried] = scale.undo(found)
    for start, stop in runs(long_runs(unknown, _LONGEST_ANYHOW + 1)):
        if np.mean(errors[start:stop] ** 2) > _MOST_ERROR:
            values[start:stop] = np.nan
    return values, errors * scale.spread
