"""Estimates samples that are unknown, or known only to lie beyond a rail: gaps, spikes and clipped peaks.

Autoregressive models of three lengths, and the record's own like stretches, each suit other signals. So known samples
are hidden as the unknown ones are, and the blend is chosen that restores those best. That trial gives the error too.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads
from stillwave.dsp.patches import from_like_patches
from stillwave.dsp.pieces import cut, join
from stillwave.dsp.prediction import expected_at
from stillwave.dsp.scaling import bridge, long_runs, runs

_QUICK, _ROUGH = (2**14, 192), (2048, 8)  # the samples and the order of a model
_MODELS = ((2**14, 512), (2048, 128), (512, 32))
_REFITS = 3
_CONTEXTS = (1, 3, 9)  # times the length of a gap, to either side, on which stretches are matched
_SHORTEST_MATCHED = 4  # samples: autoregression does as well on a shorter gap, and far sooner
_SECTION, _OVERLAP = 2**15, 2**12
_MOST_HIDDEN, _SPACING = 100, 6  # gaps in the trial, and their lengths from one to the next
_BEYOND_TRIAL = 0.5  # of its height over the rail: what the trial, which sees only flanks, misses of a peak
_UNTRIED = 4
_NEGLIGIBLE = 0.03  # a weight that does not repay its time


def fill_gaps(x: Array, missing: Array) -> Array:
    """A quick estimate: a copy of `x` in which the `missing` samples, now bridged, continue the signal."""
    length, order = _QUICK
    return _Record(x, missing, np.zeros(len(x), np.int8)).predicted(length, order, overlap=2 * order, refits=2)


def interpolate(x: Array, unknown: Array, sides: Array | None = None, error: float = 0.0) -> tuple[Array, Array]:
    """A copy of `x` with the best estimate of each `unknown` sample, and the standard errors, which are 0 elsewhere.

    `x` is finite, with about unit variance, and its known samples are off by about `error`. An unknown sample lies
    above its value in `x` where `sides` is 1, and below it where that is -1.
    """
    record = _Record(x, unknown, np.zeros(len(x)) if sides is None else sides, error)
    sections = cut(len(x), _SECTION, _OVERLAP)
    weights, ratio, least, longest = record[max(sections, key=lambda at: np.count_nonzero(unknown[at]))].trial()

    def estimate(at: slice) -> tuple[Array, Array]:
        estimates = record[at].estimates(runs(unknown[at]), (weights > 0) & unknown[at].any())
        progress.report("Interpolating", at.stop / len(x))
        return weights @ estimates, _doubt(estimates, unknown[at])

    blend, doubt = (join(sections, parts) for parts in zip(*in_threads(estimate, sections), strict=True))
    # Of a gap far longer than any in the trial, nothing is known but the record's variance.
    variance = np.where(long_runs(unknown, _UNTRIED * longest), 1, ratio * (doubt + least)) + error**2
    variance += (_BEYOND_TRIAL * record.sides * (blend - x)) ** 2
    return np.where(unknown, blend, x), np.sqrt(variance) * unknown


@dataclass(frozen=True, eq=False)
class _Record:
    """The arguments of `interpolate`."""

    x: Array
    unknown: Array
    sides: Array
    error: float = 0.0

    def __getitem__(self, at: slice) -> "_Record":
        return _Record(self.x[at], self.unknown[at], self.sides[at], self.error)

    def trial(self) -> tuple[Array, float, float, int]:
        """Each guess's weight; the error's variance over the doubt plus its mean; that mean; the longest gap tried."""
        worse = self._clipped_more() if self.sides.any() else replace(self, unknown=_with_more_gaps(self.unknown))
        gaps, hidden, scored = runs(worse.unknown), worse.unknown & ~self.unknown, np.zeros_like(self.unknown)
        gaps, count = gaps[np.add.reduceat(hidden, gaps[:, 0]) > 0], len(_MODELS) + len(_CONTEXTS)
        gaps = gaps[:: len(gaps) // _MOST_HIDDEN + 1]
        for start, stop in gaps:
            scored[start:stop] = hidden[start:stop]
        if not scored.any() or worse.unknown.all():
            return np.eye(count)[0], 1.0, 1.0, 1
        estimates = worse.estimates(gaps, np.ones(count, bool))
        errors = (estimates - self.x)[:, scored]
        weights = _blend_for(errors, np.cumsum(np.diff(worse.unknown, prepend=False))[scored])
        estimates[weights == 0] = estimates[0]
        least = float(np.mean(_doubt(estimates, worse.unknown)[scored])) + np.finfo(float).eps
        return weights, np.mean((weights @ errors) ** 2) / (2 * least), least, np.diff(gaps).max()

    def estimates(self, gaps: Array, wanted: Array) -> Array:
        """A row for each model and context, good in the `gaps`. The first stands in for those not `wanted`."""
        start = replace(self, x=bridge(np.where(self.unknown & (self.sides == 0), np.nan, self.x)))
        estimates, matched = np.empty((len(wanted), len(self.x))), gaps[np.diff(gaps)[:, 0] >= _SHORTEST_MATCHED]
        # A long model would learn the flat tops as a part of the signal, so a short one rounds them first.
        first = start.predicted(*_ROUGH, _ROUGH[0] // 2, _REFITS) if self.sides.any() else None
        for i, (length, order) in enumerate(_MODELS):
            estimates[i] = (
                start.predicted(length, order, length // 2, _REFITS, first) if wanted[i] or not i else estimates[0]
            )
        for i, context in enumerate(_CONTEXTS, len(_MODELS)):
            estimates[i] = (
                from_like_patches(estimates[0], self.unknown, matched, context) if wanted[i] else estimates[0]
            )
        return np.where(self.sides * (estimates - self.x) < 0, self.x, estimates)

    def predicted(self, length: int, order: int, overlap: int, refits: int, first: Array | None = None) -> Array:
        """Janssen's method, piece by piece: from a `first` guess, fit the model and the unknown samples in turn."""
        pieces, parts = cut(len(self.x), length, overlap), []
        for at in pieces:
            given, places = self.x[at], np.flatnonzero(self.unknown[at])
            values = given if first is None else first[at]
            for _ in range(refits if len(places) else 0):
                values = expected_at(values, places, order, error=self.error)[0]
                if (short := self.sides[at] * (values - given) < 0).any():  # those rest on the rail
                    values = expected_at(np.where(short, given, values), places[~short[places]], order)[0]
            parts.append(values)
        return np.where(self.unknown, join(pieces, parts), self.x)

    def _clipped_more(self) -> "_Record":
        """With the rails moved in, until twice as many samples are clipped."""
        x, sides = self.x.copy(), self.sides.copy()
        for side in np.unique(self.sides[self.sides != 0]):
            rail = np.quantile(side * self.x, max(1 - 2 * np.mean(self.sides == side), 0.5))
            beyond = (side * self.x > rail) & (~self.unknown | (self.sides == side))
            x[beyond], sides[beyond] = side * rail, side
        return _Record(x, self.unknown | (sides != 0), sides, self.error)


def _blend_for(errors: Array, gaps: Array) -> Array:
    """The weights of least error that sum to one. Where a few of the `gaps` decide them, the long models get more."""
    scaled = errors.T / (np.linalg.norm(errors, axis=1).min() + np.finfo(float).eps)
    weights = scipy.optimize.nnls(np.vstack([scaled, np.ones(len(errors))]), np.r_[np.zeros(len(scaled)), 1])[0]
    by_gap = np.bincount(gaps, scaled[:, 0] ** 2) + np.finfo(float).eps
    weights *= by_gap.sum() ** 2 / (by_gap @ by_gap) / weights.sum()  # Kish's effective number of gaps
    weights[:2] += 1
    weights *= weights > _NEGLIGIBLE * weights.sum()
    return weights / weights.sum()


def _with_more_gaps(unknown: Array) -> Array:
    """The new ones are as long as those that there are, and the longest comes first."""
    lengths = np.diff(runs(unknown))[:, 0]
    lengths = np.r_[lengths.max(), np.random.default_rng(0).choice(lengths, _MOST_HIDDEN)]
    strides, more = np.clip(_SPACING * lengths, len(unknown) // _MOST_HIDDEN, len(unknown) // 3), unknown.copy()
    for start, length in zip(np.cumsum(strides) - strides // 2, lengths, strict=True):
        more[start : start + length] = True
    return more


def _doubt(estimates: Array, unknown: Array) -> Array:
    """How far the estimates differ, on average over each gap."""
    gap = np.cumsum(np.diff(unknown, prepend=False))
    return (np.bincount(gap, estimates.var(axis=0)) / np.maximum(np.bincount(gap), 1))[gap]
