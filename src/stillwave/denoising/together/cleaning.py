"""Sorts channels into groups that share components, and leaves the others to be cleaned alone."""

from collections.abc import Iterator, Sequence

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.parallel import serial_blas
from stillwave.data.defects import dead_samples
from stillwave.denoising.method import Estimate, Trace
from stillwave.denoising.together.delays import find_delays
from stillwave.denoising.together.group import Alone, Group
from stillwave.denoising.together.sharing import Sharing, excerpts, find_sharing
from stillwave.dsp.pieces import cut

_SHORTEST = 64
_MOST_ROWS = 256  # neighbours that are treated together, which keeps time linear in the rows
_DELAYS_WIN = 1.05  # times the gain without them
_CLEAR_GAIN_WITH_DELAYS = 0.45  # any two rhythms of one rate can be lined up for a few beats
_MOST_GROUPS = 4


def clean_together(traces: Sequence[Trace], alone: Alone) -> list[Estimate]:
    """An estimate of each trace. Those that share nothing get just what `alone` gives them."""
    found: dict[int, Estimate] = {}
    blocks = cut(len(traces), _MOST_ROWS, 0) if len(traces) > 1 and traces[0].together else []
    for done, block in enumerate(blocks):
        with serial_blas, progress.part(done, len(blocks)):
            dead = {i: dead_samples(traces[i].samples, traces[i].missing) for i in range(block.start, block.stop)}
            usable = [i for i, mask in dead.items() if np.count_nonzero(~mask) >= max(_SHORTEST, len(mask) / 2)]
            for members, sharing, delays in _groups(traces, np.array(usable), dead):
                group = Group([traces[i] for i in members], [dead[i] for i in members], sharing, delays, alone)
                found.update({members[i]: estimate for i, estimate in group.estimates(sharing.gaining).items()})
    rest = [i for i in range(len(traces)) if i not in found]
    found.update(zip(rest, alone([traces[i] for i in rest]), strict=True))
    return [found[i] for i in range(len(traces))]


def _groups(traces: Sequence[Trace], free: Array, dead: dict[int, Array]) -> Iterator[tuple[list[int], Sharing, Array]]:
    for _ in range(_MOST_GROUPS):
        if len(free) < 2:
            return
        x = excerpts([traces[i].samples for i in free], 2 * np.sum([dead[i] for i in free], axis=0) < len(free))
        if x.shape[1] < _SHORTEST:
            return
        sharing, delays = find_sharing(x), find_delays(x)
        if delays.any():
            span = x.shape[1] - delays.max()
            lined_up = np.stack([row[at : at + span] for row, at in zip(x, delays, strict=True)])
            delayed = find_sharing(lined_up, _CLEAR_GAIN_WITH_DELAYS)
            if delayed and (not sharing or delayed.gain > _DELAYS_WIN * sharing.gain):
                sharing = delayed
            else:
                delays[:] = 0
        if not sharing:
            return
        yield free[sharing.rows].tolist(), sharing, delays[sharing.rows] - delays[sharing.rows].min()
        free = np.delete(free, sharing.rows[sharing.gaining])
