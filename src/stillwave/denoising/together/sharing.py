"""Finds which channels share components, and how many.

Principal components mix unrelated channels by chance, and a mixture is harder to clean than its parts. So every
choice here is made by an estimate of the error that a Wiener filter on short-time spectra would leave.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from stillwave.core.arrays import Array
from stillwave.dsp.stft import STFT, hann, power

LOOKED_AT, _EXCERPTS = 2**15, 4  # samples, and from how many places
_FRAME = 256  # at most. A shorter record gets about the root of its length.
_CLEAR_GAIN = 0.25  # of the rows' error. Less is no gain: the estimate is blind to repetition, which mixing spoils.
_LEAST_GAIN = 0.07  # of its own error, for a row to be tried again among fewer
_INDEPENDENT = 0.8  # numbers in a cell: it has two, but frames overlap, bins leak, and the weights are uneven
_EDGE_MARGIN = 1.1  # over the Marchenko-Pastur edge, since the noise levels are estimates
_NOISE_RISK = -0.064  # what `_wiener_risk` gives for noise alone
_CHANCE = 2  # over the root of the length: how far that strays by chance
_FEWEST_SAVED = 40  # noise variances over the whole record: two short, slow rows are often alike by chance
_CROWD = 8  # rows for each component
_SURE_GAIN = 0.75  # of the rows' error
_FINER = (0.5, 1.1)  # the bounds on a correction of a row's level
_MANY_FRAMES = 60
_TILE = 3


@dataclass(frozen=True, eq=False)
class Sharing:
    """The `rows`, each over its noise level, share the orthonormal columns of `basis`."""

    rows: Array
    gaining: Array
    """Which of them gain. The others only help."""
    levels: Array
    basis: Array
    delays: Array
    gain: float
    """The error that is saved, in noise variances, summed over the rows."""
    is_sure: bool
    """Whether many rows to a component save most of their error, which the roughness of this estimate cannot undo."""


def excerpts(rows: Sequence[Array], usable: Array, most: int = LOOKED_AT, dtype: type = np.float32) -> Array:
    """As much of the rows, at the `usable` samples, as it takes to judge what they share."""
    at, each = np.flatnonzero(usable), most // _EXCERPTS
    if len(at) > most:
        at = at[(np.linspace(0, len(at) - each, _EXCERPTS).astype(int)[:, None] + np.arange(each)).ravel()]
    return np.array([row[at] for row in rows], dtype)


def find_sharing(x: Array, clear_gain: float = _CLEAR_GAIN) -> Sharing | None:
    """The rows of `x` that help one another, if any save the share `clear_gain` of their error."""
    frame = min(_FRAME, 1 << (x.shape[1].bit_length() + 1) // 2)
    window = hann(frame)
    # The frames at the ends are mostly padding.
    cells = STFT(window / np.linalg.norm(window), frame // 2).forward(x, "reflect")[:, 1:-1]
    levels = _noise_levels(cells)
    cells /= levels[:, None, None]
    return _among(np.arange(len(x)), cells, levels, x.shape[1], clear_gain)


def _among(rows: Array, cells: Array, levels: Array, samples: int, clear_gain: float) -> Sharing | None:
    axes = _axes_above_noise(cells)
    if 0 < 2 * axes.shape[1] < len(cells):  # a broadband signal raises the levels, but not those of the remainders
        left = _noise_levels(cells - _mixed(axes, _mixed(axes.T, cells))) / np.sqrt(_unshared(axes))
        if left.min() < 1 - 3 * _CHANCE / np.sqrt(samples):
            finer = np.clip(left, *_FINER)
            cells, levels = cells / finer[:, None, None], levels * finer
            axes = _axes_above_noise(cells)
    alone = _wiener_risk(cells)
    count, joint = _best_count(cells, axes, alone, samples)
    saved, crowd = alone - joint, len(rows) >= _CROWD * count
    if saved.sum() <= max(clear_gain * alone.sum(), _FEWEST_SAVED / samples):
        few = saved > _LEAST_GAIN * np.maximum(alone, 0)
        return _among(rows[few], cells[few], levels[few], samples, clear_gain) if 1 < few.sum() < len(few) else None
    # Each row now helps the rest, so breaking even is enough. One too faint to show here goes with the crowd.
    gaining = (saved > 0) | (crowd & (alone < _CHANCE / np.sqrt(samples)))
    gain = float(saved[gaining].sum())
    return Sharing(rows, gaining, levels, axes[:, :count], 0 * rows, gain, crowd and gain > _SURE_GAIN * alone.sum())


def _noise_levels(cells: Array) -> Array:
    """For each row, the middle of its spectrum. That is too high under a broadband signal, but serves for a start."""
    powers = power(cells)
    step = cells.shape[1] // _MANY_FRAMES
    # With frames enough, their median passes over what is loud only at times.
    spectrum = np.median(powers[:, ::step], axis=1) / np.float32(np.log(2)) if step else powers.mean(axis=1)
    return np.sqrt(np.maximum(np.median(spectrum, axis=1), 1e-12 * spectrum.max(axis=1)) + 1e-30)


def _axes_above_noise(cells: Array) -> Array:
    """Strongest first. Cells count as far as they hold signal, which finds components that are weak over all."""
    excess = scipy.ndimage.uniform_filter1d(power(cells).mean(axis=0), _TILE, axis=0)
    excess = np.maximum(excess - 1 - 0.5 / np.sqrt(len(cells)), 0)
    weights = excess / (1 + excess) + 1e-6
    weighted = cells * np.sqrt(weights / weights.sum(), dtype=np.float32)
    flat = weighted.reshape(len(cells), -1).view(np.float32).astype(float)
    powers, axes = np.linalg.eigh(flat @ flat.T)
    samples = _INDEPENDENT * weights.sum() ** 2 / np.square(weights).sum()
    count = np.count_nonzero(powers > _EDGE_MARGIN * (1 + np.sqrt(len(cells) / samples)) ** 2)
    # Past half of the rows, the remaining axes are fewer to clean than the rows' remainders, and as good.
    return axes[:, ::-1][:, : count if 2 * count < len(cells) else None].astype(np.float32)


def _best_count(cells: Array, axes: Array, alone: Array, samples: int) -> tuple[int, Array]:
    """How many of the `axes` to use, with the rest cleaned row by row, and the error of each row then."""
    components = _mixed(axes.T, cells)
    risks, best = _wiener_risk(components), (0, alone)
    most = axes.shape[1]
    for count in sorted({most, *(fewer for fewer in (1, 4, 16, 64) if 2 * fewer <= min(most, len(cells) - 1))} - {0}):
        used = axes[:, :count]
        joint = np.square(used) @ risks[:count]
        if count < len(cells):
            left = _unshared(used)
            remainder = (cells - _mixed(used, components[:count])) / np.sqrt(left)[:, None, None]
            joint += left * _wiener_risk(remainder)
        joint += count * (1 - count / len(cells) / 2) / samples  # the loadings are estimates too
        if not best[0] or joint.sum() < best[1].sum():
            best = count, joint
    return best


def _unshared(axes: Array) -> Array:
    """The share of each row's noise that lies outside the `axes`."""
    return np.maximum(1 - np.square(axes).sum(axis=1), 1e-4)


def _mixed(matrix: Array, cells: Array) -> Array:
    flat = cells.reshape(len(cells), math.prod(cells.shape[1:])).view(np.float32)
    return (matrix @ flat).view(np.complex64).reshape(len(matrix), *cells.shape[1:])


def _wiener_risk(cells: Array) -> Array:
    """For each row, the mean of S / (S + 1), where S + 1 is the power in tiles of three by three cells."""
    tiles = power(cells)
    for _ in range(2):
        tiles = (tiles[:, :-2:_TILE] + tiles[:, 1:-1:_TILE] + tiles[:, 2::_TILE]).swapaxes(1, 2) / _TILE
    return ((tiles - 1) / np.maximum(tiles, 1)).mean(axis=(1, 2)) - _NOISE_RISK
