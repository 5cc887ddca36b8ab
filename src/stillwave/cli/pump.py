"""Moves a pipe's columns through denoisers or cancellers, in constant memory."""

import os
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from stillwave.adaptive import FILTERS, Filter
from stillwave.adaptive.table import default_filter
from stillwave.cli import choices, terminal
from stillwave.cli.pipes import Pipe, warn
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_positive
from stillwave.core.stream import Stream
from stillwave.data.recording import Channel, Recording
from stillwave.io.files import check_target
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
    save: str | None
    fitting: dict[str, Any]
    """The keywords of `Denoiser.fit` that the user gave."""

    def check(self, overwrite: bool) -> None:
        """Refuse now what would otherwise fail, or be ignored, once the input is gone."""
        if self.settings and not self.reference and self.method in (None, "auto"):
            raise InputError(
                f"the default denoiser has no setting {min(self.settings)!r}; leave out --set, or name a --method"
            )
        if self.fitting and (self.reference or self.model or self.method not in (None, "auto")):
            raise InputError(f"--{min(self.fitting)} is for the default denoiser; leave it out, or the other options")
        if self.fitting.get("kind", "speech") != "speech":
            raise InputError(f"--kind is {self.fitting['kind']!r}, but a stream knows only speech; leave it out")
        if self.fs is not None:
            check_positive("--fs", self.fs)
        elif "kind" in self.fitting:
            raise InputError("--kind needs the sample rate; give it with --fs")
        if self.taps is not None and (self.model or not self.reference):
            raise InputError("--taps is the length of a new adaptive filter; give it with --reference and no --model")
        if self.save:
            check_target(Path(self.save), [], overwrite)
            folder = Path(self.save).absolute().parent
            if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
                raise InputError(
                    f"--save is {self.save}, but {folder} is no folder that may be written to; name another"
                )

    def least_width(self) -> int:
        listed = f"{self.reference or ''},{self.channels or ''}".split(",")
        return max([1 + bool(self.reference), *(int(word) + 1 for word in listed if word.strip().isdecimal())])

    def prototype(self) -> Any:
        """The stream that each channel gets a copy of, or None for a denoiser, which must learn its channel first."""
        if self.reference:
            if self.model:
                return Filter.load(self.model)
            method = self.method or default_filter(self.taps, self.fs)
            return choices.build(FILTERS, method, self.settings, fs=self.fs, taps=self.taps)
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


def pump(pipe: Pipe, plan: Plan, prototype: Any) -> None:
    """However it ends, each row that was read is written: cleaned if it could be, and else as it came."""
    try:
        _clean(pipe, plan, prototype)
    finally:
        with suppress(BrokenPipeError):
            pipe.release()
    pipe.close()


def _clean(pipe: Pipe, plan: Plan, prototype: Any) -> None:
    blocks = pipe.blocks()
    first = _gathered(blocks, 1 if prototype else plan.learn)
    if not first.size:
        raise InputError("standard input holds no samples; pipe lines of numbers into it, or give --pcm")
    if not plan.channels and pipe.has_schema and len(first) > 1 + bool(plan.reference):
        first = _gathered(chain([first], blocks), _ROWS_TO_KNOW_AN_AXIS)
    columns, heard = _columns(pipe, first, plan)
    if plan.save and len(columns) > 1:
        raise InputError(f"--save holds one channel's state, and {len(columns)} are cleaned; name one in --channels")
    streams = {i: deepcopy(prototype) for i in columns} if prototype else _learnt(first, columns, plan)
    if not streams:
        warn("The first rows are too few or too flat to learn from. Rows pass unchanged until there is more.")
    while not streams and first.size:
        pipe.emit([], first[:0])
        first = _gathered(blocks, plan.learn)
        streams = _learnt(first, columns, plan) if first.size else {}
    if streams:
        _run(pipe, chain([first[[*streams, *heard]]], blocks), streams, heard, plan.save)
    elif plan.save:
        raise InputError(f"nothing was learnt, so {plan.save} is not written; give some thousands of rows that vary")


def _run(pipe: Pipe, blocks: Iterator[Array], streams: dict[int, Any], heard: list[int], save: str | None) -> None:
    leader = next(iter(streams.values()))
    pipe.needed, columns, early = [*streams, *heard], list(streams), leader.latency

    def emit(rows: list[Array]) -> None:
        """What comes out before the first input has passed through is dropped, so each row keeps its own time."""
        nonlocal early
        pipe.emit(columns, np.array(rows)[:, early:])
        early = max(early - len(rows[0]), 0)

    try:
        for block in blocks:
            references = [block[-1] if len(heard) == 1 else block[len(columns) :]] if heard else []
            emit([stream.process(block[i], *references) for i, stream in enumerate(streams.values())])
    except BrokenPipeError:  # Ctrl-C also ends the program that reads our output
        if save:
            leader.save(save)
        raise
    try:
        if save:
            leader.save(save)
    finally:
        emit([stream.flush() for stream in streams.values()])


def _learnt(first: Array, columns: list[int], plan: Plan) -> dict[int, Any]:
    """A denoiser for each of the columns that teaches one."""
    from stillwave.denoising.streams.live import Denoiser

    streams, causes = {}, {}
    for i in columns:
        try:
            streams[i] = Denoiser.fit(first[i, : plan.learn], plan.fs, **plan.fitting)
        except InputError as error:
            causes[i] = terminal.explain(error)
    if causes and streams:
        warn(f"Columns {', '.join(map(str, causes))} pass unchanged: {next(iter(causes.values()))}.")
    return streams


def _gathered(blocks: Iterator[Array], rows: int) -> Array:
    """The first blocks, joined, up to at least `rows` rows or to the end of the input."""
    taken, count = [], 0
    for block in blocks:
        taken.append(block)
        if (count := count + block.shape[1]) >= rows:
            break
    return np.concatenate(taken, axis=1) if taken else np.empty((0, 0))


def _columns(pipe: Pipe, first: Array, plan: Plan) -> tuple[list[int], list[int]]:
    """The columns to clean and the references. Numbers count all columns, from 0."""
    titled = zip(pipe.titles, first, strict=True)
    table = Recording([Channel(name or str(i), row, unit=unit) for i, ((name, unit), row) in enumerate(titled)])
    heard = choices.named(table, plan.reference) if plan.reference else []
    signals = {i for i in pipe.signals() if not np.isnan(first[i]).all()}
    columns, _ = choices.chosen(table, plan.channels, besides=[*heard, *(set(range(len(first))) - signals)])
    if not columns or set(columns) & set(heard):
        raise InputError("no column is left to clean; name one in --channels that is not in --reference")
    return columns, heard
