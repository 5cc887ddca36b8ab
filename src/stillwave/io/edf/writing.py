"""Writes EDF and BDF, since edfio refuses what real files hold: pauses, inverted and very small ranges.

The format has no missing value and holds whole records only, so annotations mark gaps and padding.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time
from pathlib import Path

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.recording import Annotation, Channel, Recording
from stillwave.dsp.scaling import bridge, runs
from stillwave.io import steps
from stillwave.io.description import known_rates, left_out
from stillwave.io.edf.annotations import encode
from stillwave.io.edf.reading import FULL_LABEL, Source, sample_places
from stillwave.io.edf.records import Records, continuous, number, with_pauses

_IDENTITY_FIELDS, _SIGNAL_FIELDS = (80, 80, 16), (16, 80, 8, 8, 8, 8, 8, 80, 8, 32)
_IN_ASCII = str.maketrans({"\u03bc": "u", "°": "deg", "Ω": "Ohm", "\u2212": "-"})
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")


def write(path: Path, recording: Recording) -> list[str]:
    kind, width = ("BDF", 3) if path.suffix.lower() == ".bdf" else ("EDF", 2)
    notes, source = left_out(recording, path.suffix), recording.details.get("edf")
    rates = known_rates(recording, path.suffix)
    records = with_pauses(recording, rates, source) or continuous(recording, rates, source, notes)
    headers, blocks, annotations = [], [], list(recording.annotations)
    for i, (channel, count) in enumerate(zip(recording.channels, records.counts, strict=True)):
        channel = replace(channel, samples=np.asarray(channel.samples))
        ranges = _ranges(channel, 8 * width, notes)
        digital, marks = _stored(channel.samples, ranges, records, count)
        blocks.append(digital.view(np.uint8).reshape(-1, 4)[:, :width].copy().reshape(len(records.places), -1))
        headers.append(_signal_header(channel, ranges, count, notes))
        tick = records.seconds / count
        annotations += [Annotation(a * tick, f"{what} in signal {i}", (b - a) * tick) for what, a, b in marks]
    clock = recording.start or recording.details.get("time of day")
    plus = bool(annotations or (clock and clock.microsecond) or (source and source.header[195] == "+"))
    identity, lead = _identity(recording, source, plus, notes)
    if plus:
        blocks.append(encode(annotations, lead + records.places * records.seconds, width))
        top = 2 ** (8 * width - 1)
        headers.append([f"{kind} Annotations", "", "", -1, 1, -top, top - 1, "", blocks[-1].shape[1] // width, ""])
    reserved = f"{kind}+{'D' if records.discontinuous else 'C'}" if plus else "24BIT" * (kind == "BDF")
    fields = [
        *zip(identity, _IDENTITY_FIELDS, strict=True),
        (256 * (len(headers) + 1), 8),
        (reserved, 44),
        (len(records.places), 8),
        (number(records.seconds), 8),
        (len(headers), 4),
        *((header[i], size) for i, size in enumerate(_SIGNAL_FIELDS) for header in headers),
    ]
    with path.open("wb") as file:
        file.write(b"\xffBIOSEMI" if kind == "BDF" else b"0       ")
        file.write("".join(_fitted(str(value), size).ljust(size) for value, size in fields).encode())
        steps.write_side_by_side(file, blocks)
    return list(dict.fromkeys(notes))


def _stored(
    samples: Array, ranges: tuple[float, float, int, int], records: Records, count: int
) -> tuple[Array, list[tuple[str, int, int]]]:
    """The counts that fill the records, and the stretches among them that are no samples."""
    digital = steps.to_counts(bridge(samples), *_calibration(*ranges), 0).clip(*ranges[2:])
    missing = np.isnan(samples)
    if records.discontinuous:
        recorded = np.zeros(len(samples), bool)
        recorded[sample_places(records.places, count)] = True
        digital, missing = digital[recorded], missing & recorded
    marks = [("No data", first, last) for first, last in runs(missing)]
    if padding := len(records.places) * count - len(digital):
        marks.append(("Padding", len(digital), len(digital) + padding))
    return np.pad(digital, (0, padding), "edge"), marks


def _fitted(text: str, size: int) -> str:
    """The specification allows printable ASCII only, and EDFlib holds a file to that. Letters lose their accents."""
    letters = unicodedata.normalize("NFKD", text).translate(_IN_ASCII)
    return re.sub(r"[^ -~]", "?", re.sub("[\u0300-\u036f]", "", letters))[:size]


def _calibration(low: float, high: float, least: int, most: int) -> tuple[float, float]:
    step = (high - low) / (most - least)
    return step, low - least * step


def _ranges(channel: Channel, bits: int, notes: list[str]) -> tuple[float, float, int, int]:
    """The physical and the digital range: the channel's own where they serve, else the finest that hold it."""
    low, high = steps.extent(channel.samples)
    top, before, own_step = 2 ** (bits - 1), channel.details.get("ranges"), 0.0
    if before and before[2] < before[3]:
        own_step, origin = _calibration(*before)
        slack = abs(own_step) / 2
        inside = min(before[:2]) - slack <= low and high <= max(before[:2]) + slack
        if inside and -top <= before[2] and before[3] < top and steps.suffices(channel.samples, own_step, origin):
            return before
    if high - low < 2 * top and steps.on_grid(channel.samples, 1):  # readers take trigger codes as they are stored
        first = -top if -top <= low and high < top else round(low)
        if all(float(number(end)) == end for end in (first, first + 2 * top - 1)):
            return first, first + 2 * top - 1, -top, top - 1
    if low == high:
        high += abs(low) or 1
    ranges = (float(number(low, -1)), float(number(high, 1)), -top, top - 1)
    if (step := _calibration(*ranges)[0]) > abs(own_step):
        notes.append(steps.rounding_note(channel.name, step, channel.unit))
    return ranges


def _signal_header(channel: Channel, ranges: Sequence[float], count: int, notes: list[str]) -> list[object]:
    transducer = channel.details.get("transducer", "")
    if (label := _fitted(channel.name, 16).rstrip()) != channel.name:
        full = FULL_LABEL + channel.name.encode("unicode_escape").decode()
        kept = not transducer and len(full) <= 80
        transducer = full if kept else transducer
        notes.append(
            f"Channel {channel.name!r} is labelled {label!r}" + "; its transducer field has the rest" * kept + "."
        )
    if (unit := _fitted(channel.unit, 8)) != channel.unit:
        notes.append(f"The unit {channel.unit!r} is stored as {unit!r}.")
    prefiltering = channel.details.get("prefiltering", "")
    return [label, transducer, unit, *map(number, ranges[:2]), *ranges[2:], prefiltering, count, ""]


def _identity(recording: Recording, source: Source | None, plus: bool, notes: list[str]) -> tuple[list[str], float]:
    """The patient, the recording, the date and the time; and the seconds from that time to the first record."""
    start, before = recording.start, source.header if source else ""
    patient, remarks = before[8:88].strip(), before[88:168].strip()
    conforms = remarks.startswith("Startdate ")
    if source and start == source.start and (conforms or not plus):
        return [patient, remarks, before[168:184]], source.lead
    if conforms:
        remarks = " ".join(remarks.split()[2:])
    else:  # EDF+ fixes the first words of both fields
        patient, remarks = f"X X X X {patient}", f"X X X {remarks}"
    day = f"{start.day:02}-{_MONTHS[start.month - 1]}-{start.year}" if start else "X"
    if start and start.tzinfo:
        notes.append(f"EDF has no time zone; the start is in {start.tzname()}.")
    clock = start or datetime.combine(date(1985, 1, 1), recording.details.get("time of day") or time())
    return [patient, f"Startdate {day} {remarks}", f"{clock:%d.%m.%y%H.%M.%S}"], clock.microsecond / 1e6
