"""EDF, EDF+, BDF and BDF+.

The format has no missing value and holds whole records only, so annotations mark gaps and padding.
edfio reads it. It is written here, since edfio refuses what real files hold: µV, inverted and very small ranges.
"""

import math
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import edfio
import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.recording import Annotation, Channel, Recording
from stillwave.core.scaling import bridge, runs
from stillwave.io import steps
from stillwave.io.description import known_rates, left_out
from stillwave.io.formats import Hints
from stillwave.io.limits import check_memory

_NO_DATA = re.compile(r"(No data|Padding) in signal (\d+)")
_FULL_LABEL = "Label: "
_SIGNAL_FIELDS = (16, 80, 8, 8, 8, 8, 8, 80, 8, 32)
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")


def read(path: Path, hints: Hints) -> Recording:
    with path.open("rb") as file:
        header = file.read(256).decode("latin-1")
    with warnings.catch_warnings(action="ignore"):
        reader = edfio.read_bdf if header[0] == "\xff" else edfio.read_edf
        edf: Any = reader(path, header_encoding="latin-1")
        if (claimed := int(header[236:244])) > edf.num_data_records:
            raise InputError(
                f"it is cut short: {edf.num_data_records:,} of {claimed:,} records are there; copy it again"
            )
        places = _record_places(edf) if header[195:197] == "+D" else None
        channels = [_channel(signal, places) for signal in edf.signals]
        try:
            start = edf.startdatetime
        except ValueError:  # the date is hidden or malformed
            start = None
        annotations = [Annotation(a.onset, a.text, a.duration) for a in edf.annotations]
    details = {"edf header": header, "edf start": start, "record seconds": edf.data_record_duration}
    return Recording(channels, start, _apply_marks(annotations, channels), details=details)


def _record_places(edf: Any) -> Array:
    """Where each record of a discontinuous file belongs. edfio has no public way to ask."""
    records = edf._timekeeping_signal.digital.reshape(edf.num_data_records, -1)
    onsets = np.array([float(record.tobytes().partition(b"\x14")[0]) for record in records])
    return (onsets - onsets[0]) / edf.data_record_duration


def _channel(signal: Any, places: Array | None) -> Channel:
    samples = signal.data
    samples.setflags(write=True)
    if places is not None:
        count = signal.samples_per_data_record
        firsts = np.rint(places * count).astype(int)
        if (np.diff(firsts) < count).any():
            raise InputError("its records overlap in time; export it again")
        check_memory(16 * (firsts[-1] + count), "filling in its pauses")
        samples = np.full(firsts[-1] + count, np.nan)
        samples[firsts[:, None] + np.arange(count)] = signal.data.reshape(-1, count)
    name, transducer = signal.label, signal.transducer_type
    if transducer.startswith(_FULL_LABEL):
        name, transducer = transducer.removeprefix(_FULL_LABEL).encode("latin-1").decode("unicode_escape"), ""
    ranges = (*signal.physical_range, *signal.digital_range)
    details = {"transducer": transducer, "prefiltering": signal.prefiltering, "ranges": ranges}
    return Channel(name, samples, signal.sampling_frequency, signal.physical_dimension, details)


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


def write(path: Path, recording: Recording) -> list[str]:
    kind, width = ("BDF", 3) if path.suffix.lower() == ".bdf" else ("EDF", 2)
    notes = left_out(recording, path.suffix)
    seconds, counts = _record_size(recording, known_rates(recording, path.suffix), notes)
    records = max(-(-len(c.samples) // count) for c, count in zip(recording.channels, counts, strict=True))
    headers, blocks, annotations = [], [], list(recording.annotations)
    for i, (channel, count) in enumerate(zip(recording.channels, counts, strict=True)):
        ranges = _ranges(channel, 8 * width, notes)
        step, origin = _calibration(*ranges)
        digital = steps.to_counts(bridge(channel.samples), step, origin, 0).clip(*ranges[2:])
        digital = np.pad(digital, (0, records * count - len(digital)), "edge")
        blocks.append(digital.view(np.uint8).reshape(-1, 4)[:, :width].reshape(records, -1))
        headers.append(_signal_header(channel, ranges, count, notes))
        marked = [("No data", first, last) for first, last in runs(np.isnan(channel.samples))]
        marked += [("Padding", len(channel.samples), len(digital))] * (len(digital) > len(channel.samples))
        tick = seconds / count
        annotations += [Annotation(a * tick, f"{what} in signal {i}", (b - a) * tick) for what, a, b in marked]
    start, before = recording.start, recording.details.get("edf header", "")
    plus = bool(annotations or (start and start.microsecond) or before[195:196] == "+")
    if plus:
        blocks.append(_annotation_block(annotations, records, seconds, start.microsecond / 1e6 if start else 0, width))
        top = 2 ** (8 * width - 1)
        headers.append([f"{kind} Annotations", "", "", -1, 1, -top, top - 1, "", blocks[-1].shape[1] // width, ""])
    reserved = f"{kind}+C" if plus else "24BIT" * (kind == "BDF")
    fields = [
        ("\xffBIOSEMI" if kind == "BDF" else "0", 8),
        (_identity(recording, plus, notes), 176),
        (256 * (len(headers) + 1), 8),
        (reserved, 44),
        (records, 8),
        (_number(seconds), 8),
        (len(headers), 4),
        *((header[i], size) for i, size in enumerate(_SIGNAL_FIELDS) for header in headers),
    ]
    with path.open("wb") as file:
        file.write("".join(_fitted(str(value), size).ljust(size) for value, size in fields).encode("latin-1"))
        file.write(np.hstack(blocks).data)
    return notes


def _fitted(text: str, size: int) -> str:
    return re.sub(r"[^ -~\xa0-\xff]", "?", text.replace("\u03bc", "µ"))[:size]


def _number(value: float, outward: int = 0) -> str:
    """`value` in eight characters: the nearest, or the next above (`outward` 1) or below (-1)."""
    for digits in range(8, 0, -1):
        rounded = float(f"{value:.{digits}g}")
        if (value - rounded) * outward > 0:
            rounded += outward * 10.0 ** (math.floor(math.log10(abs(value))) - digits + 1)
        plain = np.format_float_positional(rounded, digits, fractional=False, trim="-")
        for text in (plain, f"{rounded:.{digits}g}"):
            if len(text) <= 8:
                return text
    raise AssertionError("one digit always fits")


def _record_size(recording: Recording, rates: Sequence[float], notes: list[str]) -> tuple[float, list[int]]:
    """The seconds in a record, and the samples of each channel in it. Exact rates come first, then no padding."""
    slowest = int(np.argmin(rates))
    length, rate = len(recording.channels[slowest].samples), rates[slowest]
    ideal = min(rate * recording.details.get("record seconds", 1), max(30_000 * rate / sum(rates), 1), length)
    counts = np.union1d(np.arange(1, 30_001), max(round(ideal), 1))
    seconds = counts / rate
    places = 10.0 ** (6 - np.floor(np.log10(np.maximum(seconds, 1))))
    stored = np.maximum(np.rint(seconds * places), 1) / places
    each = stored[:, None] * np.array(sorted(set(rates)))
    error = np.abs(np.rint(each) / each - 1).max(axis=1)
    distance = np.abs(np.log10(counts / ideal))
    padded = (length % counts != 0) | (distance > 1)
    best = np.lexsort((distance, padded, np.maximum(error, 1e-11)))[0]
    if error[best] > 1e-5:
        raise InputError(f"EDF's records cannot hold rates of {sorted(set(rates))} Hz; write .npz or .mat")
    if error[best] > 1e-11:
        notes.append(f"The rate is stored with a relative error of {error[best]:.1g}.")
    return float(stored[best]), [round(stored[best] * fs) for fs in rates]


def _calibration(low: float, high: float, least: int, most: int) -> tuple[float, float]:
    step = (high - low) / (most - least)
    return step, low - least * step


def _ranges(channel: Channel, bits: int, notes: list[str]) -> tuple[float, float, int, int]:
    """The physical and the digital range: the channel's own where they serve, else the finest that hold it."""
    low, high = steps.extent(channel.samples)
    top, before, own_step = 2 ** (bits - 1), channel.details.get("ranges"), 0.0
    if before and before[0] != before[1] and before[2] < before[3]:
        own_step, origin = _calibration(*before)
        slack = abs(own_step) / 2
        inside = min(before[:2]) - slack <= low and high <= max(before[:2]) + slack
        if inside and -top <= before[2] and before[3] < top and steps.suffices(channel.samples, own_step, origin):
            return before
    if low == high:
        high += abs(low) or 1
    ranges = (float(_number(low, -1)), float(_number(high, 1)), -top, top - 1)
    if (step := _calibration(*ranges)[0]) > abs(own_step):
        notes.append(steps.rounding_note(channel.name, step, channel.unit))
    return ranges


def _signal_header(channel: Channel, ranges: Sequence[float], count: int, notes: list[str]) -> list[object]:
    transducer = channel.details.get("transducer", "")
    if (label := _fitted(channel.name, 16).rstrip()) != channel.name:
        full = _FULL_LABEL + channel.name.encode("unicode_escape").decode()
        kept = not transducer and len(full) <= 80
        transducer = full if kept else transducer
        notes.append(
            f"Channel {channel.name!r} is labelled {label!r}" + "; its transducer field has the rest" * kept + "."
        )
    if (unit := _fitted(channel.unit, 8)) != channel.unit:
        notes.append(f"The unit {channel.unit!r} is stored as {unit!r}.")
    prefiltering = channel.details.get("prefiltering", "")
    return [label, transducer, unit, *map(_number, ranges[:2]), *ranges[2:], prefiltering, count, ""]


def _identity(recording: Recording, plus: bool, notes: list[str]) -> str:
    """The patient, the recording, the date and the time."""
    start, before = recording.start, recording.details.get("edf header", "")
    if before and start == recording.details["edf start"] and (not plus or before[88:98] == "Startdate "):
        return before[8:184]
    patient, remarks = before[8:88].strip(), before[88:168].strip()
    if before[88:98] == "Startdate ":
        remarks = " ".join(remarks.split()[2:])
    else:  # EDF+ fixes the first words of both fields
        patient, remarks = f"X X X X {patient}", f"X X X {remarks}"
    date = f"{start.day:02}-{_MONTHS[start.month - 1]}-{start.year}" if start else "X"
    if start and start.tzinfo:
        notes.append(f"EDF has no time zone; the start is in {start.tzname()}.")
    clock = start or datetime(1985, 1, 1)
    return f"{patient:80.80}{f'Startdate {date} {remarks}':80.80}{clock:%d.%m.%y%H.%M.%S}"


def _annotation_block(annotations: list[Annotation], records: int, seconds: float, lead: float, width: int) -> Array:
    """Each record's time stamp, and an even share of the annotations, so that a crowd of them bloats no record."""

    def stamp(value: float, sign: bool = True) -> str:
        return np.format_float_positional(value, 12, trim="-", sign=sign)

    lists = [f"{stamp(round(lead + i * seconds, 7))}\x14\x14\0" for i in range(records)]
    for i, annotation in enumerate(sorted(annotations, key=lambda annotation: annotation.onset)):
        lasting = "" if annotation.duration is None else f"\x15{stamp(annotation.duration, sign=False)}"
        text = re.sub(r"[\0\x14\x15\n]", " ", annotation.text)
        lists[i * records // len(annotations)] += f"{stamp(lead + annotation.onset)}{lasting}\x14{text}\x14\0"
    encoded = [text.encode() for text in lists]
    size = -(-max(map(len, encoded)) // width) * width
    return np.array(encoded, f"S{size}").view(np.uint8).reshape(records, size)
