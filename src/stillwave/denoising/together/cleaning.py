"""Sorts channels into groups that share components, and leaves the others to be cleaned alone."""

from collections.abc import Iterator, Sequence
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
_MOST_ROWS = 256  # neighbours that are treated together, which keeps time linear in the rows
_DELAYS_WIN = 1.05  # times the gain without them
_CLEAR_GAIN_WITH_DELAYS = 0.45  # any two rhythms of one rate can be lined up for a few beats
_MOST_GROUPS = 4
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
    blocks = cut(len(traces), _MOST_ROWS, 0)
    for done, block in enumerate(blocks):
        with serial_blas, progress.part(done, len(blocks)):
            dead = {i: dead_samples(traces[i].samples, traces[i].missing) for i in range(block.start, block.stop)}
            usable = [i for i, mask in dead.items() if np.count_nonzero(~mask) >= max(_SHORTEST, len(mask) / 2)]
            for members, sharing, delays in _groups(traces, np.array(usable), dead):
                group = Group([traces[i] for i in members], [dead[i] for i in members], sharing, delays, alone)
                found.update({members[i]: estimate for i, estimate in group.estimates(sharing.gaining).items()})
    rest = [i for i in range(len(traces)) if i not in found]
    for i, estimate in zip(rest, alone([traces[i] for i in rest]), strict=True):
        found[i] = replace(estimate, notes=(*estimate.notes, _UNSHARED))
    return [found[i] for i in range(len(traces))]


def _groups(traces: Sequence[Trace], free: Array, dead: dict[int, Array]) -> Iterator[tuple[list[int], Sharing, Array]]:
    for _ in range(_MOST_GROUPS):
        if len(free) < 2:
            return
        x = excerpts([traces[i].samples for i in free], 2 * np.sum([dead[i] for i in free], axis=0) < len(free))
        if not (found := _best_sharing(x)):
            return
        sharing, delays = found
        yield free[sharing.rows].tolist(), sharing, delays[sharing.rows] - delays[sharing.rows].min()
        free = np.delete(free, sharing.rows[sharing.gaining])


def _best_sharing(x: Array) -> tuple[Sharing, Array] | None:
    """What the rows share as they are, or once lined up, and the delay of each."""
    if len(x) < 2 or x.shape[1] < _SHORTEST:
        return None
    sharing, delays = find_sharing(x), find_delays(x)
    if delays.any():
        span = x.shape[1] - delays.max()
        lined_up = np.stack([row[at : at + span] for row, at in zip(x, delays, strict=True)])
        delayed = find_sharing(lined_up, _CLEAR_GAIN_WITH_DELAYS)
        if delayed and (not sharing or delayed.gain > _DELAYS_WIN * sharing.gain):
            return delayed, delays
    return (sharing, 0 * delays) if sharing else None
