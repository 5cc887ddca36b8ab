"""The channels that a command treats, and its further recordings. What is slow to import is imported on use."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import stillwave as sw
from stillwave.cli.verb import Treated
from stillwave.core.errors import InputError
from stillwave.data.declared import Hints

_BYTES_PER_SAMPLE = 36  # that a verb needs at the least


def named(recording: "sw.Recording", listed: str) -> list[int]:
    """The positions of the channels in "A,B". A name may itself hold a comma."""
    with suppress(InputError):
        return [recording.position(listed)]
    return sorted({recording.position(name.strip()) for name in listed.split(",")})


def chosen(
    recording: "sw.Recording", listed: str | None, besides: Collection[int] = ()
) -> tuple["sw.Recording", list[int]]:
    """The channels to treat. Unless it is named, one that measures nothing is left alone, and the recording says so."""
    from stillwave.data.schema.flags import set_aside

    if listed:
        return recording, named(recording, listed)
    free = {i: channel for i, channel in enumerate(recording.channels) if i not in besides}
    aside, notes = set_aside(free)
    return recording.noting(*notes), [i for i in free if i not in aside]


def in_memory(recording: "sw.Recording") -> "sw.Recording":
    """With an array in each channel, if there is room to work on them."""
    from stillwave.data.recording import loaded
    from stillwave.io.limits import check_memory

    check_memory(_BYTES_PER_SAMPLE * sum(len(channel.samples) for channel in recording.channels), "treating it")
    return loaded(recording)


def at_rate(recording: "sw.Recording", fs: float | None) -> "sw.Recording":
    return replace(recording, channels=[replace(channel, fs=fs) for channel in recording.channels])


def read_second(path: str, hints: Hints) -> "sw.Recording":
    """A reference or a noise sample. --fs is for the input, so here it stands in only for a rate that is not stated."""
    recording = sw.read(path, decimal=hints.decimal, encoding=hints.encoding, na_values=hints.declared.na_values)
    unstated = recording.rate_assumed or not recording[0].fs
    return at_rate(recording, hints.fs) if hints.fs and unstated else recording


def treated(
    recording: "sw.Recording", positions: Sequence[int], noisy: "sw.Recording", result: "sw.Cleaned"
) -> Treated:
    """With the `noisy` channels, which are at these `positions`, cleaned."""
    from stillwave.data.codes import without_codes
    from stillwave.dsp.scaling import deviation

    rows, figures = [channel.samples for channel in recording.channels], []
    for k, (i, channel) in enumerate(zip(positions, noisy.channels, strict=True)):
        rows[i] = result.signal[k].samples
        size, whole = deviation(result.removed[k].samples), deviation(without_codes(channel.samples))
        about = {"name": channel.name, "unit": channel.unit, "fs": channel.fs, "samples": len(channel.samples)}
        figures.append({**about, "removed": size, "share": size / whole if whole else 0.0})
    return Treated(recording.with_samples(rows), result, figures)
