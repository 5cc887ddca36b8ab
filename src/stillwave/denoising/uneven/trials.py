"""Cleans channels that hold trials end to end, so that no trial learns of another."""

from collections.abc import Sequence
from dataclasses import replace

from stillwave.data.results import Removal, joined
from stillwave.denoising.channel import ChannelJob, clean_group
from stillwave.denoising.method import DenoiseMethod


def clean_trials(jobs: Sequence[ChannelJob], method: DenoiseMethod, trials: int) -> list[Removal]:
    """Each trial of each channel is a row of its own."""
    length = len(jobs[0].samples) // trials
    rows = [replace(job, samples=row) for job in jobs for row in job.samples.reshape(trials, length)]
    found = [
        replace(removal, events={text: spans + i % trials * length for text, spans in removal.events.items()})
        for i, removal in enumerate(clean_group(rows, method))
    ]
    return [joined(found[first : first + trials]) for first in range(0, len(found), trials)]
