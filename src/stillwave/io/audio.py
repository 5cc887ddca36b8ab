"""WAV, FLAC, AIFF, OGG and MP3. Full scale is ±1."""

import io
import math
import re
from pathlib import Path

import numpy as np
import soundfile

from stillwave.core.arrays import Array
from stillwave.core.containers import unpack
from stillwave.core.errors import InputError
from stillwave.core.recording import Channel, Recording
from stillwave.io import steps
from stillwave.io.description import describe, is_description, known_rates, left_out, restore
from stillwave.io.formats import Hints
from stillwave.io.limits import check_memory

_CONTAINERS = {".wav": "WAV", ".flac": "FLAC", ".aif": "AIFF", ".aiff": "AIFF"}
_BITS = {"PCM_U8": 8, "PCM_S8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
_LONGEST_TAG = 2000  # libsndfile drops longer ones
_UNKNOWN_LENGTH = 0x7FFF0000  # a program that writes to a pipe puts about this, or more, in the header
_SCALED = re.compile(r"multiply by 2\^(-?\d+)")


def read(path: Path, hints: Hints) -> Recording:
    with path.open("rb") as handle, soundfile.SoundFile(handle) as file:
        _check_whole(file.extra_info)
        check_memory(16 * file.frames * file.channels, "reading it")
        samples = file.read(file.frames, always_2d=True)
        if len(samples) < file.frames and file.format != "MP3":
            raise InputError(f"it is cut short: {len(samples):,} of {file.frames:,} samples are there; copy it again")
        rate, subtype, tags = file.samplerate, file.subtype, file.copy_metadata()
    if scaled := _SCALED.fullmatch(tags.get("album", "")):
        samples *= 2.0 ** int(scaled[1])
        del tags["album"]
    channels = [Channel(f"ch{i}", np.ascontiguousarray(row), float(rate)) for i, row in enumerate(samples.T)]
    description = tags.pop("comment") if is_description(tags.get("comment", "")) else None
    recording = Recording(channels, details={"subtype": subtype, "tags": tags})
    return restore(recording, description) if description else recording


def _check_whole(log: str) -> None:
    """libsndfile reads what there is of a truncated file, and says so only in its log."""
    short = re.search(r"(?:data|SSND) : (\d+) \(should be (\d+)\)", log)
    if short and int(short[2]) < int(short[1]) < _UNKNOWN_LENGTH:
        raise InputError(f"it is cut short: {int(short[2]):,} of {int(short[1]):,} bytes are there; copy it again")
    if "lacks an end-of-stream" in log or "without an End-Of-Stream" in log:
        raise InputError("it is cut short: the end of the stream is missing; copy it again")


def write(path: Path, recording: Recording) -> list[str]:
    container = _CONTAINERS[path.suffix.lower()]
    fs = known_rates(recording, path.suffix)[0]
    samples, _ = unpack(recording).matrix()
    most_channels, most_rate = (8, 655_350) if container == "FLAC" else (1024, 2**31 - 1)
    if not 1 <= fs <= most_rate or len(samples) > most_channels:
        raise InputError(
            f"{path.suffix} holds up to {most_channels} channels at 1 to {most_rate:,} Hz, "
            f"not {len(samples)} at {fs:g} Hz; write .csv or .npz"
        )
    tags, notes = _tags(recording, fs)
    before = recording.details.get("subtype")
    subtype = _subtype(samples, container, before)
    if subtype is None:
        samples, exponent = _scaled_for_flac(samples)
        subtype = "PCM_24"
        if exponent:
            tags["album"] = f"multiply by 2^{exponent}"
            notes.append(f"To fit FLAC's ±1 the samples are divided by {2.0**exponent:g}; Stillwave undoes that.")
        notes.append("The samples are rounded to 24 bits.")
    elif before in _BITS and subtype != before:
        notes.append(f"The samples are stored as {subtype}, since {before} would clip or coarsen them.")
    if subtype in _BITS:
        bits = _BITS[subtype]
        samples = steps.to_counts(samples, 2.0 ** (1 - bits), 0, 0) << (32 - bits)
    large = container == "WAV" and samples.nbytes >= 2**32 - 2**16
    buffer = io.BytesIO()  # libsndfile does not say why a write to disk failed
    with soundfile.SoundFile(
        buffer, "w", round(fs), len(samples), subtype, format="RF64" if large else container
    ) as file:
        for key, value in tags.items():
            setattr(file, key, value)
        file.write(samples.T)
    path.write_bytes(buffer.getbuffer())
    return notes + left_out(recording, path.suffix)


def _subtype(samples: Array, container: str, before: str | None) -> str | None:
    """The file's own sample type where that does no harm, else the next that does none, if the container has one."""
    low, high = steps.extent(samples.ravel())
    if before not in ("FLOAT", "DOUBLE", None) and not np.isnan(samples).any():
        for subtype in (before, "PCM_16", "PCM_24"):
            if subtype in _BITS and soundfile.check_format(container, subtype):
                step = 2.0 ** (1 - _BITS[subtype])
                if low >= -1 and high <= 1 - step and all(steps.suffices(row, step) for row in samples):
                    return subtype
    if container == "FLAC":
        return None
    for row in samples:
        peak = max(map(abs, steps.extent(row)))
        exact = 1e-30 < peak < 1e30 and (peak * 2**-23 <= steps.fine_step(row) or (row.astype("f") == row).all())
        if before == "DOUBLE" or (peak and not exact):
            return "DOUBLE"
    return "FLOAT"


def _scaled_for_flac(samples: Array) -> tuple[Array, int]:
    if np.isnan(samples).any():
        raise InputError("FLAC cannot hold the gaps in this recording; write .wav")
    exponent = math.frexp(float(np.abs(samples).max()) * (1 + 2**-22))[1]
    return (samples, 0) if -6 <= exponent <= 0 else (np.ldexp(samples, -exponent), exponent)


def _tags(recording: Recording, fs: float) -> tuple[dict[str, str], list[str]]:
    tags = dict(recording.details.get("tags", {}))
    notes: list[str] = []
    plain = all(c.name == f"ch{i}" and not c.unit for i, c in enumerate(recording.channels))
    if plain and fs == round(fs) and not recording.start and not recording.annotations:
        return tags, notes
    description = describe(recording)
    if len(description) > _LONGEST_TAG and recording.annotations:
        description = describe(recording, annotations=False)
        notes.append(f"A sound file has no room for {len(recording.annotations):,} annotations; .edf keeps them.")
    if len(description) > _LONGEST_TAG:
        notes.append("A sound file has no room for these names and units; .edf keeps them.")
    else:
        tags["comment"] = description
    if fs != round(fs):
        notes.append(f"Other programs will read the rate of {fs:g} Hz as {round(fs)} Hz.")
    return tags, notes
