"""Cleans channels that hold trials end to end, without smoothing one trial into the next."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.results import Removal, joined
from stillwave.denoising.channel import ChannelJob, clean_group
from stillwave.denoising.method import DenoiseMethod
from stillwave.dsp.scaling import bridge

_GAP = 12  # samples between trials, in which one may lead smoothly to the next


def clean_trials(jobs: Sequence[ChannelJob], method: DenoiseMethod, trials: int) -> list[Removal]:
    """As one record with gaps, so that a method learns from all trials. Hum and drift do not run on across them."""
    length = len(jobs[0].samples) // trials
    if jobs[0].repairs.hum or jobs[0].repairs.drift:
        rows = [replace(job, samples=row) for job in jobs for row in job.samples.reshape(trials, length)]
        found = [
            replace(removal, events={text: spans + i % trials * length for text, spans in removal.events.items()})
            for i, removal in enumerate(clean_group(rows, method))
        ]
        return [joined(found[first : first + trials]) for first in range(0, len(found), trials)]

    def without_gaps(removal: Removal) -> Removal:
        places = {text: np.divmod(spans, length + _GAP) for text, spans in removal.events.items()}
        events = {text: trial * length + np.minimum(within, length) for text, (trial, within) in places.items()}
        return replace(removal, removed=removal.removed.reshape(trials, -1)[:, :length].ravel(), events=events)

    spaced = [replace(job, samples=_with_gaps(job, trials)) for job in jobs]
    return list(map(without_gaps, clean_group(spaced, method)))


def _with_gaps(job: ChannelJob, trials: int) -> Array:
    """Each trial's mean is taken off where that makes the joins smoother."""
    rows, bridged = job.samples.reshape(trials, -1), bridge(job.samples).reshape(trials, -1)
    means, jumps = bridged.mean(axis=1), bridged[1:, :_GAP].mean(axis=1) - bridged[:-1, -_GAP:].mean(axis=1)
    if job.named_noise != "counts" and np.abs(jumps - np.diff(means)).sum() < 0.8 * np.abs(jumps).sum():
        rows = rows - means[:, None]
    return np.pad(rows, ((0, 0), (0, _GAP)), constant_values=np.nan).ravel()
