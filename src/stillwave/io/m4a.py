"""M4A, as phones record it, through PyAV."""

from pathlib import Path

import numpy as np

from stillwave.core.errors import InputError
from stillwave.data.declared import Hints
from stillwave.data.recording import Channel, Recording
from stillwave.io.formats import optional
from stillwave.io.limits import check_memory


def read(path: Path, hints: Hints) -> Recording:
    av = optional("av")
    with path.open("rb") as handle, av.open(handle, format="mp4", metadata_errors="replace") as file:
        if not file.streams.audio:
            raise InputError("it holds no sound; give the recording itself")
        stream, floats = file.streams.audio[0], av.AudioResampler("dbl")
        seconds = float((stream.duration or 0) * stream.time_base)
        check_memory(24 * seconds * stream.rate * stream.channels, "reading it")
        frames = [each for frame in file.decode(stream) for each in floats.resample(frame)]
    rate, width = frames[0].sample_rate, len(frames[0].layout.channels)
    samples = np.concatenate([frame.to_ndarray().reshape(-1, width) for frame in frames])
    if len(samples) < (seconds - 0.5) * rate:  # the stated length may include the encoder's delay
        raise InputError(f"it is cut short: {len(samples) / rate:.1f} of {seconds:.1f} s are there; copy it again")
    rows = samples[: round(seconds * rate) or None].T
    return Recording([Channel(f"ch{i}", row.copy(), float(rate)) for i, row in enumerate(rows)])
