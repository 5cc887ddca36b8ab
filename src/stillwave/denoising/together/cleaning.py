"""Finds the channels that share components, and leaves the others to be cleaned alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.notes import Note, Option
from stillwave.core.parallel import serial_blas
from stillwave.data.defects import dead_samples
from stillwave.denoising.method import Estimate, Trace
from stillwave.denoising.together.delays import find_delays
from stillwave.denoising.together.group import Alone, Group
from stillwave.denoising.together.sharing import Sharing, excerpts, find_sharing
from stillwave.dsp.pieces import cut
from stillwave.dsp.scaling import Scale, bridge

_SHORTEST = 64
_SURE = 2.5  # standard errors
_MOST_ROWS = 256  # that are treated together, which keeps time linear in the rows
_DELAYS_WIN = 1.05  # times the gain without them
_CLEAR_GAIN_WITH_DELAYS = 0.45  # any two rhythms of one rate can be lined up for a few beats
_GLANCED_ROWS, _GLANCED_SAMPLES = 24, 4096  # few enough to cost little beside cleaning them
_UNSHARED = Note("Cleaned alone in spite of ", Option("together"), ": no other channel shares enough of the signal.")


def share_a_signal(rows: Sequence[Array]) -> bool:
    """Whether `together` would help these rows of one length, as far as a glance at some of them shows.

    They are in the user's units, with NaN in the gaps.
    """
    if len(rows) < 2:
        return False
    some = rows[:: -(-len(rows) // _GLANCED_ROWS)]
    x = excerpts([row.real for row in some], np.ones(len(rows[0]), bool), _GLANCED_SAMPLES, float)
    live = [bridge(scale.apply(row)) for row in x if (scale := Scale.of(row)).spread]
    with serial_blas:
        return _best_sharing(np.array(live, np.float32, ndmin=2)) is not None


def clean_together(traces: Sequence[Trace], alone: Alone) -> list[Estimate]:
    """An estimate of each trace. Those that share nothing get just what `alone` gives them."""
    if len(traces) < 2 or not traces[0].together:
        return alone(traces)
    found: dict[int, Estimate] = {}
    # Sorted by content, the rows fall into the same blocks in whatever order they came.
    order = sorted(range(len(traces)), key=lambda i: traces[i].samples[len(traces[i].samples) // 2])
    blocks = cut(len(traces), _MOST_ROWS, 0)
    for done, block in enumerate(blocks):
        with serial_blas, progress.part(done, len(blocks)):
            found.update(_pooled({i: traces[i] for i in order[block]}, alone, checked=True))
    rest = [i for i in range(len(traces)) if i not in found]
    for i, estimate in zip(rest, alone([traces[i] for i in rest]), strict=True):
        found[i] = replace(estimate, notes=(*estimate.notes, _UNSHARED))
    return [found[i] for i in range(len(traces))]


def _pooled(traces: dict[int, Trace], alone: Alone, checked: bool) -> dict[int, Estimate]:
    """Estimates of those traces that gain from others."""
    dead = {i: dead_samples(trace.samples, trace.missing) for i, trace in traces.items()}
    live = [i for i, mask in dead.items() if np.count_nonzero(~mask) >= max(_SHORTEST, len(mask) / 2)]
    if len(live) < 2:
        return {}
    absent = np.sum([dead[i] for i in live], axis=0)  # a bridged gap would pass for a component of its own
    x = excerpts([traces[i].samples for i in live], (absent <= np.median(absent)) & (2 * absent < len(live)))
    if not (sharing := _best_sharing(x)):
        return {}
    members, gaining = [live[i] for i in sharing.rows], sharing.gaining
    rows, gaps = [traces[i] for i in members], [dead[i] for i in members]
    if checked and not sharing.is_sure:
        gaining = gaining & ~_better_alone(rows, gaps, sharing.levels, alone)
    found = Group(rows, gaps, sharing, alone).estimates(gaining) if gaining.any() else {}
    return {members[i]: estimate for i, estimate in found.items()}


def _better_alone(traces: list[Trace], dead: list[Array], levels: Array, alone: Alone) -> Array:
    """Which rows would lose, as steps at different times do: each is simple, but their mixtures are not.

    Excerpts of each are split into two copies whose noise is independent, by adding noise to one and taking it from
    the other. The first is cleaned both ways, and the second judges. Without a clear gain, all rows go alone.
    """
    everywhere = np.ones(len(traces[0].samples), bool)
    x = excerpts([trace.samples for trace in traces], everywhere, _GLANCED_SAMPLES, float)
    gaps = excerpts(dead, everywhere, _GLANCED_SAMPLES, bool)
    added = ~gaps * levels[:, None] * np.random.default_rng(0).standard_normal(x.shape)
    noisier = [
        replace(trace, samples=row, missing=missing if missing.any() else None)
        for trace, row, missing in zip(traces, x + added / 2, gaps, strict=True)
    ]
    with progress.listening(lambda task, done: None):
        pooled, apart = _pooled(dict(enumerate(noisier)), alone, checked=False), alone(noisier)
    ours = np.array([pooled.get(i, each).samples for i, each in enumerate(apart)])
    theirs = np.array([each.samples * each.ok for each in apart])
    losses = (ours - theirs) * (ours + theirs - 2 * (x - 2 * added)) / np.square(levels[:, None])
    lost, variances = losses.sum(axis=1), np.square(losses).sum(axis=1)
    return (lost > _SURE * np.sqrt(variances)) | (lost.sum() >= -np.sqrt(variances.sum()))


def _best_sharing(x: Array) -> Sharing | None:
    """What the rows share as they are, or once lined up."""
    if len(x) < 2 or x.shape[1] < _SHORTEST:
        return None
    sharing, delays = find_sharing(x), find_delays(x)
    if delays.any():
        span = x.shape[1] - delays.max()
        lined_up = np.stack([row[at : at + span] for row, at in zip(x, delays, strict=True)])
        delayed = find_sharing(lined_up, _CLEAR_GAIN_WITH_DELAYS)
        if delayed and (not sharing or delayed.gain > _DELAYS_WIN * sharing.gain):
            return replace(delayed, delays=delays[delayed.rows] - delays[delayed.rows].min())
    return sharing
