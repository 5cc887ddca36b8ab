"""Gaussian units, each with a Wiener filter as its output: a mixture of probabilistic PCAs under unit noise."""

from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel, subroutine
from stillwave.dsp.products import gathered_product, product, row_starts

_TEMPERATURE = 1.5
_NEGLIGIBLE = 5.0  # a unit this many nats behind the best one is left out of the output
_K_MEANS_ROUNDS = 2
_ENOUGH_AT_FIRST = 80  # windows for each unit, in all rounds but the last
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
        return int(np.isfinite(self.offsets).sum()) - len(self.owners)

    @classmethod
    def fit(cls, windows: Array, count: int, rank: int, rounds: int) -> "Units":
        """Start by k-means, then alternate between giving each window to its likeliest unit and fitting each unit."""
        size = windows.shape[1]
        seeds = windows[(np.arange(1, count + 1) * _GOLDEN % 1 * len(windows)).astype(int)]
        units = cls(seeds, np.vecdot(seeds, seeds) / -2, np.empty(0, np.intp))
        directions = np.eye(min(rank, size), size, dtype=np.float32)[None].repeat(count, axis=0)
        few = np.ascontiguousarray(windows[:: max(len(windows) // (_ENOUGH_AT_FIRST * count), 1)])
        k_means = [np.empty((count, 0, size), np.float32)] * (_K_MEANS_ROUNDS if count > 1 else 0)
        return units._refitted(few, k_means + [directions] * (rounds - 1))._refitted(windows, [directions])

    def _refitted(self, windows: Array, rounds: list[Array]) -> "Units":
        """Each round is given the units' directions, and turns them further. With none, it is a round of k-means."""
        units, labels = self, np.zeros(len(windows), np.int16)
        starts = range(0, len(windows), _BLOCK) if len(rounds[0]) > 1 else ()
        blocks = {at: windows[at : at + _BLOCK].T.copy() for at in starts}
        for directions in rounds:
            for at, block in blocks.items():
                best = np.empty(block.shape[1], np.float32)
                _score(product(units.vectors, block), units.offsets, units.owners, best, labels[at:])
            units = Units(*_unit_vectors(*_principal_components(windows, labels, directions), directions))
        return units

    def filter(self, windows: Array) -> Array:
        """The outputs of the units, weighted by their tempered posteriors."""
        along = product(self.vectors, windows.T)
        best, labels = np.empty(len(windows), np.float32), np.empty(len(windows), np.int16)
        _score(along, self.offsets, self.owners, best, labels)
        _weigh(along, self.owners, best, np.zeros_like(best))
        return product(along.T, self.vectors)


@kernel
def _principal_components(windows: Array, labels: Array, directions: Array) -> tuple[Array, Array, Array]:
    """Each unit's size and mean, and its variance along `directions` once these have been turned further."""
    count, rank, size = directions.shape
    centres, variances = np.empty((count, size), np.float32), np.empty((count, rank), np.float32)
    sizes, members = np.empty(count, np.intp), np.empty(len(labels) + 1, np.intp)
    each, rows = row_starts(size, np.intp(1)), row_starts(rank, size)
    for k in range(count):
        found = 0
        for i in range(len(labels)):
            members[found] = i
            found += labels[i] == k
        sizes[k] = found
        centre, share = centres[k], np.float32(1 / max(found, 1))
        for j in range(size):
            centre[j] = 0
        for i in range(found):
            for j in range(size):
                centre[j] += share * windows[members[i], j]
        if rank:
            group, own = np.empty((found, size), np.float32), directions[k]
            for i in range(found):
                for j in range(size):
                    group[i, j] = windows[members[i], j] - centre[j]
            scatter = gathered_product(group.ravel(), each, size, group)
            _turn(own, gathered_product(own.ravel(), rows, np.intp(1), scatter), share)
            stretched = gathered_product(own.ravel(), rows, np.intp(1), scatter)
            for r in range(rank):
                variances[k, r] = share * _dot(stretched, r, own, r)
    return sizes, centres, variances


@subroutine
def _turn(directions: Array, stretched: Array, scale: np.float32) -> None:
    """One step of orthogonal iteration, given the directions times the covariance. The rounds supply the others."""
    rank, size = directions.shape
    for r in range(rank):
        for j in range(size):
            directions[r, j] = scale * stretched[r, j] - np.float32(0.5) * directions[r, j]  # the shift damps noise
        power = _dot(directions, r, directions, r)
        for _ in range(3):
            for earlier in range(r):
                overlap = _dot(directions, r, directions, earlier)
                for j in range(size):
                    directions[r, j] -= overlap * directions[earlier, j]
            before, power = power, _dot(directions, r, directions, r)
            if power > 0.01 * before:  # else so much has cancelled that the rest holds rounding errors
                break
        shrink = np.float32(1 / np.sqrt(power + 1e-30))
        for j in range(size):
            directions[r, j] *= shrink


@subroutine
def _dot(a: Array, row_of_a: int, b: Array, row_of_b: int) -> np.float32:
    total = np.float32(0)
    for j in range(a.shape[1]):
        total += a[row_of_a, j] * b[row_of_b, j]
    return total


@kernel
def _unit_vectors(sizes: Array, centres: Array, variances: Array, directions: Array) -> tuple[Array, Array, Array]:
    """The fields of `Units`. Without directions all weigh the same, as in k-means. An empty unit weighs nothing."""
    count, rank, size = directions.shape
    vectors = np.empty((count * (1 + rank), size), np.float32)
    offsets, owners, at = np.empty(len(vectors), np.float32), np.empty(count * rank, np.intp), count
    for k in range(count):
        for j in range(size):
            vectors[k, j] = centres[k, j]
        log_weight, ratio = np.log(max(sizes[k], 1)) if rank else 0.0, size / max(sizes[k], 1)
        for r in range(rank):
            # Noise alone gives eigenvalues up to (1 + √ratio)², and inflates those above (Marchenko and Pastur).
            if variances[k, r] > 1.05 * (1 + ratio + 2 * np.sqrt(ratio)):
                excess = variances[k, r] - 1 - ratio
                power = (excess + np.sqrt(excess * excess - 4 * ratio)) / 2
                gain = np.float32(np.sqrt(power / (1 + power)))
                for j in range(size):
                    vectors[at, j] = gain * directions[k, r, j]
                offsets[at], owners[at - count] = -_dot(vectors, at, centres, k), k
                log_weight -= np.log(1 + power) / 2
                at += 1
        offsets[k] = log_weight - _dot(centres, k, centres, k) / 2 if sizes[k] else -np.inf
    return vectors[:at], offsets[:at], owners[: at - count]


@kernel
def _score(along: Array, offsets: Array, owners: Array, best: Array, labels: Array) -> None:
    """Turns the windows' products with the vectors into log-likelihoods and places along the axes.

    It fills in the best of each window's likelihoods, and its unit.
    """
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
