"""Cleans a long recording a few channels at a time, and keeps the results on disk until they are written."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from stillwave.cli.verb import Treated
from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.data.recording import Channel, Recording, deferred
from stillwave.denoising.result import combine


def in_parts(
    clean: Callable[..., Any], recording: Recording, parts: list[list[int]], notes: list[str], folder: Path
) -> Treated:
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
    notes = [*notes, "It is long, so its channels were cleaned a few at a time, and not compared."]
    return Treated(recording, combine(results), figures, notes)


def _on_disk(channel: Channel, file: IO[bytes]) -> Channel:
    def load(place: int) -> Array:
        file.seek(place)
        return np.load(file)

    samples = deferred(len(channel.samples), load, file.seek(0, 2))
    np.save(file, channel.samples)
    return replace(channel, samples=samples)
