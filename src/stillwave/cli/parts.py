"""Cleans a long recording a few channels at a time, and keeps the results on disk until they are written."""

import tempfile
from dataclasses import replace
from typing import IO, Any

import numpy as np

from stillwave.cli import choices
from stillwave.cli.job import Job, Treated
from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.data.recording import Channel, Recording, deferred, loaded
from stillwave.io.limits import check_memory

_PART = 2**21  # samples, which are enough work for all cores
_MOST_COMPARED = 2**25  # samples of an EEG, which take 2 GB. Its bad channels show only beside the others.
_BYTES_PER_SAMPLE = 36  # that a verb needs at the least


def _whole(recording: Recording) -> Recording:
    """All channels in memory, if there is room to work on them."""
    check_memory(_BYTES_PER_SAMPLE * sum(len(channel.samples) for channel in recording.channels), "treating it")
    return loaded(recording)


def treat(recording: Recording, job: Job) -> Treated:
    """The task's work on a recording, in parts where the task allows that. A page needs all channels at once."""
    task: Any = job.task
    samples = sum(len(channel.samples) for channel in recording.channels)
    apart = not job.page and samples > _PART and getattr(task, "by_channel", False)
    if not apart or (task.keywords["kind"] == "eeg" and samples <= _MOST_COMPARED):
        return task.apply(_whole(recording), job)
    from stillwave.denoising.result import combine

    positions, notes = choices.chosen(recording, task.channels)
    size = max(_PART // max(len(recording[i].samples) for i in positions), 1)
    parts = [positions[first : first + size] for first in range(0, len(positions), size)]
    job.target.parent.mkdir(parents=True, exist_ok=True)
    file = tempfile.TemporaryFile(dir=job.target.parent)  # noqa: SIM115  (it lives as long as the channels in it)
    channels, results, figures = list(recording.channels), [], []
    for done, part in enumerate(parts):
        with progress.part(done, len(parts)):
            treated = task.apply(_whole(recording.select(*part)), job, range(len(part)))
        for i, channel in zip(part, treated.recording.channels, strict=True):
            channels[i] = _on_disk(channel, file)
        results.append(treated.result.without_samples())
        figures += treated.figures
        del treated, channel
    notes += ["It is long, so its channels were cleaned a few at a time, and not compared."] * (len(parts) > 1)
    return Treated(replace(recording, channels=channels), combine(results), figures, notes)


def _on_disk(channel: Channel, file: IO[bytes]) -> Channel:
    def load(place: int) -> Array:
        file.seek(place)
        return np.load(file)

    samples = deferred(len(channel.samples), load, file.seek(0, 2))
    np.save(file, channel.samples)
    return replace(channel, samples=samples)
