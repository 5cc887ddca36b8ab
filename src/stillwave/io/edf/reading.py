"""Reads EDF and BDF. edfio gives the header and the signals; the annotations are parsed here, as it drops some."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import edfio
import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.recording import Annotation, Channel, Recording
from stillwave.io.description import decoded, library_notes
from stillwave.io.edf.annotations import parse
from stillwave.io.formats import Hints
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
    content = bytearray(path.read_bytes())
    header, width = content[:256].decode("latin-1"), 3 if content[0] == 255 else 2
    textual = _expose_annotations(content, count := int(header[252:256]))
    if len(textual) == count:
        raise InputError("it holds annotations and no signal; give the recording that they belong to")
    with library_notes() as notes:
        edf: Any = (edfio.read_bdf if width == 3 else edfio.read_edf)(content, header_encoding="latin-1")
        records, seconds, signals = edf.num_data_records, edf.data_record_duration, edf.signals
        if (claimed := int(header[236:244])) > records:
            raise InputError(f"it is cut short: {records:,} of {claimed:,} records are there; copy it again")
        stamps, annotations = parse([map(bytes, _bytes(signals[i].digital, width, records)) for i in textual])
        places = _record_places(stamps, records, seconds) if header[195:197] == "+D" else None
        channels = [_channel(signal, places, width, notes) for i, signal in enumerate(signals) if i not in textual]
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


def _bytes(digital: Array, width: int, records: int) -> Array:
    return digital.view(np.uint8).reshape(len(digital), -1)[:, :width].reshape(records, -1)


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


def _channel(signal: Any, places: Array | None, width: int, notes: list[str]) -> Channel:
    name, unit, transducer, prefiltering = (
        decoded(text.encode("latin-1"))
        for text in (signal.label, signal.physical_dimension, signal.transducer_type, signal.prefiltering)
    )
    if transducer.startswith(FULL_LABEL):
        name, transducer = transducer.removeprefix(FULL_LABEL).encode().decode("unicode_escape"), ""
    if ranges := _ranges(signal):
        samples = signal.data
        samples.setflags(write=True)
    else:
        top = 2 ** (8 * width - 1)
        samples, unit, ranges = signal.digital.astype(float), "", (-top, top - 1, -top, top - 1)
        notes.append(f"Channel {name!r} is uncalibrated, so its values are the converter's counts.")
    if places is not None:
        count = signal.samples_per_data_record
        check_memory(16 * (places[-1] + 1) * count, "filling in its pauses")
        where, recorded = sample_places(places, count).ravel(), samples
        samples = np.full(where[-1] + 1, np.nan)
        samples[where] = recorded
    details = {"transducer": transducer, "prefiltering": prefiltering, "ranges": ranges}
    return Channel(name, samples, signal.sampling_frequency, unit, details)


def _ranges(signal: Any) -> tuple[float, float, int, int] | None:
    """The physical and the digital range, if they give a calibration."""
    with suppress(ValueError):
        (low, high), (least, most) = signal.physical_range, signal.digital_range
        if abs(high - low) > 0 and least != most:
            return low, high, least, most
    return None


def _apply_marks(annotations: list[Annotation], channels: list[Channel]) -> list[Annotation]:
    """Open the marked gaps in `channels` and cut off their padding. The other annotations are returned."""
    others = []
    for annotation in annotations:
        mark = _NO_DATA.fullmatch(annotation.text)
        if not mark or int(mark[2]) >= len(channels):
            others.append(annotation)
            continue
        channel = channels[int(mark[2])]
        first, count = (
            round((seconds or 0) * (channel.fs or 0)) for seconds in (annotation.onset, annotation.duration)
        )
        if mark[1] == "Padding":
            channels[int(mark[2])] = replace(channel, samples=channel.samples[:first])
        else:
            channel.samples[first : first + count] = np.nan
    return others
