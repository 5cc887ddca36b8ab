"""WAV, FLAC, AIFF, OGG and MP3. Full scale is ±1."""

import io
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soundfile

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.declared import Hints
from stillwave.data.recording import Channel, Recording, deferred
from stillwave.io import chunks, mp3, steps
from stillwave.io.description import describe, is_description, known_rates, left_out, restore
from stillwave.io.limits import check_memory

_CONTAINERS = {".wav": "WAV", ".flac": "FLAC", ".aif": "AIFF", ".aiff": "AIFF"}
_BITS = {"PCM_U8": 8, "PCM_S8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
_VARIANTS = {"WAV": ("WAV", "WAVEX", "RF64"), "AIFF": ("AIFF",), "FLAC": ()}
_LONGEST_TAG = 2000  # libsndfile drops longer ones
_SCALED = re.compile(r"(?s)(.*?) ?multiply by 2\^(-?\d+)")
_SECTION = 2**24  # values, in blocks so large that the system takes each back once it is freed


@dataclass(frozen=True)
class _Source:
    """What a file that is written back keeps."""

    container: str | None = None
    subtype: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    """The user's own, without what Stillwave added."""
    stored_tags: Mapping[str, str] | None = None
    frames: int = 0
    kept: chunks.Kept = field(default_factory=chunks.Kept)


def read(path: Path, hints: Hints) -> Recording:
    notes: list[str] = []
    kept, content = chunks.survey(path.read_bytes(), notes)
    if path.suffix.lower() == ".mp3" and not kept.magic:
        content = io.BytesIO(mp3.with_true_length(content.getvalue()))
    with soundfile.SoundFile(content) as file:
        stored, samples = file.copy_metadata(), _read_whole(file)
    tags, scale = dict(stored), 1.0 if samples.dtype.kind == "f" else -1 / np.iinfo(samples.dtype).min
    if scaled := _SCALED.fullmatch(tags.get("album", "")):
        scale *= 2.0 ** int(scaled[2])
        tags["album"] = scaled[1]
    comment, _, description = tags.get("comment", "").rpartition("\n")
    if is_description(description):
        tags["comment"] = comment
    own = {key: text for key, text in tags.items() if text}
    source = _Source(file.format, file.subtype, own, stored, len(samples), kept)
    rows = [deferred(len(row), np.multiply, row, np.float64(scale)) for row in samples.T]
    channels = [Channel(f"ch{i}", row, kept.rate or float(file.samplerate)) for i, row in enumerate(rows)]
    details = {"sound": source, "extras": (".aiff" if file.format == "AIFF" else ".wav", kept.named)}
    return restore(Recording(channels, notes=notes, details=details), description)


def _read_whole(file: soundfile.SoundFile) -> Array:
    if "lacks an end-of-stream" in file.extra_info or "without an End-Of-Stream" in file.extra_info:
        raise InputError("it is cut short: the end of the stream is missing; copy it again")
    check_memory(8 * file.frames * file.channels, "reading it")
    samples = file.read(file.frames, _type_for(file.subtype), always_2d=True)
    if len(samples) < file.frames and file.format != "MP3":  # there the length may be a guess
        raise InputError(f"it is cut short: {len(samples):,} of {file.frames:,} samples are there; copy it again")
    return samples


def _type_for(subtype: str) -> str:
    """The smallest of libsndfile's types that holds such samples exactly."""
    if subtype in _BITS:
        return "int16" if _BITS[subtype] <= 16 else "int32"
    return "float32" if subtype == "FLOAT" else "float64"


def write(path: Path, recording: Recording) -> list[str]:
    container = _CONTAINERS[path.suffix.lower()]
    fs = known_rates(recording, path.suffix)[0]
    rows = [channel.samples for channel in recording.channels]
    if len({(len(channel.samples), channel.fs) for channel in recording.channels}) > 1:
        raise InputError(f"the channels differ in length or rate, and {path.suffix} holds one of each; write .edf")
    most_channels, most_rate = (8, 655_350) if container == "FLAC" else (1024, 2**31 - 1)
    if not 1 <= fs <= most_rate or len(rows) > most_channels:
        raise InputError(
            f"{path.suffix} holds up to {most_channels} channels at 1 to {most_rate:,} Hz, "
            f"not {len(rows)} at {fs:g} Hz; write .csv or .npz"
        )
    source: _Source = recording.details.get("sound", _Source())
    tags, notes = _tags(recording, source, fs)
    if fs != round(fs) and container != "AIFF":
        notes.append(f"Other programs will read the rate of {fs:g} Hz as {round(fs)} Hz.")
    before = source.subtype
    subtype, exponent = _subtype(rows, container, before), 0
    if subtype is None:
        subtype, exponent = "PCM_24", _exponent_for_flac(rows)
        if exponent:
            tags["album"] = f"{tags.get('album', '')} multiply by 2^{exponent}".lstrip()
            notes.append(f"To fit FLAC's ±1 the samples are divided by {2.0**exponent:g}; Stillwave undoes that.")
        notes.append("The samples are rounded to 24 bits.")
    elif before in _BITS and subtype != before:
        notes.append(f"The samples are stored as {subtype}, since {before} would clip or coarsen them.")
    notes += _store(path, _sections(rows, subtype, exponent), fs, subtype, tags, source)
    return notes + left_out(recording, path.suffix)


def _sections(rows: Sequence[Array], subtype: str, exponent: int) -> list[Array]:
    """The frames in the type that libsndfile takes for `subtype`. Counts fill its high bits."""
    starts = range(0, len(rows[0]), _SECTION // len(rows))
    sections = [np.empty((min(starts.step, starts.stop - start), len(rows)), _type_for(subtype)) for start in starts]
    for i, row in enumerate(map(np.asarray, rows)):
        if bits := _BITS.get(subtype):
            row = steps.to_counts(row, 2.0 ** (1 - bits + exponent), 0, 0) << (8 * sections[0].itemsize - bits)
        for section, start in zip(sections, starts, strict=True):
            section[:, i] = row[start : start + len(section)]
    return sections


def _store(
    path: Path, sections: list[Array], fs: float, subtype: str, tags: dict[str, str], source: _Source
) -> list[str]:
    """Write a file of the source's own variant, with its chunks if they still point at the right samples."""
    container = _CONTAINERS[path.suffix.lower()]
    alike = source.container in _VARIANTS[container]
    large = container == "WAV" and sum(section.nbytes for section in sections) >= 2**32 - 2**24
    variant = "RF64" if large else source.container if alike else container
    order = "BIG" if source.kept.magic == b"RIFX" and variant == "WAV" else "FILE"
    fits = alike and source.frames == sum(map(len, sections)) and (source.kept.magic != b"RIFX" or order == "BIG")
    kept = source.kept if fits else chunks.Kept()
    copy_tags = fits and tags == source.stored_tags  # libsndfile knows only some
    buffer = io.BytesIO()  # libsndfile does not say why a write to disk failed
    with soundfile.SoundFile(buffer, "w", round(fs), sections[0].shape[1], subtype, order, variant) as file:
        for key, value in ({} if copy_tags else tags).items():
            setattr(file, key, value)
        while sections:
            file.write(sections.pop(0))
    content = buffer.getvalue()
    with path.open("wb") as output:
        output.writelines([content] if container == "FLAC" else chunks.completed(content, fs, kept, copy_tags))
    lost = not fits and source.kept.named
    return [f"This file has no place for {lost}, as its format or length differs."] if lost else []


def _subtype(rows: Sequence[Array], container: str, before: str | None) -> str | None:
    """The file's own sample type where that does no harm, else the next that does none, if the container has one."""
    whole = ["PCM_16", "PCM_24"] * (before not in (None, "FLOAT", "DOUBLE"))
    for subtype in (*(_BITS.keys() & {before}), *whole, *["FLOAT"] * (before != "DOUBLE"), "DOUBLE"):
        if soundfile.check_format(container, subtype) and all(_holds(subtype, np.asarray(row)) for row in rows):
            return subtype
    return None


def _holds(subtype: str, row: Array) -> bool:
    if subtype in _BITS:
        step = 2.0 ** (1 - _BITS[subtype])
        return bool(row.min() >= -1 and row.max() <= 1 - step and steps.suffices(row, step))
    if subtype == "DOUBLE" or not (peak := max(map(abs, steps.extent(row)))):
        return True
    return bool(1e-30 < peak < 1e30 and (peak * 2**-23 <= steps.fine_step(row) or (row.astype("f") == row).all()))


def _exponent_for_flac(rows: Sequence[Array]) -> int:
    if np.isnan(peak := np.max([np.abs(row).max() for row in rows])):
        raise InputError("FLAC cannot hold the gaps in this recording; write .wav")
    exponent = math.frexp(float(peak) * (1 + 2**-22))[1]
    return 0 if -6 <= exponent <= 0 else exponent


def _tags(recording: Recording, source: _Source, fs: float) -> tuple[dict[str, str], list[str]]:
    tags = dict(source.tags)
    notes: list[str] = []
    plain = all(c.name == f"ch{i}" and not c.unit for i, c in enumerate(recording.channels))
    if plain and fs == round(fs) and not recording.start and not recording.annotations:
        return tags, notes
    comment = f"{tags['comment']}\n" if "comment" in tags else ""
    description = comment + describe(recording)
    if len(description) > _LONGEST_TAG and recording.annotations:
        description = comment + describe(recording, annotations=False)
        notes.append(f"A sound file has no room for {len(recording.annotations):,} annotations; .edf keeps them.")
    if len(description) > _LONGEST_TAG:
        notes.append("A sound file has no room for these names and units; .edf keeps them.")
    else:
        tags["comment"] = description
    return tags, notes
