"""The floor finder's estimates for a record, piece by piece: any smooth floor, be it noise or not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads
from stillwave.dsp.pieces import cut
from stillwave.nets.floor_finder import FloorFinder
from stillwave.noise.floor_features import LONGEST, TIMES, WIDTHS, FloorFeatures
from stillwave.noise.trend import slow_part

RIPPLE = 0.3  # in log power: a shape or a level that varies by less is taken as flat
_LEAST_ODDS = -1.0  # log odds: white and steady noise is the reading that harms least, so it wins close calls
_FINER = 16  # levels for each time of the floor finder


class FloorEstimate(NamedTuple):
    shape: Array
    """The floor's log power in each band."""
    change: Array
    """What is added to that at each time."""
    continuum: Array
    """The log power in each band that is neither brief nor narrow."""
    envelope: Array
    """The same, between its loud stretches too, where that was asked for."""
    signal: Array
    """How far the log of all power in each band is above that."""
    variance: float
    fast_variance: float
    """The variance, with less weight on the trend."""


def level_times(n: int, count: int = TIMES * _FINER) -> Array:
    """The samples to which the values of `FloorEstimate.change` belong."""
    return n * (np.arange(count) + 0.5) / count


def estimate_records(records: Sequence[Array], with_envelope: bool) -> list[tuple[list[slice], list[FloorEstimate]]]:
    """For each record, its pieces and what was read in each."""
    if records and max(map(len, records)) <= LONGEST:
        found = estimate_each(records, with_envelope)
        return [([slice(0, len(x))], [each]) for x, each in zip(records, found, strict=True)]
    return [_estimate_pieces(x, with_envelope) for x in records]


def _estimate_pieces(x: Array, with_envelope: bool) -> tuple[list[slice], list[FloorEstimate]]:
    """If the pieces with the calmest and the roughest stretch have one steady floor, it holds for the whole."""

    def read(piece: Array) -> FloorEstimate:
        return estimate_each([piece], with_envelope)[0]

    pieces, known = cut(len(x), LONGEST, 0), {}
    if len(pieces) > 3:
        roughness = np.abs(np.diff(x[: len(x) // 512 * 512].reshape(-1, 512)[:, :128].astype(np.float32), 2)).mean(
            axis=1
        )
        extremes = list(
            {int((at + 0.5) * 512 * len(pieces) / len(x)) for at in (roughness.argmin(), roughness.argmax())}
        )
        known = {i: read(x[pieces[i]]) for i in extremes}
        found = list(known.values())
        if not any(p.change.any() for p in found) and np.abs(found[0].shape - found[-1].shape) @ WIDTHS < RIPPLE / 2:
            return [pieces[i] for i in sorted(known)], [known[i] for i in sorted(known)]
    return pieces, in_threads(lambda i: known.get(i) or read(x[pieces[i]]), range(len(pieces)))


def estimate_each(pieces: Sequence[Array], with_envelope: bool) -> list[FloorEstimate]:
    """What is read in each of the `pieces`, which go through the floor finder as one batch."""
    finder, records = FloorFinder.shipped(), [*map(_Piece, pieces)]
    in_time = finder.read("times", np.array([each.given.along_time() for each in records]))
    for each, curve, odds in zip(records, in_time.curve, in_time.odds, strict=True):
        if odds < _LEAST_ODDS:
            each.even_out(curve)
    features, references = zip(*(each.evened.along_frequency() for each in records), strict=True)
    in_bands = finder.read("bands", np.array(features))
    shapes = np.where(in_bands.odds[:, None] < _LEAST_ODDS, in_bands.curve, in_bands.constant[:, None])
    shapes = shapes + np.array(references)[:, None]
    return [each.estimate(shape, with_envelope) for each, shape in zip(records, shapes, strict=True)]


class _Piece:
    """Its features as it is `given`, and once its level has been `evened` out."""

    def __init__(self, x: Array) -> None:
        self.fast = x - slow_part(x)
        self.variance, self.fast_variance = float(x.var()), float(self.fast.var())
        if self.fast_variance < 0.01 * self.variance:  # a huge drift would hide how much noise the rest has
            x, self.variance = self.fast, self.fast_variance
        self.given = self.evened = FloorFeatures(x)
        self.change = np.zeros(TIMES * _FINER)

    def even_out(self, curve: Array) -> None:
        curve, n = np.convolve(np.pad(curve, 1, "edge"), [0.2, 0.6, 0.2], "valid"), len(self.fast)
        self.change = np.interp(level_times(1), level_times(1, TIMES), curve - np.log(np.exp(curve).mean()))
        self.evened = FloorFeatures(self.fast / np.exp(np.interp(np.arange(n), level_times(n), self.change) / 2))

    def estimate(self, shape: Array, with_envelope: bool) -> FloorEstimate:
        change, continuum = self.change, self.evened.continuum()
        if self.evened is not self.given:
            change = _sharpened(change, self.given.level_in(np.exp(shape), len(change)))
        envelope = self.evened.envelope() if with_envelope else continuum
        signal, fast_variance = self.evened.mean_power() - envelope, max(self.fast_variance, 0.6 * self.variance)
        return FloorEstimate(shape, change, continuum, envelope, signal, self.variance, fast_variance)


def _sharpened(coarse: Array, fine: Array) -> Array:
    """Where the level jumps, a finer but rougher measure says just when. The levels on both sides bound it."""
    low, high = scipy.ndimage.minimum_filter1d(coarse, 4 * _FINER), scipy.ndimage.maximum_filter1d(coarse, 4 * _FINER)
    jump = np.clip((high - low - 1.3) / 0.7, 0, 1)
    return coarse + jump * (np.clip(scipy.ndimage.uniform_filter1d(fine, 3) + 0.1, low, high + 0.5) - coarse)
