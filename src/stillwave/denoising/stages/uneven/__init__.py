"""Cleans rows whose samples are not one even run: trials end to end, lost rows and uneven stamps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stillwave.data.recording import Axis
from stillwave.data.results import Removal, joined
from stillwave.data.stamps import is_even
from stillwave.denoising.method import DenoiseMethod
from stillwave.denoising.stages.channel import ChannelJob, clean_group
from stillwave.denoising.stages.ranges import is_wrapped, rests_on_zero, unwrapped
from stillwave.denoising.stages.uneven.cleaning import clean_at_stamps


def clean_in_time(jobs: Sequence[ChannelJob], method: DenoiseMethod, axis: Axis | None, trials: int) -> list[Removal]:
    """Clean channels that share a rate, a length and an `axis`, and hold so many `trials` each.

    What an angle loses is the short way round, so `ranges.rewrapped` must bring the result back into its turn.
    """
    angles = [is_wrapped(job.samples, job.period) for job in jobs]
    jobs = [
        replace(job, samples=unwrapped(job.samples, job.period)) if job.period and is_angle else job
        for job, is_angle in zip(jobs, angles, strict=True)
    ]
    removals = _cleaned(jobs, method, axis, trials)
    for job, is_angle, removal in zip(jobs, angles, removals, strict=True):
        if not (is_angle or job.repairs.drift) and rests_on_zero(job.samples):
            np.minimum(removal.removed, job.samples, out=removal.removed)
    return removals


def _cleaned(jobs: Sequence[ChannelJob], method: DenoiseMethod, axis: Axis | None, trials: int) -> list[Removal]:
    if trials > 1:
        return _clean_trials(jobs, method, trials)
    if (not axis or is_even(axis.values)) and not any(np.isnan(job.samples).any() for job in jobs):
        return clean_group(jobs, method)
    return clean_at_stamps(jobs, method, axis)


def _clean_trials(jobs: Sequence[ChannelJob], method: DenoiseMethod, trials: int) -> list[Removal]:
    """Each trial is a row of its own, so that none learns of another."""
    length = len(jobs[0].samples) // trials
    rows = [replace(job, samples=row) for job in jobs for row in job.samples.reshape(trials, length)]
    found = [
        replace(removal, events={text: spans + i % trials * length for text, spans in removal.events.items()})
        for i, removal in enumerate(clean_group(rows, method))
    ]
    return [joined(found[first : first + trials]) for first in range(0, len(found), trials)]
