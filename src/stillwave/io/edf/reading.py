"""Reads EDF and BDF. edfio gives the header. The records are held as they are stored, until a channel is asked for."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import edfio
import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.declared import Hints
from stillwave.data.recording import Annotation, Channel, Recording, deferred
from stillwave.io.description import decoded, library_notes
from stillwave.io.edf.annotations import parse
from stillwave.io.limits import check_memory

FULL_LABEL = "Label: "
_NO_DATA = re.compile(r"(No data|Padding) in signal (\d+)")
_STAMP_ERROR = 1.001e-3  # many programs round the records' stamps to a millisecond


@dataclass(frozen=True, eq=False)
class Source:
    """What a file that is written back keeps."""

    header: str
    start: datetime | None
    record_seconds: float
    lead: float
    """The seconds from the header's time to the first record."""
    places: Array | None
    """In a discontinuous file, when each record begins, in records from the first."""


def read(path: Path, hints: Hints) -> Recording:
    content = path.read_bytes()
    header, width = content[:256].decode("latin-1"), 3 if content[0] == 255 else 2
    count, claimed = int(header[252:256]), int(header[236:244])
    head = bytearray(content[: 256 * (count + 1)])
    head[236:244] = b"0".ljust(8)
    if len(textual := _expose_annotations(head, count)) == count:
        raise InputError("it holds annotations and no signal; give the recording that they belong to")
    with library_notes() as notes:
        edf: Any = (edfio.read_bdf if width == 3 else edfio.read_edf)(head, header_encoding="latin-1")
        seconds, ends = edf.data_record_duration, np.cumsum([width * s.samples_per_data_record for s in edf.signals])
        records, rest = divmod(len(content) - len(head), int(ends[-1]))
        if claimed > records:
            raise InputError(f"it is cut short: {records:,} of {claimed:,} records are there; copy it again")
        notes += ["Incomplete data record at the end, which is left out."] * bool(rest)
        if claimed < records:
            notes.append(f"Its header indicates {claimed:,} records, and {records:,} are read.")
        body = np.frombuffer(content, np.uint8, records * ends[-1], len(head)).reshape(records, ends[-1])
        blocks = np.split(body, ends[:-1], axis=1)
        stamps, annotations = parse([map(bytes, blocks[i]) for i in textual])
        places = _record_places(stamps, records, seconds) if header[195:197] == "+D" else None
        signals = [each for i, each in enumerate(zip(edf.signals, blocks, strict=True)) if i not in textual]
        channels = [_channel(signal, block, places, width, notes) for signal, block in signals]
        lead, start, clock = float(stamps[0]) if stamps else 0.0, None, None
        with suppress(ValueError):  # the date may be hidden, and either may be malformed
            clock = (datetime.combine(datetime(2000, 1, 1), edf.starttime) + timedelta(seconds=lead)).time()
            start = edf.startdatetime + timedelta(seconds=lead)
    annotations = [replace(annotation, onset=round(annotation.onset - lead, 12)) for annotation in annotations]
    annotations = _apply_marks(annotations, channels)
    details = {"edf": Source(header, start, seconds, lead, places), "time of day": clock}
    return Recording(channels, start, annotations, notes, details)


def _expose_annotations(content: bytearray, count: int) -> list[int]:
    """Blank the labels of the annotation signals, so that edfio hands them over as any others. Gives their numbers."""
    labels = [slice(256 + 16 * i, 272 + 16 * i) for i in range(count)]
    textual = [i for i, label in enumerate(labels) if content[label][1:] == b"DF Annotations "]
    for i in textual:
        content[labels[i]] = b" " * 16
    return textual


def _record_places(stamps: list[str], records: int, seconds: float) -> Array:
    """A record follows the one before it, unless its stamp is later by more than rounding explains."""
    if len(stamps) < records:
        raise InputError(
            f"it is discontinuous, but only {len(stamps):,} of {records:,} records are timed; export it again"
        )
    decimals = max(len(stamp.partition(".")[2]) for stamp in stamps)
    rounding = 10.0**-decimals if round(seconds, decimals) != seconds else 0
    slack = min(max(rounding, _STAMP_ERROR) / seconds, 0.5)
    stated = (np.array(stamps, float) - float(stamps[0])) / seconds
    if (np.diff(stated) < 1 - slack).any():
        raise InputError("its records overlap in time; export it again")
    places = [0.0]
    for place in stated[1:].tolist():
        places.append(place if place > places[-1] + 1 + slack else places[-1] + 1)
    return np.array(places)


def sample_places(places: Array, count: int) -> Array:
    """For each record, where its `count` samples lie in a channel whose pauses are filled in."""
    paused = np.maximum.accumulate(np.rint((places - np.arange(len(places))) * count)).astype(int)
    return paused[:, None] + np.arange(len(places) * count).reshape(-1, count)


def _channel(signal: Any, block: Array, places: Array | None, width: int, notes: list[str]) -> Channel:
    name, unit, transducer, prefiltering = (
        decoded(text.encode("latin-1"))
        for text in (signal.label, signal.physical_dimension, signal.transducer_type, signal.prefiltering)
    )
    if transducer.startswith(FULL_LABEL):
        name, transducer = transducer.removeprefix(FULL_LABEL).encode().decode("unicode_escape"), ""
    if not (ranges := _ranges(signal)):
        top = 2 ** (8 * width - 1)
        unit, ranges = "", (-top, top - 1, -top, top - 1)
        notes.append(f"Channel {name!r} is uncalibrated, so its values are the converter's counts.")
    length, count = block.size // width, signal.samples_per_data_record
    if places is not None:
        check_memory(16 * (places[-1] + 1) * count, "filling in its pauses")
        length = sample_places(places, count)[-1, -1] + 1
    details = {"transducer": transducer, "prefiltering": prefiltering, "ranges": ranges}
    samples = deferred(length, _samples, block, width, ranges, places)
    return Channel(name, samples, signal.sampling_frequency, unit, details)


def _samples(block: Array, width: int, ranges: tuple[float, float, int, int], places: Array | None) -> Array:
    low, high, least, most = ranges
    digital = np.zeros((block.size // width, 4), np.uint8)
    digital[:, -width:] = block.reshape(-1, width)
    gain = (high - low) / (most - least)
    samples = ((digital.view("<i4")[:, 0] >> 8 * (4 - width)) + (high / gain - most)) * gain
    if places is None:
        return samples
    where = sample_places(places, block.shape[1] // width).ravel()
    paused = np.full(where[-1] + 1, np.nan)
    paused[where] = samples
    return paused


def _ranges(signal: Any) -> tuple[float, float, int, int] | None:
    """The physical and the digital range, if they give a calibration."""
    with suppress(ValueError):
        (low, high), (least, most) = signal.physical_range, signal.digital_range
        if abs(high - low) > 0 and least != most:
            return low, high, least, most
    return None


def _apply_marks(annotations: list[Annotation], channels: list[Channel]) -> list[Annotation]:
    """Open the marked gaps in `channels` and cut off their padding. The other annotations are returned."""
    others, marks = [], defaultdict(list)
    for annotation in annotations:
        if (mark := _NO_DATA.fullmatch(annotation.text)) and int(mark[2]) < len(channels):
            fs = channels[int(mark[2])].fs or 0
            marks[int(mark[2])].append((mark[1], round(annotation.onset * fs), round((annotation.duration or 0) * fs)))
        else:
            others.append(annotation)
    for i, own in marks.items():
        length = min([len(channels[i].samples), *(max(first, 0) for what, first, _ in own if what == "Padding")])
        channels[i] = replace(channels[i], samples=deferred(length, _with_gaps, channels[i].samples, length, own))
    return others


def _with_gaps(whole: Array, length: int, marks: list[tuple[str, int, int]]) -> Array:
    samples = np.asarray(whole)[:length]
    for _, first, count in marks:
        samples[first : first + count] = np.nan
    return samples
