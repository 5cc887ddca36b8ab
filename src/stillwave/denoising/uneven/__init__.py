"""Cleans rows whose samples are not one even run: trials end to end, lost rows and uneven stamps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.core.recording import Axis
from stillwave.core.results import Removal, joined
from stillwave.core.stamps import is_even
from stillwave.denoising.channel import ChannelJob, clean_group
from stillwave.denoising.method import DenoiseMethod


def clean_in_time(jobs: Sequence[ChannelJob], method: DenoiseMethod, axis: Axis | None, trials: int) -> list[Removal]:
    """Clean channels that share a rate, a length and an `axis`, and hold so many `trials` each."""
    if axis and not jobs[0].fs and not np.ptp(axis.values):
        raise InputError(
            f"the stamps in {axis.name!r} are all equal, so they place no sample; give the true ones, or the rate in ",
            Option("fs"),
        )
    if trials > 1:
        return _trial_by_trial(jobs, method, trials)
    if (not axis or is_even(axis.values)) and not any(np.isnan(job.samples).any() for job in jobs):
        return clean_group(jobs, method)
    from stillwave.denoising.uneven.cleaning import clean_at_stamps  # slow to import

    return clean_at_stamps(jobs, method, axis)


def _trial_by_trial(jobs: Sequence[ChannelJob], method: DenoiseMethod, trials: int) -> list[Removal]:
    """Each trial is a row, so nothing is smoothed across the joins."""
    length = len(jobs[0].samples) // trials
    found = clean_group([replace(job, samples=row) for job in jobs for row in job.samples.reshape(trials, -1)], method)
    moved = [
        replace(removal, events={text: spans + i % trials * length for text, spans in removal.events.items()})
        for i, removal in enumerate(found)
    ]
    return [joined(moved[first : first + trials]) for first in range(0, len(moved), trials)]
