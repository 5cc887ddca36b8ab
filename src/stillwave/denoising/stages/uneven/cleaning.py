"""Takes channels to a grid, cleans them there, and brings what was removed back to their rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.recording import Axis
from stillwave.data.results import Removal, joined
from stillwave.data.stamps import seconds_per_unit
from stillwave.denoising.method import DenoiseMethod
from stillwave.denoising.stages.channel import ChannelJob, clean_group
from stillwave.denoising.stages.despiking import Despiked
from stillwave.denoising.stages.uneven.filling import clean_filled, short_gaps
from stillwave.denoising.stages.uneven.placing import Grid, grids_of
from stillwave.dsp.scaling import Scale
from stillwave.noise.floor import SHORTEST

_RIDDLED = 0.05  # the share of short gaps from which filling them with care repays its time
_MOST_FILLED = 64  # channels; more fill one another's gaps
_FEW_COUNTS = 30
_HIGH_JUMPS = 0.98  # a quantile. Lost rows leave jumps in a fast signal, and a spike must be twice as high.
_MOST_APART = 5  # deviations of the noise: rows of one cell that differ by more are left as they are


def clean_at_stamps(jobs: Sequence[ChannelJob], method: DenoiseMethod, axis: Axis | None) -> list[Removal]:
    """Clean channels that have gaps, or an `axis` that is not even."""
    fs, grids = jobs[0].fs, grids_of([job.samples for job in jobs], axis)
    if not axis or (len(grids) == 1 and grids[0].as_given):
        return _clean_on_grids(jobs, method, {grids[0]: fs}) if _is_riddled(jobs) else clean_group(jobs, method)
    unit = seconds_per_unit(axis, fs) if fs and axis.unit == "s" else 0
    rates = [1 / (grid.step * unit) for grid in grids if unit]
    changing = f" The rate changes between {', '.join(f'{rate:.4g}' for rate in rates)} Hz." * (len(rates) > 1)
    note = f"The stamps are not one even run, so each row was cleaned at its own stamp.{changing}"
    removals = _clean_on_grids(jobs, method, {grid: rates[i] if unit else fs for i, grid in enumerate(grids)})
    return [replace(removal, notes=(note, *removal.notes)) for removal in removals]


def _is_riddled(jobs: Sequence[ChannelJob]) -> bool:
    """Whether the channels have many short gaps that may be filled."""
    rows = [job.samples for job in jobs]
    if len(jobs) > _MOST_FILLED or sum(np.count_nonzero(np.isnan(row)) for row in rows) < _RIDDLED * len(rows[0]):
        return False
    short, known = (sum(int(each(row).sum()) for row in rows) for each in (short_gaps, np.isfinite))
    return known >= 4 * SHORTEST * len(rows) and _RIDDLED * known < short < 4 * known and all(map(_fillable, jobs))


def _fillable(job: ChannelJob) -> bool:
    """Small counts are not, as their noise is known by their being whole."""
    if job.samples.dtype.kind == "c" or job.named_noise == "counts":
        return False
    known = job.samples[~np.isnan(job.samples)]
    return not (known.size and known.min() >= 0 and np.median(known) < _FEW_COUNTS and (known % 1 == 0).all())


def _clean_on_grids(
    jobs: Sequence[ChannelJob], method: DenoiseMethod, grids: Mapping[Grid, float | None]
) -> list[Removal]:
    """`grids` share out the rows, and each has its rate."""
    order = np.concatenate([grid.rows for grid in grids])
    calm, spikes = zip(*(_despiked(job, order) for job in jobs), strict=True)
    found = [
        _clean_on_grid([replace(job, samples=job.samples[grid.rows], fs=fs) for job in calm], method, grid)
        for grid, fs in grids.items()
    ]
    back, wholes = np.argsort(order), [joined(parts) for parts in zip(*found, strict=True)]
    return [_sum(first, replace(rest, removed=rest.removed[back])) for first, rest in zip(spikes, wholes, strict=True)]


def _despiked(job: ChannelJob, order: Array) -> tuple[ChannelJob, Despiked]:
    """Spikes are sought among the known rows in this `order`, before they can spread into the gaps beside them.

    Returns the job without them, and as `samples` what their repair takes from each row.
    """
    known, scale = order[~np.isnan(job.samples[order])], Scale.of(job.samples)
    taken = np.zeros_like(job.samples)
    if not _fillable(job) or not scale.spread or len(known) < SHORTEST:
        return job, Despiked(taken)
    x = scale.apply(job.samples[known])
    found = job.despiked(x, lowest=2 * np.quantile(np.abs(np.diff(x)), _HIGH_JUMPS))
    taken[known] = scale.spread * (x - found.samples)
    calm = replace(job, samples=job.samples - taken, repairs=replace(job.repairs, widest_spike=None))
    taken[known[found.lifted]] = 0
    events = {text: np.sort(known[spans - [0, 1]]) + np.arange(2) for text, spans in found.events.items()}
    return calm, replace(found, samples=taken, lifted=known[found.lifted], events=events)


def _sum(spikes: Despiked, rest: Removal) -> Removal:
    removed = (spikes.samples + rest.removed).astype(spikes.samples.dtype)
    if not {"hum", "drift"} & rest.settings.keys():
        removed[spikes.lifted] = 0
    return Removal(
        removed,
        {**spikes.settings, **rest.settings},
        (*spikes.notes, *rest.notes),
        rest.ok or bool(spikes.settings.get("spikes")),
        {**spikes.events, **rest.events},
    )


def _clean_on_grid(jobs: Sequence[ChannelJob], method: DenoiseMethod, grid: Grid) -> list[Removal]:
    """The jobs hold the samples of `grid.rows`, and so do the results. Events are in the user's rows."""
    fs, kind = jobs[0].fs, jobs[0].kind
    if fs and fs < max(0.99 * (kind.least_rate or 0), 4 * (jobs[0].repairs.drift or 0)):
        note = f"The rows at {fs:.4g} Hz are too slow for what was asked, and were left as they are."
        return [Removal(np.zeros_like(job.samples), notes=(note,), ok=False) for job in jobs]
    spread = [replace(job, samples=grid.spread(job.samples)) for job in jobs]
    if _is_riddled(spread) or (grid.offsets is not None and all(map(_fillable, jobs))):
        found = clean_filled(jobs, method, grid)
    else:
        apart = (job.samples - cells.samples[grid.cells] for job, cells in zip(jobs, spread, strict=True))
        found = list(zip(clean_group(spread, method), apart, strict=True))
    return [_in_rows(grid, *each) for each in found]


def _in_rows(grid: Grid, removal: Removal, apart: Array) -> Removal:
    """`apart` is how far each row lies from the value of its cell, which is noise too if any was found."""
    removed = np.nan_to_num(removal.removed[grid.cells])
    if removed.any() and (apart := np.nan_to_num(apart)).any():
        noise = removal.settings.get("noise") or Scale.of(removed).spread
        removed = np.where(np.abs(apart) <= _MOST_APART * noise, removed + apart, 0)
    events = {text: grid.in_rows(spans) for text, spans in removal.events.items()}
    return replace(removal, removed=removed, events=events)
