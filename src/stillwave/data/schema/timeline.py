"""What an axis column says of its samples: where each lies, their rate, and the start."""

import math
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.notes import Note, Option
from stillwave.data.recording import Axis
from stillwave.data.schema.epochs import in_seconds
from stillwave.data.schema.field import LOOKED_AT, Field
from stillwave.data.stamps import EVEN, PAUSE, SAME_RATE, clock_of

_TICKS = (1, 1e-3, 1e-6, 1e-9, 60, 3600)


@dataclass(frozen=True, eq=False)
class Timeline:
    """`places` says which sample each row is, where time jumps."""

    fs: float | None = None
    axis: Axis | None = None
    start: datetime | None = None
    places: Array | None = None
    assumed: bool = False
    even: bool = False
    notes: list[str] = field(default_factory=list)

    def spread(self, values: Array) -> Array:
        """A column as samples, with NaN where time jumps."""
        if self.places is None:
            return values
        samples = np.full(self.places[-1] + 1, np.nan, np.result_type(values, np.float32))
        samples[self.places] = values
        return samples

    def gather(self, samples: Array, values: Array) -> Array:
        """The column `values` with `samples` put back in their rows."""
        return (samples if self.places is None else samples[self.places]).astype(np.result_type(values, samples))


def timeline(column: Field | None, timed: bool, stated: float | None, given: float | None, gaps: bool) -> Timeline:
    """The timeline of an axis `column`, which is time if `timed`.

    The file may have `stated` a rate, and the user `given` one. With `gaps`, samples are added where time jumps.
    """
    if column is None or np.isnan(column.values).all():
        return Timeline(stated)
    values, notes = _mended(column.values.astype(float, copy=False))
    if not timed:
        return Timeline(stated, Axis(column.name or "index", values, column.unit), notes=notes)
    if values[0] == values[-1] and not np.ptp(values):
        return Timeline(stated, notes=[f"The stamps in {column.name!r} are all equal, and place no row."])
    column, own_tick, tick_unit = in_seconds(replace(column, values=values))
    stamps, start = column.values, column.start
    clock = clock_of(stamps)
    fs, assumed, tick, known = clock.fs, bool(column.doubt), 1.0, given or stated
    if known and assumed:  # the rate shows the unit of the stamps
        fitting = [tick for tick in _TICKS if math.isclose(fs / tick, known, rel_tol=SAME_RATE)]
        assumed, tick = not fitting, fitting[0] if fitting else 1.0
        fs /= tick
    if stated and (math.isclose(fs, stated, rel_tol=EVEN) or clock.jitter > 0.5 or (assumed and fs == 1)):
        fs, assumed = stated, False
    elif stated:
        notes.append(f"The header says {stated:g} Hz but the time stamps say {fs:g} Hz; the time stamps are used.")
    if assumed and not given:
        notes.append(Note(f"{column.doubt}, which gives {fs:g} Hz; ", Option("fs"), " overrides that."))
    places = clock.places if gaps else None
    if places is not None:
        stamps = np.interp(np.arange(places[-1] + 1), places, stamps)
    name = column.name or ("x" if assumed and not given else "time")  # with no title it may be any axis
    axis = Axis(name, stamps * tick if tick != 1 else stamps, "s", own_tick, tick_unit, start)
    notes += [column.remark] * bool(column.remark) + clock.notes * gaps
    even = clock.jitter < EVEN and (bool(start) or stamps[0] == 0)
    return Timeline(fs, axis, start, places, assumed and not given, even, notes)


def _mended(stamps: Array) -> tuple[Array, list[str]]:
    """With the line through their neighbours for those that are missing, or far from two neighbours that agree."""
    rising = stamps[1:] >= stamps[:-1]
    if rising.all() or len(stamps) <= 2:
        return stamps, []
    known = np.flatnonzero(np.isfinite(stamps))
    steps = np.diff(stamps[known])
    usual = np.median(np.abs(steps[:LOOKED_AT])) if steps.size else 0
    apart = np.minimum(np.abs(steps[1:]), np.abs(steps[:-1]))
    damaged = 1 + np.flatnonzero(apart > PAUSE * np.maximum(usual, np.abs(steps[1:] + steps[:-1]) / 2))
    damaged = damaged if usual and len(damaged) <= max(EVEN * len(stamps), 1) else damaged[:0]
    notes = [f"Stamps that fit neither neighbour ({len(damaged):,}) are passed over."] * bool(damaged.size)
    known, rows = np.delete(known, damaged), np.arange(len(stamps))
    if len(known) == len(stamps):
        return stamps, []
    pace = np.median(np.diff(stamps[known]) / np.diff(known)) if len(known) > 1 else 0
    return np.interp(rows, known, stamps[known]) + (rows - rows.clip(known[0], known[-1])) * pace, notes
