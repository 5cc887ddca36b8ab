"""Moves a pipe's columns through denoisers or cancellers, in constant memory."""

import signal
from collections.abc import Iterator
from copy import deepcopy
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

import stillwave as sw
from stillwave.adaptive.table import FILTERS, default_filter
from stillwave.cli import choices, stream, terminal
from stillwave.cli.pipes import Ends, PCMPipe, Pipe, warn
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.stream import Stream

_ROWS_TO_KNOW_AN_AXIS = 32


def pump(plan: stream.Stream) -> None:
    """However it ends, each row that was read is written: cleaned if it could be, and else as it came."""
    prototype, ends = None if plan.learns else _prototype(plan), Ends()
    if plan.pcm:
        pipe: Pipe = PCMPipe(ends, plan.pcm, plan.least_width if plan.width is None else plan.width)
    else:
        from stillwave.cli.lines import TextPipe

        pipe = TextPipe(ends, plan)
    with terminal.handling(ends.stop, signal.SIGINT, signal.SIGTERM):
        try:
            _clean(pipe, plan, prototype)
        except InputError as error:
            if not ends.stopped:
                raise
            warn(terminal.explain(error))
        finally:
            pipe.release()
    if ends.stopped:
        raise KeyboardInterrupt


def _prototype(plan: stream.Stream) -> Any:
    """The stream that each channel gets a copy of."""
    if plan.reference and plan.model:
        return sw.adaptive.load(plan.model)
    if plan.reference:
        name = default_filter(plan.taps, plan.fs) if plan.method == "auto" else plan.method
        return plan.built(FILTERS, name, fs=plan.fs, taps=plan.taps)
    chosen = sw.load(plan.model) if plan.model else plan.built(sw.denoising.METHODS)
    if isinstance(chosen, sw.adaptive.Filter):
        raise InputError(f"{plan.model} holds an adaptive filter, which cancels; name what it hears in --reference")
    if isinstance(chosen, Stream):
        return chosen
    if not hasattr(chosen, "stream"):
        able = ["auto", *(name for name, method in sw.denoising.METHODS.items() if hasattr(method, "stream"))]
        raise InputError(f"method {plan.method} needs the whole record; on a stream use one of {', '.join(able)}")
    return chosen.stream(plan.fs) if plan.model else chosen.stream()


def _clean(pipe: Pipe, plan: stream.Stream, prototype: Any) -> None:
    blocks = pipe.blocks()
    first = _gathered(blocks, 1 if prototype else plan.learn)
    if not first.size:
        raise InputError("standard input holds no samples; pipe lines of numbers into it, or give --pcm")
    if not (plan.channels or plan.pcm) and len(first) > 1 + bool(plan.reference):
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


def _run(pipe: Pipe, blocks: Iterator[Array], streams: dict[int, Any], heard: list[int], save: Path | None) -> None:
    leader = next(iter(streams.values()))
    pipe.needed, columns, early = [*streams, *heard], list(streams), leader.latency

    def emit(rows: list[Array]) -> None:
        """What comes out before the first input has passed through is dropped, so each row keeps its own time."""
        nonlocal early
        pipe.emit(columns, np.array(rows)[:, early:])
        early = max(early - len(rows[0]), 0)

    for block in blocks:
        references = [block[-1] if len(heard) == 1 else block[len(columns) :]] if heard else []
        emit([each.process(block[i], *references) for i, each in enumerate(streams.values())])
    try:
        if save:
            leader.save(save)
    finally:
        emit([each.flush() for each in streams.values()])


def _learnt(first: Array, columns: list[int], plan: stream.Stream) -> dict[int, Any]:
    """A denoiser for each of the columns that teaches one."""
    streams, causes = {}, {}
    for i in columns:
        try:
            streams[i] = sw.Denoiser.fit(first[i, : plan.learn], plan.fs, **plan.fitting)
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


def _columns(pipe: Pipe, first: Array, plan: stream.Stream) -> tuple[list[int], list[int]]:
    """The columns to clean and the references. Numbers count all columns, from 0."""
    titled = zip(pipe.titles, first, strict=True)
    table = sw.Recording([sw.Channel(name or str(i), row, unit=unit) for i, ((name, unit), row) in enumerate(titled)])
    heard = choices.named(table, plan.reference) if plan.reference else []
    signals = {i for i in pipe.signals() if not np.isnan(first[i]).all()}
    _, columns = choices.chosen(table, plan.channels, besides=[*heard, *(set(range(len(first))) - signals)])
    if not columns or set(columns) & set(heard):
        raise InputError("no column is left to clean; name one in --channels that is not in --reference")
    return columns, heard
