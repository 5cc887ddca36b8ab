"""Spikes among rows that are not evenly spaced."""

from dataclasses import replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.results import Removal
from stillwave.denoising.channel import ChannelJob
from stillwave.denoising.repairs import repair
from stillwave.dsp.scaling import Scale
from stillwave.noise.floor import SHORTEST

_STEEPEST = 0.999  # the quantile of the record's own slopes


def repaired_spikes(job: ChannelJob, order: Array, positions: Array) -> Removal | None:
    """Those of a real channel, found among its known rows in this `order`, which lie at these `positions`."""
    present, scale = ~np.isnan(job.samples[order]), Scale.of(job.samples)
    if job.samples.dtype.kind == "c" or not scale.spread or np.count_nonzero(present) < SHORTEST:
        return None
    known, found = order[present], np.zeros_like(job.samples)
    x = scale.apply(job.samples[known])
    repaired = repair(x, None, replace(job.repairs, drift=None, advise=False))
    spans = repaired.events.get("spike", np.zeros((0, 2), int))
    if len(spans) and not job.repairs.insist:
        own = _only_seem_abrupt(x, repaired.samples, spans, positions[present])
        for start, stop in spans[own]:
            repaired.samples[start:stop] = x[start:stop]
        spans = spans[~own]
        if not len(spans):
            return Removal(found, {"spikes": 0}, ok=False)
        repaired.settings["spikes"] = len(spans)
    found[known] = scale.spread * (x - repaired.samples)
    events = {"spike": known[spans - [0, 1]] + [0, 1]} if len(spans) else {}
    return Removal(found, repaired.settings, tuple(repaired.notes), repaired.changed, events)


def _only_seem_abrupt(x: Array, mended: Array, spans: Array, positions: Array) -> Array:
    """Whether each spike rises no faster in time than the record does elsewhere: a peak whose flanks were lost."""
    waits = np.maximum(np.abs(np.diff(positions)), 1)
    slopes = np.pad(np.abs(np.diff(x)) / waits, 1)
    return slopes[spans].max(axis=1) < np.quantile(np.abs(np.diff(mended)) / waits, _STEEPEST)
