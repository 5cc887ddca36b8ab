"""Gaussian units, each with a Wiener filter as its output: a mixture of probabilistic PCAs under unit noise."""

from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.products import gathered_product, product

_TEMPERATURE = 1.5
_NEGLIGIBLE = 5.0  # a unit this many nats behind the best one is left out of the output
_K_MEANS_ROUNDS = 3
_ENOUGH_AT_FIRST = 80  # windows for each unit, in all rounds but the last two
_BLOCK = 480  # windows that are scored at once, so that they stay in the cache
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, and fall in step with no period


@dataclass(frozen=True, eq=False)
class Units:
    """Unit k has a centre m and directions u of variance λ > 1. All other directions have the noise's variance, 1.

    Its output for a window w is m + Σ (1 − 1/λ) u uᵀ(w − m).
    """

    vectors: Array
    """Every centre, and then every axis: u times √(1 − 1/λ)."""
    offsets: Array
    """For a centre, ln(the unit's windows) − ½ Σ ln λ − ½ mᵀm. For an axis, minus its product with its centre."""
    owners: Array
    """The unit of each axis."""

    def __len__(self) -> int:
        return len(self.vectors) - len(self.owners)

    @classmethod
    def fit(cls, windows: Array, count: int, rank: int, rounds: int) -> "Units":
        """Start by k-means, then alternate between giving each window to its likeliest unit and fitting each unit."""
        size = windows.shape[1]
        seeds = windows[(np.arange(1, count + 1) * _GOLDEN % 1 * len(windows)).astype(int)]
        units = cls(seeds, -np.square(seeds).sum(axis=1) / 2, np.empty(0, np.intp))
        used, directions = np.arange(count), np.tile(np.eye(min(rank, size), size, dtype=np.float32), (count, 1, 1))
        few = np.ascontiguousarray(windows[:: max(len(windows) // (_ENOUGH_AT_FIRST * count), 1)])
        blocks = _in_columns(few)
        for done in range(-_K_MEANS_ROUNDS, rounds):
            if done == rounds - 2 and len(few) < len(windows):
                few, blocks = windows, _in_columns(windows)
            labels = np.concatenate([units._scores(block)[2] for block in blocks])
            sizes = np.bincount(labels)
            used = used[np.flatnonzero(sizes)]
            sizes, members = sizes[sizes > 0], np.argsort(labels, kind="stable")
            own = directions[used, : rank * (done >= 0)]
            centres, variances = _principal_components(few, members, sizes, own)
            directions[used, : own.shape[1]] = own
            units = cls(*_unit_vectors(sizes, centres, variances, own))
        return units

    def _scores(self, columns: Array) -> tuple[Array, Array, Array]:
        """For windows as columns: their log-likelihood under each unit, and below it their place along each axis.

        With that come the best of those likelihoods, and its unit.
        """
        along = product(self.vectors, columns)
        best, labels = np.empty(along.shape[1], np.float32), np.empty(along.shape[1], np.int16)
        _score(along, self.offsets, self.owners, best, labels)
        return along, best, labels

    def filter(self, windows: Array) -> Array:
        """The outputs of the units, weighted by their tempered posteriors."""
        along, best, _ = self._scores(windows.T)
        _weigh(along, self.owners, best, np.zeros_like(best))
        return product(along.T, self.vectors)


def _in_columns(windows: Array) -> list[Array]:
    return [windows[at : at + _BLOCK].T.copy() for at in range(0, len(windows), _BLOCK)]


@kernel
def _principal_components(windows: Array, members: Array, sizes: Array, directions: Array) -> tuple[Array, Array]:
    """Each unit's mean, and its variance along `directions`, once these have taken a step of orthogonal iteration.

    The rounds of training supply the other steps.
    """
    count, rank, size = directions.shape
    centres, variances = np.empty((count, size), np.float32), np.empty((count, rank), np.float32)
    each, first = np.arange(size), 0
    rows = np.arange(0, rank * size, size)
    for k in range(count):
        centre, group = centres[k], np.empty((sizes[k], size), np.float32)
        for j in range(size):
            centre[j] = 0
        for i in range(sizes[k]):
            _add(centre, np.float32(1 / sizes[k]), windows[members[first + i]])
        if rank:
            for i in range(sizes[k]):
                window, centred = windows[members[first + i]], group[i]
                for j in range(size):
                    centred[j] = window[j] - centre[j]
            scatter, own = gathered_product(group.ravel(), each, size, group), directions[k]
            stretched = gathered_product(own.ravel(), rows, np.intp(1), scatter)
            for r in range(rank):
                _turn(own, r, stretched[r], np.float32(1 / sizes[k]))
            stretched = gathered_product(own.ravel(), rows, np.intp(1), scatter)
            for r in range(rank):
                variances[k, r] = _dot(stretched[r], own[r]) / sizes[k]
        first += sizes[k]
    return centres, variances


@kernel
def _turn(directions: Array, r: int, stretched: Array, scale: float) -> None:
    """Direction `r` becomes its product with the covariance, at right angles to the directions before it."""
    direction = directions[r]
    for j in range(len(direction)):
        direction[j] = scale * stretched[j] - np.float32(0.5) * direction[j]  # the shift damps the noise's directions
    for _ in range(2):  # once is not enough in single precision
        for earlier in range(r):
            _add(direction, -_dot(direction, directions[earlier]), directions[earlier])
    length = np.float32(np.sqrt(_dot(direction, direction)) + 1e-20)
    for j in range(len(direction)):
        direction[j] /= length


@kernel
def _dot(a: Array, b: Array) -> float:
    total = np.float32(0)
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@kernel
def _add(into: Array, amount: float, values: Array) -> None:
    for j in range(len(into)):
        into[j] += amount * values[j]


@kernel
def _unit_vectors(sizes: Array, centres: Array, variances: Array, directions: Array) -> tuple[Array, Array, Array]:
    """The fields of `Units`. Without directions, all units weigh the same, as in k-means."""
    count, rank, size = directions.shape
    vectors = np.empty((count * (1 + rank), size), np.float32)
    offsets, owners, at = np.empty(len(vectors), np.float32), np.empty(count * rank, np.intp), count
    for k in range(count):
        for j in range(size):
            vectors[k, j] = centres[k, j]
        log_weight, ratio = np.log(sizes[k]) if rank else 0.0, size / sizes[k]
        for r in range(rank):
            # Noise alone gives eigenvalues up to (1 + √ratio)², and inflates those above (Marchenko and Pastur).
            if variances[k, r] > 1.05 * (1 + ratio + 2 * np.sqrt(ratio)):
                excess = variances[k, r] - 1 - ratio
                power = (excess + np.sqrt(excess * excess - 4 * ratio)) / 2
                gain = np.float32(np.sqrt(power / (1 + power)))
                for j in range(size):
                    vectors[at, j] = gain * directions[k, r, j]
                offsets[at], owners[at - count] = -_dot(vectors[at], centres[k]), k
                log_weight -= np.log(1 + power) / 2
                at += 1
        offsets[k] = log_weight - _dot(centres[k], centres[k]) / 2
    return vectors[:at], offsets[:at], owners[: at - count]


@kernel
def _score(along: Array, offsets: Array, owners: Array, best: Array, labels: Array) -> None:
    count = len(along) - len(owners)
    for r in range(len(owners)):
        place, score, offset = along[count + r], along[owners[r]], offsets[count + r]
        for i in range(len(best)):
            place[i] += offset
            score[i] += np.float32(0.5) * place[i] * place[i]
    for k in range(count):
        score, offset = along[k], offsets[k]
        for i in range(len(best)):
            score[i] += offset
            if k == 0 or score[i] > best[i]:
                best[i], labels[i] = score[i], k


@kernel
def _weigh(along: Array, owners: Array, best: Array, total: Array) -> None:
    """Turns scores and places into the weights of the centres and of the axes."""
    count = len(along) - len(owners)
    for k in range(count):
        share = along[k]
        for i in range(len(best)):
            behind = (best[i] - share[i]) * np.float32(1 / _TEMPERATURE)
            odds = np.float32(1) - behind * np.float32(1 / 32) if behind < np.float32(_NEGLIGIBLE) else np.float32(0)
            for _ in range(5):  # (1 − x/32)³² is close to exp(−x), which the processor cannot take many at a time
                odds *= odds
            share[i] = odds
            total[i] += odds
    for k in range(count):
        for i in range(len(best)):
            along[k, i] /= total[i]
    for r in range(len(owners)):
        place, share = along[count + r], along[owners[r]]
        for i in range(len(best)):
            place[i] *= share[i]
