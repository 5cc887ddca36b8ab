"""Turns the words of an option into a method, a list of channels or a recording."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from stillwave.core.errors import InputError
from stillwave.core.methods import MethodTable
from stillwave.data.recording import Recording
from stillwave.data.schema.flags import note_on, set_aside
from stillwave.io import read
from stillwave.io.formats import Hints


def parse_settings(pairs: Sequence[str] | None) -> dict[str, Any]:
    settings = {}
    for pair in pairs or ():
        key, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--set got {pair!r}; give KEY=VALUE, as in --set window=7")
        value: Any = text
        with suppress(ValueError, SyntaxError, TypeError):
            value = ast.literal_eval(text.capitalize() if text in ("true", "false", "none") else text)
        settings[key.strip().replace("-", "_")] = value
    return settings


def build(table: MethodTable, name: str, settings: dict[str, Any], **offered: Any) -> Any:
    """A configured method. It takes those of the `offered` values that it has a setting for."""
    known = table.defaults(table.listed(name))
    try:
        return table.build(name, **{k: v for k, v in offered.items() if k in known and v is not None} | settings)
    except TypeError as error:
        raise InputError(f"method {name} cannot be built ({error}); see `stillwave methods` for its settings") from None


def check_alone(model: str | None, method: str | None, settings: Sequence[str] | None) -> None:
    if model and (method or settings):
        raise InputError("--model brings its own method and settings; leave out --method and --set")


def named(recording: Recording, listed: str) -> list[int]:
    """The positions of the channels in "A,B". A name may itself hold a comma."""
    with suppress(InputError):
        return [recording.position(listed)]
    return sorted({recording.position(name.strip()) for name in listed.split(",")})


def chosen(recording: Recording, listed: str | None, besides: Sequence[int] = ()) -> tuple[list[int], list[str]]:
    """The channels to treat, and a note. Unless it is named, a channel that measures nothing is left alone."""
    if listed:
        return named(recording, listed), []
    free = [i for i in range(len(recording.channels)) if i not in besides]
    channels = [recording[i] for i in free]
    known = {i: channel.details["aside"] for i, channel in enumerate(channels) if "aside" in channel.details}
    aside = set_aside((channel.samples for channel in channels), known)
    return [i for k, i in enumerate(free) if k not in aside], note_on([channel.name for channel in channels], aside)


def merged(recording: Recording, positions: Sequence[int], treated: Recording) -> Recording:
    new = dict(zip(positions, treated.channels, strict=True))
    return recording.with_samples([new.get(i, channel).samples for i, channel in enumerate(recording.channels)])


def at_rate(recording: Recording, fs: float | None) -> Recording:
    return replace(recording, channels=[replace(channel, fs=fs) for channel in recording.channels])


def read_second(path: str, hints: Hints) -> Recording:
    """A reference or a noise sample. --fs is for the input, so here it stands in only for a rate that is not stated."""
    recording = read(path, decimal=hints.decimal, encoding=hints.encoding, na_values=hints.declared.na_values)
    unstated = recording.rate_assumed or not recording[0].fs
    return at_rate(recording, hints.fs) if hints.fs and unstated else recording
