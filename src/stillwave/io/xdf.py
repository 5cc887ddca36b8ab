"""XDF, as the Lab Streaming Layer records it, through pyxdf, which brings the streams onto one clock."""

import logging
from collections import Counter
from dataclasses import replace
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np

from stillwave.core.errors import InputError
from stillwave.data.declared import Hints
from stillwave.data.recording import Annotation, Axis, Channel, Recording
from stillwave.io.formats import optional
from stillwave.io.limits import check_memory


def read(path: Path, hints: Hints) -> Recording:
    logger, log = logging.getLogger("pyxdf"), BufferingHandler(2**62)
    logger.addHandler(log)
    try:
        streams = [each for each in optional("pyxdf").load_xdf(path)[0] if len(each["time_stamps"])]
    finally:
        logger.removeHandler(log)
    damaged = any(record.levelno >= logging.ERROR for record in log.buffer)
    notes = ["It is damaged or cut short; the parts that are whole are read."] * damaged
    if not (signals := [each for each in streams if not _holds_markers(each)]):
        raise InputError("it holds no stream of samples; give the recording that its markers belong to")
    chief = max(signals, key=lambda each: each["time_series"].size)["time_stamps"]
    during = [each["time_stamps"][0] <= chief[-1] and each["time_stamps"][-1] >= chief[0] for each in signals]
    start = min(each["time_stamps"][0] for each, overlaps in zip(signals, during, strict=True) if overlaps)
    found = []
    for stream, overlaps in zip(signals, during, strict=True):
        name = _text(stream["info"], "name")
        notes += [f"The stream {name!r} lies outside the time of the others, and starts at its own 0."] * (not overlaps)
        found += [(name, each) for each in _channels(stream, start if overlaps else stream["time_stamps"][0])]
    names = Counter(channel.name for _, channel in found)
    channels = [each if names[each.name] == 1 else replace(each, name=f"{name} {each.name}") for name, each in found]
    annotations = [
        Annotation(float(stamp - start), " ".join(map(str, values)))
        for stream in filter(_holds_markers, streams)
        for stamp, values in zip(stream["time_stamps"], stream["time_series"], strict=True)
    ]
    return Recording(channels, None, sorted(annotations, key=lambda each: each.onset), notes)


def _find(element: Any, *tags: str) -> list[Any]:
    """The XML elements at a path. pyxdf gives each as a dict of lists, as its text, or as None."""
    found = element.get(tags[0], []) if isinstance(element, dict) else []
    return [inner for each in found for inner in _find(each, *tags[1:])] if tags[1:] else found


def _text(element: Any, tag: str) -> str:
    return "".join(str(each or "").strip() for each in _find(element, tag)[:1])


def _holds_markers(stream: Any) -> bool:
    info = stream["info"]
    codes = _text(info, "channel_format").startswith("int") or "marker" in _text(info, "type").casefold()
    return _text(info, "channel_format") == "string" or (codes and not float(_text(info, "nominal_srate")))


def _channels(stream: Any, start: float) -> list[Channel]:
    """At a regular rate, the time before the stream began and its breaks are gaps. Otherwise it keeps its stamps."""
    info, seconds, rows = stream["info"], stream["time_stamps"] - start, stream["time_series"].T
    nominal, lost = float(_text(info, "nominal_srate")), np.zeros(len(seconds), int)
    if fs := nominal and float(f"{info['effective_srate'] or nominal:.9g}"):
        for first, _ in info["segments"]:
            lost[first] = round(seconds[first] * fs) - first
    places = np.arange(len(seconds)) + np.maximum.accumulate(lost.clip(0))
    check_memory(16 * len(rows) * places[-1], "filling in its breaks")
    samples = np.full((len(rows), places[-1] + 1), np.nan, "f" if rows.dtype.char == "f" else float)
    samples[:, places] = rows
    listed = _find(info, "desc", "channels", "channel")
    details, channels = {} if fs else {"axis": Axis("time", seconds, "s")}, []
    for i, row in enumerate(samples):
        about = listed[i] if len(listed) == len(rows) else None
        name = _text(about, "label") or _text(info, "name") + f" {i}" * (len(rows) > 1)
        channels.append(Channel(name, row, fs or None, _text(about, "unit").replace("microvolts", "µV"), details))
    return channels
