"""A fit of constant levels with sharp steps between them, to a record with white noise of unit variance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel, subroutine
from stillwave.denoising.classical.tv import total_variation
from stillwave.dsp.sure import divergence

_FREEDOM = 5.2  # of one level: its height, and the search for its place
_COSINE_FREEDOM, _CLEAR_LEAD = 2.5, 15  # in squared error: the price of a cosine, and what steps must gain over those
_STAIRCASE_ERROR = 10  # for each step, at most. A greater change is the ripple that `method` left around true steps.
_AGREEMENT_BY_CHANCE, _AGREEMENT_RANGE = 9, (1.2, 2.4)  # for each true step: this over the root of their count
_MOST_KURTOSIS = 10  # of the noise. Stein's risk is for normal noise, and misleads on sparse counts.
_LEAST_SHARE = 0.3  # less is within the risk's own error
_LEVEL_ERROR = 0.04  # by which the noise's variance may exceed 1


def with_steps(rows: Array, signals: Array, method: Callable[[Array], Array]) -> list[float]:
    """Move `signals`, which are `method(rows)`, towards fits of steps by the shares that Stein's risk advises."""
    shares = [0.0] * len(rows)
    if moves := {i: move for i in range(len(rows)) if (move := _promising_move(rows[i], signals[i]))}:
        freedoms = divergence(method, rows[[*moves]], signals[[*moves]])
        for (i, move), freedom in zip(moves.items(), freedoms, strict=True):
            shares[i] = move.share(freedom)
            signals[i] += shares[i] * move.change
    return shares


@dataclass(frozen=True, eq=False)
class _Move:
    """From a method's output to a fit of `count` levels."""

    change: Array
    removed: Array
    count: int

    def share(self, freedom: float) -> float:
        """The best part of the way, given the method's degrees of freedom."""
        gain = self.removed @ self.change + freedom - _FREEDOM * self.count - np.sqrt(self.count)
        share = min(float(gain / (self.change @ self.change + 1e-9)), 1)
        return share if share > _LEAST_SHARE else 0.0


def _promising_move(y: Array, signal: Array) -> _Move | None:
    middle = slice(max(len(y) - 2**15, 0) // 2, (len(y) + 2**15) // 2)
    steps = Steps.fit(y[middle])
    if not steps.plausible:
        return None
    levels, residual = steps.samples(), y[middle] - signal[middle]
    if _is_as_likely_smooth(y[middle], levels, steps.count) or _has_heavy_tails(residual):
        return None
    change = levels - signal[middle]
    # A staircase on a smooth signal only takes noise back in, which shows as agreement with what `method` removed.
    by_chance = np.clip(_AGREEMENT_BY_CHANCE / np.sqrt(steps.count), *_AGREEMENT_RANGE)
    takes_noise_back = residual @ change > by_chance * steps.count
    if takes_noise_back and change @ change < _STAIRCASE_ERROR * steps.count:
        return None
    if len(change) < len(y):
        steps = Steps.fit(y)
        change = steps.samples() - signal
    move = _Move(change, y - signal, steps.count)
    # A good method's freedom is about the noise that it left, which spares running it again in a hopeless case.
    most_freedom = (1 + _LEVEL_ERROR) * len(y) + np.sqrt(2 * len(y)) - move.removed @ move.removed
    return move if move.share(most_freedom) else None


def _is_as_likely_smooth(y: Array, levels: Array, count: int) -> bool:
    """Whether the slowest few cosines fit `y` about as well as `count` `levels`, each side paying for its freedom."""
    powers = np.square(fft.dct(y, norm="ortho"), dtype=float)
    smooth = powers.sum() - np.cumsum(powers - _COSINE_FREEDOM).max()
    return bool(smooth < np.square(y - levels, dtype=float).sum() + _FREEDOM * count + _CLEAR_LEAD)


def _has_heavy_tails(noise: Array) -> bool:
    squares = np.square(noise, dtype=float)
    return bool(np.mean(squares**2) > _MOST_KURTOSIS * squares.mean() ** 2)


@dataclass(frozen=True, eq=False)
class Steps:
    sums: Array
    """The running sum of the record, from 0."""
    edges: Array
    """Where each level starts, and the record's length."""

    @classmethod
    def fit(cls, y: Array) -> "Steps":
        """Total variation proposes the steps. Those that the data support are kept, and moved to their best place."""
        precise = y.astype(float)
        sums = np.concatenate([[0], precise.cumsum()])
        levels = total_variation(precise, 2.5)
        edges = np.concatenate([[True], levels[1:] != levels[:-1], [True]]).nonzero()[0]
        for price in (4.0, 8.0):
            edges = _pruned(sums, edges, price)
        for _ in range(3):
            edges = _pruned(sums, edges, 5 + 2 * np.log(len(y) / len(edges)))
        return cls(sums, edges)

    @property
    def count(self) -> int:
        return len(self.edges) - 1

    @property
    def plausible(self) -> bool:
        """Whether the levels are flat. Those of a staircase that follows a smooth signal slope within themselves."""
        starts, stops = self.edges[:-1], self.edges[1:]
        half = (stops - starts) // 2
        tilts = (self.sums[starts + half] - self.sums[starts] - self.sums[stops] + self.sums[stops - half]) ** 2
        scores = np.minimum(tilts[half > 0] / (2 * half[half > 0]), 9)
        return 0 < len(scores) < len(self.sums) / 12 and scores.mean() < 1.15 + 3 / np.sqrt(len(scores))

    def samples(self) -> Array:
        return _softened(self.sums, self.edges)


@subroutine
def _gain(sums: Array, start: int, at: int, stop: int) -> float:
    """How much a step at `at` lowers the squared error of one level from `start` to `stop`."""
    before, after = float(at - start), float(stop - at)
    jump = (sums[np.uintp(stop)] - sums[np.uintp(at)]) * before - (sums[np.uintp(at)] - sums[np.uintp(start)]) * after
    return jump * jump / (before * after * (before + after))


@kernel
def _pruned(sums: Array, edges: Array, price: float) -> Array:
    """Drop the steps that gain less than `price`, never two neighbours at once. Then move the others."""
    edges, count, before = edges.copy(), len(edges), 0
    while count != before:
        before, gains = count, np.full(count, np.inf)
        for i in range(1, before - 1):
            gains[i] = _gain(sums, edges[i - 1], edges[i], edges[i + 1])
        count = 1
        for i in range(1, before):
            if gains[i] >= price or gains[i] > gains[i - 1] or gains[i] >= gains[i + 1]:
                edges[count] = edges[i]
                count += 1
    for i in range(1, count - 1):
        start, stop, best = edges[i - 1], edges[i + 1], 0.0
        for at in range(start + 1, stop):
            gain = _gain(sums, start, at, stop)
            if gain > best:
                best, edges[i] = gain, at
    return edges[:count]


@kernel
def _softened(sums: Array, edges: Array) -> Array:
    """The levels, with each step spread over the places where it may be, by their likelihood."""
    rises, odds = np.zeros(len(sums) - 1), np.empty(len(sums))
    level = rises[0] = sums[edges[1]] / edges[1]
    for i in range(1, len(edges) - 1):
        start, edge, stop = edges[i - 1], edges[i], edges[i + 1]
        following, best, total = (sums[stop] - sums[edge]) / (stop - edge), -np.inf, 0.0
        for at in range(start + 1, stop):
            odds[at] = (following - level) * ((level + following) / 2 * (at - edge) - (sums[at] - sums[edge]))
            best = max(best, odds[at])
        for at in range(start + 1, stop):
            odds[at] = np.exp(max(odds[at] - best, -50.0))
            total += odds[at]
        for at in range(start + 1, stop):
            rises[at] += (following - level) * odds[at] / total
        level = following
    return np.cumsum(rises).astype(np.float32)
