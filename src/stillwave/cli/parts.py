"""Cleans a long recording a few channels at a time, and keeps the results on disk until they are written."""

import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from stillwave.cli.verb import Treated
from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.data.recording import Channel, Recording, deferred
from stillwave.denoising.result import Denoised, combine
from stillwave.dsp.scaling import runs
from stillwave.kinds.eeg.method import BAD_CHANNEL
from stillwave.noise.artefacts import Artefacts


def in_parts(clean: Callable[..., Any], recording: Recording, parts: list[list[int]], folder: Path) -> Treated:
    """`clean` takes the recording and the positions of one part."""
    folder.mkdir(parents=True, exist_ok=True)
    file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115  (it lives as long as the channels in it)
    results, figures = [], []
    for done, part in enumerate(parts):
        with progress.part(done, len(parts)):
            treated = clean(recording, part)
        channels = [_on_disk(each, file) if i in part else each for i, each in enumerate(treated.recording.channels)]
        recording = replace(treated.recording, channels=channels)
        results.append(treated.result.without_samples())
        figures += treated.figures
        del treated
    if results[0].settings["kind"] == "eeg":
        results = _compared(results, [recording[i] for part in parts for i in part])
    noted = recording.noting("It is long, so its channels were cleaned a few at a time.")
    return Treated(noted, combine(results), figures)


def _compared(parts: list[Denoised], channels: list[Channel]) -> list[Denoised]:
    """The parts of an EEG, whose bad channels and movements show only among all its `channels`."""
    outcomes = [each for part in parts for each in part._outcomes]
    events, alike = [each for part in parts for each in part._events], defaultdict(list)
    for i, channel in enumerate(channels):
        if "doubtful" in events[i].spans:  # the others were left as they are
            alike[channel.fs or 1, len(channel.samples)].append(i)
    for (fs, _), members in alike.items():
        found = Artefacts.find([channels[i].samples for i in members], fs)
        for i, bad in zip(members, found.channels.tolist(), strict=True):
            notes = [note for note in outcomes[i].found.notes if note != BAD_CHANNEL] + [BAD_CHANNEL] * bad
            outcomes[i] = replace(outcomes[i], found=replace(outcomes[i].found, notes=tuple(notes)))
            events[i] = events[i]._replace(spans={**events[i].spans, "doubtful": runs(found.samples)})
    rest = [replace(part, _outcomes=(), _events=()) for part in parts[1:]]
    return [replace(parts[0], _outcomes=outcomes, _events=events), *rest]


def _on_disk(channel: Channel, file: IO[bytes]) -> Channel:
    def load(place: int) -> Array:
        file.seek(place)
        return np.load(file)

    samples = deferred(len(channel.samples), load, file.seek(0, 2))
    np.save(file, channel.samples)
    return replace(channel, samples=samples)
