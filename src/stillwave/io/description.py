"""Names, units, rates, start and annotations as text, for formats that have no field for them."""

import json
import re
import warnings
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from itertools import chain, count
from typing import Any

import numpy as np

from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.data.recording import Annotation, Axis, Channel, Recording

_TIMED = re.compile(r"(?s)(.*) \[at (-?[\d.]+(?:e[-+]\d+)?) s(?: for ([\d.]+(?:e[-+]\d+)?) s)?\]")


def describe(recording: Recording, annotations: bool = True) -> str:
    """One line of ASCII JSON."""
    described = {
        "stillwave": 1,
        "channels": [[c.name, c.unit, c.fs and float(c.fs), len(c.samples)] for c in recording.channels],
        "start": recording.start and recording.start.isoformat(),
        "axis": recording.axis and [recording.axis.name, recording.axis.unit],
    }
    if own := {i: [axis.name, axis.unit] for i, c in enumerate(recording.channels) if (axis := c.details.get("axis"))}:
        described["axes"] = own
    if annotations:
        described["annotations"] = [(a.onset, a.text, a.duration) for a in recording.annotations]
    return json.dumps(described, default=float)


def is_description(text: str) -> bool:
    return text.startswith('{"stillwave": 1,')


def restore(recording: Recording, text: str) -> Recording:
    """`recording` as `text` describes it, unless another program has since cut or resampled the channels."""
    if not is_description(text) or len((described := json.loads(text))["channels"]) != len(recording.channels):
        return recording
    channels: list[Channel] = []
    for channel, (name, unit, fs, length) in zip(recording.channels, described["channels"], strict=True):
        if len(channel.samples) < length or (channel.fs and fs and abs(channel.fs - fs) > 1):
            return recording
        if len(samples := channel.samples) > length:
            samples, padding = np.split(np.asarray(samples), [length])
            if not np.isnan(padding).all():
                return recording
        if own := channel.details.get("axis"):
            title, its_unit = described["axes"][str(len(channels))]
            channel = replace(channel, details={"axis": replace(own, name=title, unit=its_unit)})
        channels.append(replace(channel, name=name, unit=unit, fs=fs, samples=samples))
    listed, axis = described.get("annotations"), recording.axis
    return replace(
        recording,
        channels=channels,
        axis=axis and replace(axis, name=described["axis"][0], unit=described["axis"][1]),
        start=described["start"] and datetime.fromisoformat(described["start"]),
        annotations=recording.annotations if listed is None else [Annotation(*fields) for fields in listed],
    )


def label_at(annotation: Annotation, onset: float) -> str:
    """The text to store at `onset`. It spells out the timing where that place does not give all of it."""
    if annotation.duration is None and abs(annotation.onset - onset) < 1e-9 and annotation.text.strip():
        return annotation.text
    lasting = "" if annotation.duration is None else f" for {float(annotation.duration)} s"
    return f"{annotation.text} [at {float(annotation.onset)} s{lasting}]"


def annotation_at(label: str, onset: float) -> Annotation:
    """The inverse of `label_at`."""
    timed = _TIMED.fullmatch(label)
    if not timed:
        return Annotation(onset, label)
    return Annotation(float(timed[2]), timed[1], float(timed[3]) if timed[3] else None)


def at_rate(annotations: Iterable[Annotation], old: float, new: float) -> tuple[Annotation, ...]:
    """Annotations at the same samples, where those turn out to be at the rate `new`."""
    return tuple(
        replace(a, onset=a.onset * (old / new), duration=a.duration and a.duration * (old / new)) for a in annotations
    )


@contextmanager
def library_notes() -> Iterator[list[str]]:
    """What a library warns of inside the block, as notes, once the block is left."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield notes
    about_the_file = (w for w in caught or () if issubclass(w.category, UserWarning | RuntimeWarning))
    notes += dict.fromkeys(" ".join(str(w.message).split()).rstrip(".") + "." for w in about_the_file)


def known_rates(recording: Recording, suffix: str) -> list[float]:
    rates = [channel.fs for channel in recording.channels if channel.fs]
    if len(rates) < len(recording.channels):
        raise InputError(
            f"{suffix} needs a sample rate, and none is known; give ", Option("fs"), ", or write .csv or .npz"
        )
    return rates


def left_out(recording: Recording, suffix: str, axis_kept: bool = False) -> list[str]:
    """A note on what of a table is lost in a format that holds only evenly spaced channels."""
    lost = list(recording.details.get("other columns", ()))
    if recording.axis and not axis_kept and not recording.details.get("even"):
        lost.insert(0, recording.axis.name)
    return [f"{suffix} has no place for the columns {quoted(lost)}; a table format keeps them."] if lost else []


def decoded(text: bytes) -> str:
    """Whatever their formats ask for, files hold UTF-8 or Latin-1."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1")


def outline(recording: Recording, rates: bool = True) -> tuple[Any, ...]:
    """All about a recording but its samples. While that stays the same, they can go back where they came from."""
    channels = [(c.name, c.unit, c.fs if rates else None, len(c.samples)) for c in recording.channels]
    return channels, recording.start, tuple(recording.annotations)


def with_details(recording: Recording, **details: Any) -> Recording:
    return replace(recording, details={**recording.details, **details})


def with_axes(recording: Recording, axes: Sequence[Axis | None]) -> Recording:
    """With the axis of each channel, which is the recording's own where all share it."""
    first = axes[0]
    if first and all(axis is first or (axis and np.array_equal(axis.values, first.values)) for axis in axes):
        return replace(recording, axis=first)
    channels = [
        replace(c, details={"axis": own}) if own else c for c, own in zip(recording.channels, axes, strict=True)
    ]
    return replace(recording, channels=channels)


def unlike(name: str, taken: Container[str]) -> str:
    """`name`, with a number if that is taken."""
    return next(each for each in chain([name], (f"{name} {i}" for i in count(2))) if each not in taken)


def quoted(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))
