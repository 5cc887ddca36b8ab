"""Cleans rows whose samples are not one even run: trials end to end, lost rows and uneven stamps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.data.recording import Axis
from stillwave.data.results import Removal
from stillwave.data.stamps import is_even
from stillwave.denoising.channel import ChannelJob, clean_group
from stillwave.denoising.method import DenoiseMethod
from stillwave.denoising.ranges import is_wrapped, rests_on_zero, unwrapped
from stillwave.denoising.uneven.trials import clean_trials


def clean_in_time(jobs: Sequence[ChannelJob], method: DenoiseMethod, axis: Axis | None, trials: int) -> list[Removal]:
    """Clean channels that share a rate, a length and an `axis`, and hold so many `trials` each.

    What an angle loses is the short way round, so `ranges.rewrapped` must bring the result back into its turn.
    """
    if axis and not jobs[0].fs and not np.ptp(axis.values):
        raise InputError(
            f"the stamps in {axis.name!r} are all equal, so they place no sample; give the true ones, or the rate in ",
            Option("fs"),
        )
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
        return clean_trials(jobs, method, trials)
    if (not axis or is_even(axis.values)) and not any(np.isnan(job.samples).any() for job in jobs):
        return clean_group(jobs, method)
    from stillwave.denoising.uneven.cleaning import clean_at_stamps  # slow to import

    return clean_at_stamps(jobs, method, axis)
