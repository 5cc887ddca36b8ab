"""Takes channels to a grid, cleans them there, and brings what was removed back to their rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.results import Removal
from stillwave.core.scaling import Scale, bridge
from stillwave.denoising.channel import ChannelJob, clean_group
from stillwave.denoising.method import DenoiseMethod
from stillwave.denoising.repairs import Repaired, repair
from stillwave.denoising.uneven.filling import clean_filled, short_gaps
from stillwave.denoising.uneven.placing import REACH, Grid, roughness
from stillwave.denoising.whitened import WhiteNoiseMethod
from stillwave.noise.floor import SHORTEST

_RIDDLED = 0.05  # the share of short gaps from which filling them with care repays its time
_MOST_FILLED = 64  # channels; more fill one another's gaps
_FEW_COUNTS = 30
_WINDOW = 65  # rows over which what was removed is held against the noise
_SLACK = 2.0  # in power: how far a window's estimate of the noise may fall short by chance


def is_riddled(jobs: Sequence[ChannelJob], rows: Sequence[Array]) -> bool:
    """Whether these `rows` of the jobs have many short gaps that may be filled."""
    if len(jobs) > _MOST_FILLED or sum(np.count_nonzero(np.isnan(row)) for row in rows) < _RIDDLED * len(rows[0]):
        return False
    short, known = (sum(np.count_nonzero(each(row)) for row in rows) for each in (short_gaps, np.isfinite))
    return known >= 4 * SHORTEST * len(rows) and _RIDDLED * known < short < 4 * known and all(map(_fillable, jobs))


def _fillable(job: ChannelJob) -> bool:
    """Small counts are not, as their noise is known by their being whole."""
    if job.samples.dtype.kind == "c" or job.named_noise == "counts":
        return False
    known = job.samples[~np.isnan(job.samples)]
    return not (known.size and known.min() >= 0 and np.median(known) < _FEW_COUNTS and (known % 1 == 0).all())


def clean_on_grid(jobs: Sequence[ChannelJob], method: DenoiseMethod, grid: Grid) -> list[Removal]:
    """The jobs hold the samples of `grid.rows`, and so do the results. Events are in the user's rows."""
    fs, kind = jobs[0].fs, jobs[0].kind
    if fs and fs < max(0.99 * (kind.least_rate or 0), 4 * (jobs[0].repairs.drift or 0)):
        note = f"The rows at {fs:.4g} Hz are too slow for what was asked, and were left as they are."
        return [Removal(np.zeros_like(job.samples), notes=(note,), ok=False) for job in jobs]
    spread = [grid.spread(job.samples) for job in jobs]
    if not (is_riddled(jobs, spread) or (grid.offsets is not None and all(map(_fillable, jobs)))):
        found = clean_group([replace(job, samples=row) for job, row in zip(jobs, spread, strict=True)], method)
        return [
            _in_rows(job, method, grid, removal, job.samples - row[grid.cells])
            for job, removal, row in zip(jobs, found, spread, strict=True)
        ]
    spikes = [_spikes(job) for job in jobs]  # first, or they would spread into the gaps beside them
    jobs = [
        replace(job, samples=job.samples - each.samples, repairs=replace(job.repairs, spikes=False))
        for job, each in zip(jobs, spikes, strict=True)
    ]
    return [
        _with_spikes(_in_rows(job, method, grid, *found), repaired, grid)
        for job, found, repaired in zip(jobs, clean_filled(jobs, method, grid), spikes, strict=True)
    ]


def _spikes(job: ChannelJob) -> Repaired:
    """With the spikes alone as its samples, and its events in the job's rows."""
    known, scale = np.flatnonzero(~np.isnan(job.samples)), Scale.of(job.samples)
    found = np.zeros(len(job.samples))
    if not scale.spread or len(known) < SHORTEST:
        return Repaired(found)
    x = scale.apply(job.samples[known])
    repaired = repair(x, None, replace(job.repairs, drift=None, advise=False))
    found[known] = scale.spread * (x - repaired.samples)
    events = {text: known[spans - [0, 1]] for text, spans in repaired.events.items()}
    return replace(repaired, samples=found, events=events)


def _with_spikes(removal: Removal, spikes: Repaired, grid: Grid) -> Removal:
    return Removal(
        removal.removed + spikes.samples,
        {**spikes.settings, **removal.settings},
        (*spikes.notes, *removal.notes),
        removal.ok or spikes.changed,
        {**{text: grid.rows[ends] + [0, 1] for text, ends in spikes.events.items()}, **removal.events},
    )


def _in_rows(job: ChannelJob, method: DenoiseMethod, grid: Grid, removal: Removal, apart: Array) -> Removal:
    """`apart` is how far each row lies from the value of its cell, which is noise too if any was found."""
    removed = removal.removed[grid.cells]
    removed = np.nan_to_num(removed + apart) if np.nan_to_num(removed).any() else np.zeros_like(removed)
    white_alone = isinstance(method, WhiteNoiseMethod) and not job.named_noise and job.noise is None
    if white_alone and not (removal.events or {"hum", "drift"} & removal.settings.keys()):
        known = ~np.isnan(job.samples)
        removed[known] *= _share_that_is_noise(removed[known], job.samples[known], grid.positions[known])
    events = {text: grid.in_rows(spans) for text, spans in removal.events.items()}
    return replace(removal, removed=removed, events=events)


def _share_that_is_noise(removed: Array, values: Array, positions: Array) -> Array | float:
    """The rows' roughness at their true times bounds their noise. What was removed beyond that is the grid's error."""
    from scipy.ndimage import uniform_filter1d

    if len(values) < SHORTEST or not (scale := Scale.of(values)).spread:
        return 1.0
    rough = np.pad(np.abs(roughness(scale.apply(values), positions)) ** 2, REACH, "reflect")
    noise, taken = (uniform_filter1d(power, _WINDOW) for power in (rough, np.abs(removed / scale.spread) ** 2))
    return np.clip(_SLACK * noise / np.maximum(taken, 1e-300), 0, 1)
