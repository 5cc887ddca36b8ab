"""Puts rows with uneven stamps on even grids, believing the stamps only as far as the values bear them out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from stillwave.core.arrays import Array
from stillwave.data.recording import Axis
from stillwave.data.stamps import FINEST, PAUSE, is_even, read_clock, ticks_between, usual_step, whole_step
from stillwave.dsp.prediction import autocovariance, error_filter
from stillwave.dsp.scaling import Scale, bridge
from stillwave.noise.floor import SHORTEST

_REACH = 2  # rows on each side that `_roughness` looks at
_WINDOW = 64  # steps over which a rate is judged
_RATE_CHANGE = np.log(1.25)
_BEYOND_CHANCE = 3  # deviations
_SMOOTHER, _ROUGHER = 0.95, 1.1  # what the stamps must do to the values' roughness to be believed, or disbelieved
_LOOKED_AT, _MOST_PROBES = 100_000, 4  # rows, and channels


@dataclass(frozen=True, eq=False)
class Grid:
    """The `rows`, which are in time order, lie in these `cells`, each `step` wide, at `offsets` from their centres."""

    rows: Array
    cells: Array
    step: float
    offsets: Array | None = None

    @property
    def as_given(self) -> bool:
        return self.offsets is None and bool(
            (np.abs(np.diff(self.rows)) == 1).all() and (np.diff(self.cells) == 1).all()
        )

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
        guide = guide - guide[0]  # or rounding would give a constant some noise
        at_rows = scipy.ndimage.map_coordinates(guide, [self.positions], order=5, mode="nearest")
        return values + (guide[self.cells] - at_rows)

    @property
    def positions(self) -> Array:
        return self.cells + (0.0 if self.offsets is None else self.offsets)

    def in_rows(self, spans: Array) -> Array:
        """Events in cells as events in the user's rows. A stretch that covers no row is dropped."""
        instant = spans[:, 0] == spans[:, 1]
        first, stop = self.cells.searchsorted(spans[~instant].T)
        stretches = np.sort(self.rows[np.c_[first, stop - 1][first < stop]]) + np.arange(2)
        between = np.interp(spans[instant, 0], self.positions, np.arange(len(self.rows)))
        nearest = self.rows[np.rint(between).astype(int)]
        exact = np.interp(between, np.arange(len(self.rows)), self.rows)
        places = np.where(np.abs(exact - nearest) <= 0.5, exact, nearest)
        return np.vstack([stretches, np.c_[places, places]])


def grids_of(channels: Sequence[Array], axis: Axis | None, trials: int = 1) -> list[Grid]:
    """A grid for each rate of an uneven `axis`, or else for each trial."""
    if axis and len(stamps := axis.values) >= 2 * SHORTEST and np.isfinite(stamps).all() and not is_even(stamps):
        some = [channel.real for channel in channels[:: len(channels) // _MOST_PROBES + 1]]
        return place(stamps, [bridge(scale.apply(each)) for each in some if (scale := Scale.of(each)).spread])
    return [Grid(rows, np.arange(len(rows)), 1) for rows in np.arange(len(channels[0])).reshape(trials, -1)]


def place(stamps: Array, probes: Sequence[Array]) -> list[Grid]:
    """A grid for each rate. `probes` are the finite, real values of some channels."""
    rows = _in_order(stamps, probes)
    times = stamps[rows]
    if is_even(times):
        return [Grid(rows, np.arange(len(rows)), abs(times[1] - times[0]))]
    steps = np.diff(times)
    if (reset := steps < -PAUSE * (usual := usual_step(np.sort(times)))).any():
        times = np.cumsum(np.r_[0, np.where(reset, usual, steps)])
    return [_grid(rows[part], times[part], [probe[rows[part]] for probe in probes]) for part in _by_rate(times)]


def _roughness(values: Array, positions: Array) -> Array:
    """What a cubic through its neighbours leaves of each inner value, scaled so that white noise keeps its size."""
    distinct = np.cumsum(np.diff(positions, prepend=positions[0]).clip(1e-4, 1e3))
    around = sliding_window_view(distinct, 2 * _REACH + 1).T
    weights = np.array([1 / np.prod(own - np.delete(around, i, 0), axis=0) for i, own in enumerate(around)])
    return (weights * sliding_window_view(values, 2 * _REACH + 1).T).sum(axis=0) / np.linalg.norm(weights, axis=0)


def _in_order(stamps: Array, probes: Sequence[Array]) -> Array:
    """Sorted by their stamps, unless the values follow better as they are: then the clock was set back, or jitters."""
    given = np.arange(len(stamps))
    if (steps := np.diff(stamps)).min() >= 0 or steps.max() <= 0:
        return given if steps.min() >= 0 else given[::-1]
    ordered = np.argsort(stamps, kind="stable")
    # A long model also predicts two stretches that sorting has interleaved, and a short one misjudges a fast tone.
    ratio = max(
        np.mean([_unpredictable(each[ordered], order) / _unpredictable(each, order) for each in probes] or 1)
        for order in (1, min(16, len(stamps) // 8))
    )
    shuffled = np.mean(np.diff(stamps[:: len(stamps) // _WINDOW + 1]) < 0) > 0.3
    return ordered if ratio <= (_ROUGHER if shuffled else _SMOOTHER) else given


def _unpredictable(x: Array, order: int) -> float:
    lags = autocovariance(x, order)
    lags[0] *= 1 + 1e-9
    return float(error_filter(lags) @ lags)


def _by_rate(times: Array) -> list[Array]:
    """The rows of each rate, where that changes at a stroke."""
    moving = np.flatnonzero(np.diff(times) > 0)
    if len(moving) < 3 * _WINDOW:
        return [np.arange(len(times))]
    sizes = np.log(np.diff(times)[moving])
    mean, square = (
        scipy.ndimage.uniform_filter1d(each, _WINDOW)[_WINDOW // 2 : 1 - _WINDOW // 2] for each in (sizes, sizes**2)
    )
    change, spread = np.abs(mean[_WINDOW:] - mean[:-_WINDOW]), np.maximum(square - mean**2, 0)
    by_chance = 6 * np.sqrt((spread[_WINDOW:] + spread[:-_WINDOW]) / _WINDOW)
    sharpest = change == scipy.ndimage.maximum_filter1d(change, 2 * _WINDOW - 1)
    cuts = np.flatnonzero(sharpest & (change > np.maximum(_RATE_CHANGE, by_chance)))
    near = sizes[cuts[:, None] + _WINDOW + np.arange(-8, 8)]
    cuts = cuts[np.abs(near[:, 8:].mean(axis=1) - near[:, :8].mean(axis=1)) > change[cuts] / 3]
    stretches = np.split(np.arange(len(times)), moving[cuts[np.diff(cuts, prepend=-_WINDOW) >= _WINDOW] + _WINDOW] + 1)
    usual = np.log([usual_step(np.sort(times[rows])) for rows in stretches])
    order = np.argsort(usual)
    alike = np.split(order, np.flatnonzero(np.diff(usual[order]) > _RATE_CHANGE / 2) + 1)
    return [np.concatenate([stretches[i] for i in sorted(members)]) for members in alike]


def _grid(rows: Array, times: Array, probes: Sequence[Array]) -> Grid:
    """The rows came from a steady clock, from one that lost rows, or at any times. Each step needs its evidence."""
    usual, steps = usual_step(np.sort(times)), np.diff(times)
    clock = read_clock(times)
    grid = Grid(rows, np.arange(len(rows)) if clock.places is None else clock.places, 1 / clock.fs)
    if steps.min() < 0:
        return grid
    gradual = np.sqrt(np.mean(np.diff(np.minimum(steps / usual, PAUSE)) ** 2)) < 0.1
    if step := whole_step(times):
        ticked = Grid(rows, _shortened(ticks_between(times, step)), step)
        verdict = _are_truer(ticked.positions, grid.positions, probes)
        if verdict or (verdict is None and not gradual and _adds_up(np.diff(ticked.cells) * step / usual)):
            grid = ticked
    verdict = _are_truer((times - times[0]) / usual, grid.positions, probes)
    if not (verdict or (verdict is None and not step and not gradual and _adds_up(steps / usual))):
        return grid
    positions = 2 * (times - times[0]) / usual  # on a coarser grid, fast waves cannot be followed between the cells
    return Grid(rows, _shortened(np.diff(np.rint(positions))), usual / 2, positions - np.rint(positions))


def _are_truer(positions: Array, others: Array, probes: Sequence[Array]) -> bool | None:
    """Whether the values are smoother at these `positions` than at the `others`, or None if they cannot tell."""
    new, old = (
        sum((_roughness(each[:_LOOKED_AT], at[:_LOOKED_AT]) ** 2 for each in probes), np.zeros(1))
        for at in (positions, others)
    )
    blocks = np.add.reduceat(old - new, np.arange(0, len(old), 4 * _REACH))  # those of neighbouring rows go together
    significant = abs(blocks.sum()) > _BEYOND_CHANCE * np.linalg.norm(blocks)
    if significant and not _SMOOTHER * old.sum() <= new.sum() <= _ROUGHER * old.sum():
        return bool(new.sum() < old.sum())
    return None


def _adds_up(steps: Array) -> bool:
    """True unevenness does, while a logger soon makes up for its delays. The `steps` are in usual ones."""
    steps = steps[steps < PAUSE]
    if len(steps) < 2 or np.median(steps) < 0.25:  # rows that come in bursts
        return False
    window, lateness = min(4 * _WINDOW, len(steps) // 16 + 1), np.cumsum(steps - steps.mean())
    return bool(np.mean((lateness[window:] - lateness[:-window]) ** 2) > 0.25 * window * steps.var() > 0)


def _shortened(advances: Array) -> Array:
    """The cells that these advances lead to, with the pauses cut short if they would outgrow the record."""
    longest = PAUSE * FINEST
    pauses, room = advances > longest, max(len(advances), _LOOKED_AT)
    if advances[pauses].sum() > room:
        advances = np.minimum(advances, np.clip(room // np.count_nonzero(pauses), longest, 1000))
    return np.cumsum(np.r_[0, advances]).astype(int)
