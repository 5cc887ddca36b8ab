"""Cleans rows whose samples are not one even run: trials end to end, lost rows and uneven stamps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stillwave.data.recording import Axis
from stillwave.data.results import Removal, joined
from stillwave.data.stamps import is_even
from stillwave.denoising.method import DenoiseMethod
from stillwave.denoising.stages.channel import ChannelJob, clean_group
from stillwave.denoising.stages.ranges import rests_on_zero
from stillwave.denoising.stages.uneven.cleaning import clean_at_stamps


def clean_in_time(jobs: Sequence[ChannelJob], method: DenoiseMethod, axis: Axis | None, trials: int) -> list[Removal]:
    """Clean channels that share a rate, a length and an `axis`, and hold so many `trials` each."""
    if trials > 1:
        removals = _clean_trials(jobs, method, trials)
    elif (not axis or is_even(axis.values)) and not any(np.isnan(job.samples).any() for job in jobs):
        removals = clean_group(jobs, method)
    else:
        removals = clean_at_stamps(jobs, method, axis)
    for job, removal in zip(jobs, removals, strict=True):
        if rests_on_zero(job.samples) and not job.repairs.drift:
            np.minimum(removal.removed, job.samples, out=removal.removed)
    return removals


def _clean_trials(jobs: Sequence[ChannelJob], method: DenoiseMethod, trials: int) -> list[Removal]:
    """Each trial is a row of its own, so that none learns of another."""
    length = len(jobs[0].samples) // trials
    rows = [replace(job, samples=row) for job in jobs for row in job.samples.reshape(trials, length)]
    found = [
        replace(removal, events={text: spans + i % trials * length for text, spans in removal.events.items()})
        for i, removal in enumerate(clean_group(rows, method))
    ]
    return [joined(found[first : first + trials]) for first in range(0, len(found), trials)]
