"""Moves a pipe's columns through denoisers or cancellers, in constant memory."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from stillwave.adaptive import FILTERS, Filter
from stillwave.cli import choices
from stillwave.cli.pipes import Pipe, warn
from stillwave.core.arrays import Array
from stillwave.core.axes import Series, roles
from stillwave.core.errors import InputError
from stillwave.core.recording import Channel, Recording
from stillwave.core.scaling import bridge
from stillwave.core.stream import Stream
from stillwave.loading import load

_ROWS_TO_KNOW_AN_AXIS = 32


@dataclass(frozen=True)
class Plan:
    reference: str | None
    channels: str | None
    method: str | None
    settings: dict[str, Any]
    taps: int | None
    model: str | None
    fs: float | None
    learn: int

    def least_width(self) -> int:
        listed = f"{self.reference or ''},{self.channels or ''}".split(",")
        return max([1 + bool(self.reference), *(int(word) + 1 for word in listed if word.strip().isdecimal())])

    def prototype(self) -> Any:
        """The stream that each channel gets a copy of, or None for a denoiser, which must learn its channel first."""
        if self.reference:
            if self.model:
                return Filter.load(self.model)
            return choices.build(FILTERS, self.method or "nlms", self.settings, fs=self.fs, taps=self.taps)
        from stillwave.denoising import METHODS

        if not self.model and self.method in (None, "auto"):
            return None
        chosen = load(self.model) if self.model else choices.build(METHODS, str(self.method), self.settings)
        if isinstance(chosen, Filter):
            raise InputError(f"{self.model} holds an adaptive filter, which cancels; name what it hears in --reference")
        if isinstance(chosen, Stream):
            return chosen
        if not hasattr(chosen, "stream"):
            able = ["auto", *(name for name in METHODS if hasattr(METHODS[name], "stream"))]
            raise InputError(f"method {self.method} needs the whole record; on a stream use one of {', '.join(able)}")
        return chosen.stream(self.fs) if self.model else chosen.stream()


def pump(pipe: Pipe, plan: Plan, save: str | None) -> None:
    prototype = plan.prototype()
    blocks = pipe.blocks()
    first = _gathered(blocks, plan.learn if prototype is None else 1)
    if pipe.may_hold_axis and not plan.channels and len(first) > 1 + bool(plan.reference):
        first = _gathered(chain([first], blocks), _ROWS_TO_KNOW_AN_AXIS)
    columns, heard = _columns(pipe, first, plan)
    flat = [i for i in columns if not np.ptp(bridge(first[i, : plan.learn]))] if prototype is None else []
    if 0 < len(flat) < len(columns):
        warn(f"Columns {', '.join(map(str, flat))} start flat, which teaches nothing, so they pass unchanged.")
        columns = [i for i in columns if i not in flat]
    if save and len(columns) > 1:
        raise InputError(f"--save holds one channel's state, and {len(columns)} are cleaned; name one in --channels")
    streams = [deepcopy(prototype) if prototype else _learnt(first[i, : plan.learn], plan) for i in columns]
    pipe.needed, early = [*columns, *heard], streams[0].latency

    def emit(rows: list[Array]) -> None:
        """What comes out before the first input has passed through is dropped, so each row keeps its own time."""
        nonlocal early
        cleaned = np.array(rows)
        pipe.emit(columns, cleaned[:, early:])
        early = max(early - cleaned.shape[1], 0)

    for block in chain([first], blocks):
        references = [block[heard[0]] if len(heard) == 1 else block[heard]] if heard else []
        emit([stream.process(block[i], *references) for i, stream in zip(columns, streams, strict=True)])
    if save:
        streams[0].save(save)
    emit([stream.flush() for stream in streams])
    pipe.close()


def _learnt(stretch: Array, plan: Plan) -> Any:
    from stillwave.denoising.live import Denoiser

    return Denoiser.fit(stretch, plan.fs)


def _gathered(blocks: Iterator[Array], rows: int) -> Array:
    """The first blocks, joined, up to at least `rows` rows or to the end of the input."""
    taken, count = [], 0
    for block in blocks:
        taken.append(block)
        if (count := count + block.shape[1]) >= rows:
            break
    if not taken:
        raise InputError("standard input holds no samples; pipe lines of numbers into it, or give --pcm")
    return np.concatenate(taken, axis=1)


def _columns(pipe: Pipe, first: Array, plan: Plan) -> tuple[list[int], list[int]]:
    """The columns to clean and the references. Numbers count all columns, from 0."""
    titled = zip(pipe.titles, first, strict=True)
    table = Recording([Channel(name or str(i), row, unit=unit) for i, ((name, unit), row) in enumerate(titled)])
    heard = choices.named(table, plan.reference) if plan.reference else []
    numeric = [i for i, row in enumerate(first) if not np.isnan(row).all()]
    series = [Series(pipe.titles[i][0], first[i], pipe.titles[i][1]) for i in numeric]
    kinds = (
        roles(series, ordered=first.shape[1] >= _ROWS_TO_KNOW_AN_AXIS)
        if pipe.may_hold_axis
        else ["signal"] * len(series)
    )
    signals = {i for i, kind in zip(numeric, kinds, strict=True) if kind == "signal"}
    columns, _ = choices.chosen(table, plan.channels, besides=[*heard, *(set(range(len(first))) - signals)])
    if not columns or set(columns) & set(heard):
        raise InputError("no column is left to clean; name one in --channels that is not in --reference")
    return columns, heard
