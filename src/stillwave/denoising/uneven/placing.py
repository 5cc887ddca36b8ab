"""Puts rows with uneven stamps on even grids, believing the stamps only as far as the values bear them out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stillwave.core.arrays import Array
from stillwave.core.clock import read_clock
from stillwave.core.stamps import is_even, whole_step

REACH = 2  # rows on each side that `roughness` looks at
_WINDOW = 64  # steps over which a rate is judged
_RATE_CHANGE = np.log(1.25)
_PAUSE = 10  # usual steps: a longer one is a pause, and no part of the unevenness
_SMOOTHER, _ROUGHER = 0.95, 1.1  # what the stamps must do to the values' roughness to be believed, or disbelieved
_SHARED_CELLS = 0.25  # the most rows that may share a cell with another, since each counts for less there
_FINEST = 4  # cells for each row
_LOOKED_AT = 100_000


@dataclass(frozen=True, eq=False)
class Grid:
    """The `rows`, which are in time order, lie in these `cells`, each `step` wide, at `offsets` from their centres."""

    rows: Array
    cells: Array
    step: float
    offsets: Array | None = None

    @property
    def as_given(self) -> bool:
        return self.offsets is None and bool((np.diff(self.rows) == 1).all() and (np.diff(self.cells) == 1).all())

    def spread(self, values: Array) -> Array:
        """Each cell's mean of the rows' `values`, or NaN."""
        known = ~np.isnan(values)
        sums = np.zeros(self.cells[-1] + 1, values.dtype)
        np.add.at(sums, self.cells[known], values[known])
        counts = np.bincount(self.cells[known], minlength=len(sums))
        return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)

    def centred(self, values: Array, guide: Array) -> Array:
        """The rows' `values` moved to the centres of their cells, along a finite `guide` that lies on the grid."""
        if self.offsets is None:
            return values
        from scipy.ndimage import map_coordinates

        return values + guide[self.cells] - map_coordinates(guide, [self.positions], order=5, mode="nearest")

    @property
    def positions(self) -> Array:
        return self.cells + (0.0 if self.offsets is None else self.offsets)

    def in_rows(self, spans: Array) -> Array:
        """Events in cells as events in the user's rows. A stretch that covers no row is dropped."""
        instant = spans[:, 0] == spans[:, 1]
        first, stop = self.cells.searchsorted(spans[~instant].T)
        stretches = np.c_[self.rows[first[first < stop]], self.rows[stop[first < stop] - 1] + 1]
        between = np.interp(spans[instant, 0], self.positions, np.arange(len(self.rows)))
        nearest = self.rows[np.rint(between).astype(int)]
        exact = np.interp(between, np.arange(len(self.rows)), self.rows)
        places = np.where(np.abs(exact - nearest) <= 0.5, exact, nearest)
        return np.vstack([stretches, np.c_[places, places]])


def place(stamps: Array, probes: Sequence[Array]) -> list[Grid]:
    """A grid for each rate. `probes` are the finite, real values of some channels."""
    rows = _in_order(stamps, probes)
    times = stamps[rows]
    if is_even(times):
        return [Grid(rows, np.arange(len(rows)), abs(times[1] - times[0]))]
    steps = np.diff(times)
    if (reset := steps < -_PAUSE * (usual := _usual_step(np.sort(times)))).any():
        times = np.cumsum(np.r_[0, np.where(reset, 2 * _PAUSE * usual, steps)])
    return [_grid(rows[part], times[part], [probe[rows[part]] for probe in probes]) for part in _by_rate(times)]


def roughness(values: Array, positions: Array) -> Array:
    """What a cubic through its neighbours leaves of each inner value, scaled so that white noise keeps its size."""
    around = sliding_window_view(positions + 1e-6 * np.arange(len(positions)), 2 * REACH + 1).T
    weights = np.array([1 / np.prod(own - np.delete(around, i, 0), axis=0) for i, own in enumerate(around)])
    return (weights * sliding_window_view(values, 2 * REACH + 1).T).sum(axis=0) / np.linalg.norm(weights, axis=0)


def _in_order(stamps: Array, probes: Sequence[Array]) -> Array:
    """Sorted by their stamps, unless the values are smoother as they are: then the clock was set back, or jitters."""
    given = np.arange(len(stamps))
    if (steps := np.diff(stamps)).min() >= 0 or steps.max() <= 0:
        return given if steps.min() >= 0 else given[::-1]
    ordered = np.argsort(stamps, kind="stable")
    change = sum(np.abs(np.diff(each[ordered])).sum() / np.abs(np.diff(each)).sum() - 1 for each in probes)
    shuffled = np.mean(np.diff(stamps[:: len(stamps) // _WINDOW + 1]) < 0) > 0.3
    return ordered if change <= 0 or (shuffled and change < 0.05 * len(probes)) else given


def _usual_step(times: Array) -> float:
    """The mean step, less the pauses."""
    window = min(_WINDOW, len(times) // 8 + 1)
    return float(np.median(times[window:] - times[:-window]) / window or np.ptp(times) / len(times))


def _by_rate(times: Array) -> list[Array]:
    """The rows of each rate, where that changes at a stroke."""
    from scipy.ndimage import maximum_filter1d, uniform_filter1d

    moving = np.flatnonzero(np.diff(times) > 0)
    if len(moving) < 3 * _WINDOW:
        return [np.arange(len(times))]
    sizes = np.log(np.diff(times)[moving])
    mean, square = (uniform_filter1d(each, _WINDOW)[_WINDOW // 2 : 1 - _WINDOW // 2] for each in (sizes, sizes**2))
    change, spread = np.abs(mean[_WINDOW:] - mean[:-_WINDOW]), np.maximum(square - mean**2, 0)
    by_chance = 6 * np.sqrt((spread[_WINDOW:] + spread[:-_WINDOW]) / _WINDOW)
    sharpest = change == maximum_filter1d(change, 2 * _WINDOW - 1)
    cuts = np.flatnonzero(sharpest & (change > np.maximum(_RATE_CHANGE, by_chance)))
    stretches = np.split(np.arange(len(times)), moving[cuts[np.diff(cuts, prepend=-_WINDOW) >= _WINDOW] + _WINDOW] + 1)
    usual = np.log([_usual_step(np.sort(times[rows])) for rows in stretches])
    order = np.argsort(usual)
    alike = np.split(order, np.flatnonzero(np.diff(usual[order]) > _RATE_CHANGE / 2) + 1)
    return [np.concatenate([stretches[i] for i in sorted(members)]) for members in alike]


def _grid(rows: Array, times: Array, probes: Sequence[Array]) -> Grid:
    usual, steps = _usual_step(np.sort(times)), np.diff(times)
    if steps.min() < 0 or not _are_true(times / usual, probes):  # a steady clock, perhaps with pauses
        clock = read_clock(times)
        return Grid(rows, np.arange(len(rows)) if clock.places is None else clock.places, 1 / clock.fs)
    if (step := whole_step(times)) and _FINEST * step >= usual:
        return Grid(rows, _shortened(np.rint(steps / step)), step)
    for step in usual / np.array([1, 1.5, 2, 3]):
        positions = (times - times[0]) / step
        cells = np.rint(positions)
        if np.mean((np.diff(cells) == 0) & (steps > 0)) <= _SHARED_CELLS:
            break
    return Grid(rows, _shortened(np.diff(cells)), step, positions - cells)


def _are_true(times: Array, probes: Sequence[Array]) -> bool:
    """Whether uneven `times`, in usual steps, are when the samples were taken, and not just when they were logged."""
    times, even = times[:_LOOKED_AT] - times[0], np.arange(min(len(times), _LOOKED_AT))
    powers = np.array([[np.var(roughness(each[:_LOOKED_AT], at)) for at in (times, even)] for each in probes])
    ratio = np.prod(powers[:, 0] / powers[:, 1], where=powers[:, 1] > 0) ** (1 / len(probes)) if powers.all() else 1
    if not _SMOOTHER <= ratio <= _ROUGHER:
        return bool(ratio < _SMOOTHER)
    # The values cannot tell. A logger's delays are made up for soon, while true unevenness adds up.
    steps = np.diff(times)
    steps = steps[steps < _PAUSE]
    window = min(4 * _WINDOW, len(steps) // 16 + 1)
    lateness = np.cumsum(steps - steps.mean())
    adds_up = np.var(lateness[window:] - lateness[:-window]) > 0.3 * window * steps.var()
    in_bursts, gradual = np.median(steps) < 0.25, np.sqrt(np.mean(np.diff(steps) ** 2)) < 0.1
    return bool(adds_up and not in_bursts and not gradual)


def _shortened(advances: Array) -> Array:
    """The cells that these advances lead to, with the pauses cut short if they would outgrow the record."""
    longest = _PAUSE * _FINEST
    pauses, room = advances > longest, max(len(advances), _LOOKED_AT)
    if advances[pauses].sum() > room:
        advances = np.minimum(advances, np.clip(room // np.count_nonzero(pauses), longest, 1000))
    return np.cumsum(np.r_[0, advances]).astype(int)
