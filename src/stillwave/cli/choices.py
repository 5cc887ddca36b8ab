"""The channels that a command treats, and its further recordings. What is slow to import is imported on use."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import stillwave as sw
from stillwave.core.errors import InputError
from stillwave.data.declared import Hints

_BYTES_PER_SAMPLE = 36  # that a verb needs at the least


def named(recording: "sw.Recording", listed: str) -> list[int]:
    """The positions of the channels in "A,B". A name may itself hold a comma."""
    with suppress(InputError):
        return [recording.position(listed)]
    return sorted({recording.position(name.strip()) for name in listed.split(",")})


def chosen(recording: "sw.Recording", listed: str | None, besides: Sequence[int] = ()) -> tuple[list[int], list[str]]:
    """The channels to treat, and a note. Unless it is named, a channel that measures nothing is left alone."""
    from stillwave.data.schema.flags import note_on, set_aside

    if listed:
        return named(recording, listed), []
    free = [i for i in range(len(recording.channels)) if i not in besides]
    channels = [recording[i] for i in free]
    known = {i: channel.details["aside"] for i, channel in enumerate(channels) if "aside" in channel.details}
    aside = set_aside((channel.samples for channel in channels), known)
    return [i for k, i in enumerate(free) if k not in aside], note_on([channel.name for channel in channels], aside)


def in_memory(recording: "sw.Recording") -> "sw.Recording":
    """With an array in each channel, if there is room to work on them."""
    from stillwave.data.recording import loaded
    from stillwave.io.limits import check_memory

    check_memory(_BYTES_PER_SAMPLE * sum(len(channel.samples) for channel in recording.channels), "treating it")
    return loaded(recording)


def merged(recording: "sw.Recording", positions: Sequence[int], treated: Sequence["sw.Channel"]) -> "sw.Recording":
    new = dict(zip(positions, treated, strict=True))
    return recording.with_samples([new.get(i, channel).samples for i, channel in enumerate(recording.channels)])


def at_rate(recording: "sw.Recording", fs: float | None) -> "sw.Recording":
    return replace(recording, channels=[replace(channel, fs=fs) for channel in recording.channels])


def read_second(path: str, hints: Hints) -> "sw.Recording":
    """A reference or a noise sample. --fs is for the input, so here it stands in only for a rate that is not stated."""
    recording = sw.read(path, decimal=hints.decimal, encoding=hints.encoding, na_values=hints.declared.na_values)
    unstated = recording.rate_assumed or not recording[0].fs
    return at_rate(recording, hints.fs) if hints.fs and unstated else recording


def cleaning_figures(before: "sw.Recording", removed: "sw.Recording") -> list[dict[str, Any]]:
    """For each channel, the deviation of what was removed, in its unit and as a share of its own."""
    from stillwave.data.containers import unpack
    from stillwave.dsp.scaling import deviation

    figures, readings = [], unpack(before).readings("").rows  # codes for "no reading" are no part of the deviation
    for channel, row, taken in zip(before.channels, readings, removed.channels, strict=True):
        size, whole = deviation(taken.samples), deviation(row)
        about = {"name": channel.name, "unit": channel.unit, "fs": channel.fs, "samples": len(channel.samples)}
        figures.append({**about, "removed": size, "share": size / whole if whole else 0.0})
    return figures
