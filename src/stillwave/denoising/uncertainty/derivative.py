"""The derivative of a cleaned channel, along even or uneven stamps."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import make_interp_spline

from stillwave.core.arrays import Array
from stillwave.data.containers import Signals
from stillwave.data.stamps import seconds_per_unit
from stillwave.denoising.stages.uneven.placing import Grid, place
from stillwave.denoising.uncertainty.noise_model import NoiseModel
from stillwave.dsp.ripple import without_ripple
from stillwave.dsp.scaling import Scale, bridge
from stillwave.noise.floor import SHORTEST

_APART = 0.9  # cells
_DEGREE = 5  # of the spline that is differentiated


def derivatives(
    signals: Signals, records: Sequence[Array], noises: Sequence[NoiseModel], order: int
) -> tuple[list[Array], list[str]]:
    """Of the `signals` that were found in `records`, and their units."""
    rows, units = [], []
    for i, (fs, axis) in enumerate(zip(signals.rates, signals.axes, strict=True)):
        if axis and (axis.unit == "s" or not fs):
            stamps, step, per = axis.values, seconds_per_unit(axis, fs) if fs else 1, axis.unit or axis.name
        else:
            stamps, step, per = None, 1 / (fs or 1), "s" if fs else "sample"
        trials = zip(
            *(np.split(each, signals.trials) for each in (signals.rows[i], records[i], noises[i].deviations)),
            strict=True,
        )
        found = [_derivative(x, record, sizes, noises[i].density, stamps, order) for x, record, sizes in trials]
        rows.append(np.concatenate(found) / step**order)
        per = per if per.isalpha() else f"({per})"
        units.append(f"{signals.units[i] or 1}/{per}{f'^{order}' * (order > 1)}")
    return rows, units


def _derivative(
    signal: Array, record: Array, deviations: Array, density: Array, stamps: Array | None, order: int
) -> Array:
    """By the unit of the `stamps`, or by the sample. Gaps stay gaps."""
    if np.iscomplexobj(signal):
        rest = deviations, density, stamps, order
        real, imaginary = (_derivative(part(signal), part(record), *rest) for part in (np.real, np.imag))
        return real + 1j * imaginary
    scale, rows, found = Scale.of(signal), np.arange(len(signal)), np.full(len(signal), np.nan)
    if not scale.spread:
        return 0 * signal
    x, deviations = scale.apply(signal), np.nan_to_num(deviations) / scale.spread
    for grid in [Grid(rows, rows, 1)] if stamps is None else place(stamps, [bridge(x)]):
        known = ~np.isnan(x[grid.rows])
        positions, cells = grid.positions[known], np.arange(grid.cells[-1] + 1)
        # A spline through rows that all but coincide would swing far, so those are averaged.
        points = np.cumsum(np.diff(positions, prepend=positions[:1]) > _APART)
        if len(counts := np.bincount(points)) < SHORTEST:
            continue
        centres, means = (np.bincount(points, each) / counts for each in (positions, x[grid.rows][known]))
        even = make_interp_spline(centres, means)(cells.clip(centres[0] - 1, centres[-1] + 1))
        local = np.interp(cells, grid.cells, deviations[grid.rows])
        smooth = without_ripple(even, local, density, _rounding(record[grid.rows]) / scale.spread)
        found[grid.rows] = make_interp_spline(cells, smooth, _DEGREE)(grid.positions, order) / grid.step**order
    return found * scale.spread + 0 * signal


def _rounding(record: Array) -> float:
    """The size of the staircase in a record that was logged in coarse steps, and so often repeats a value."""
    moves = np.abs(np.diff(record))
    still = moves <= np.finfo(record.dtype).resolution * np.abs(record[1:])
    step = np.nanmin(moves[~still], initial=np.inf)
    is_slow_curve = np.nanmax(record) - np.nanmin(record) > SHORTEST * step
    return float(step * np.sqrt(still.mean() / 2)) if is_slow_curve else 0.0
