"""Gaussian units, each with a Wiener filter as its output: a mixture of probabilistic PCAs under unit noise."""

from typing import NamedTuple

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel, subroutine
from stillwave.dsp.products import STORED, TILE_COLUMNS, fill_columns, gathered_product, row_starts

_TEMPERATURE = 1.5
_NEGLIGIBLE = 5.0  # a unit this many nats behind the best one is left out of the output
_ENOUGH_AT_FIRST = 80  # windows for each unit, or half of all if that is less, in all rounds but the last
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, and fall in step with no period


class Units(NamedTuple):
    """Unit k has a centre m and directions u of variance λ > 1. All other directions have the noise's variance, 1.

    Its output for a window w is m + Σ (1 − 1/λ) u uᵀ(w − m).
    """

    vectors: Array
    """Every centre, and then every axis: u times √(1 − 1/λ)."""
    offsets: Array
    """For a centre, ln(the unit's windows) − ½ Σ ln λ − ½ mᵀm. For an axis, minus its product with its centre."""
    owners: Array
    """The unit of each axis."""

    @property
    def size(self) -> int:
        """How many units have any windows."""
        return int(np.isfinite(self.offsets).sum()) - len(self.owners)

    @classmethod
    def fit(cls, windows: Array, count: int, rank: int, rounds: int) -> "Units":
        """Start by k-means, then alternate between giving each window to its likeliest unit and fitting each unit."""
        return cls(*_fitted(windows, count, min(rank, windows.shape[1]), rounds))


@kernel
def _fitted(windows: Array, count: int, rank: int, rounds: int) -> tuple[Array, Array, Array]:
    """The fields of `Units`. Round 0 has no axes and weighs all units the same, as k-means does."""
    total, size = windows.shape
    vectors, directions = np.empty((count * (1 + rank), size), np.float32), np.empty((count, rank, size), np.float32)
    offsets, owners, axes = np.empty(len(vectors), np.float32), np.empty(count * rank, np.intp), 0
    for k in range(count):
        for j in range(size):
            vectors[k, j] = windows[int((k + 1) * _GOLDEN % 1 * total), j]
            for r in range(rank):
                directions[k, r, j] = r == j
        offsets[k] = -_dot(vectors, k, vectors, k) / 2
    for done in range(rounds + 1):
        step = 1 if done == rounds else max(total // (_ENOUGH_AT_FIRST * count), 1 + (count > 1))
        members, sizes = _members(windows, step, vectors[: count + axes], offsets, owners[:axes])
        axes = 0
        for k in range(count):
            group, own = _centred(windows, members[k, : sizes[k]], vectors[k]), directions[k]
            offsets[k] = -_dot(vectors, k, vectors, k) / 2 if len(group) else -np.inf
            if not (done and len(group)):
                continue
            stretched, ratio = _turned(own, group), size / len(group)
            offsets[k] += np.log(len(group))
            for r in range(rank):
                variance = _dot(stretched, r, own, r) / len(group)
                # Noise alone gives eigenvalues up to (1 + √ratio)², and inflates those above (Marchenko and Pastur).
                if variance > 1.05 * (1 + ratio + 2 * np.sqrt(ratio)):
                    excess = variance - 1 - ratio
                    power = (excess + np.sqrt(excess * excess - 4 * ratio)) / 2
                    gain = np.float32(np.sqrt(power / (1 + power)))
                    for j in range(size):
                        vectors[count + axes, j] = gain * own[r, j]
                    offsets[count + axes], owners[axes] = -_dot(vectors, count + axes, vectors, k), k
                    offsets[k] -= np.log(1 + power) / 2
                    axes += 1
    return vectors[: count + axes], offsets[: count + axes], owners[:axes]


@subroutine
def _members(windows: Array, step: int, vectors: Array, offsets: Array, owners: Array) -> tuple[Array, Array]:
    """For each unit, which of every `step`-th window are likeliest to be its own, and how many."""
    count, size, used = len(vectors) - len(owners), windows.shape[1], -(-len(windows) // step)
    members, sizes = np.empty((count, used), np.intp), row_starts(count, 0)
    tile, along = np.empty((size, TILE_COLUMNS), np.float32), np.empty((len(vectors), TILE_COLUMNS), np.float32)
    best, labels = np.empty(TILE_COLUMNS, np.float32), np.empty(TILE_COLUMNS, np.intp)
    in_vectors, in_tile = row_starts(len(vectors), size), row_starts(size, TILE_COLUMNS)
    for at in range(0, used, TILE_COLUMNS):
        for i in range(TILE_COLUMNS):
            for j in range(size):
                tile[j, i] = windows[np.uintp(min(at + i, used - 1) * step), j]
        fill_columns(vectors.ravel(), in_vectors, 1, tile, in_tile, 0, along, 0, STORED)
        _score(along, offsets, owners, best, labels)
        for i in range(min(TILE_COLUMNS, used - at)):
            members[labels[i], sizes[labels[i]]] = (at + i) * step
            sizes[labels[i]] += 1
    return members, sizes


@subroutine
def _centred(windows: Array, members: Array, centre: Array) -> Array:
    """These `members` of the `windows` less their mean, which goes into `centre`."""
    group, share = np.empty((len(members), len(centre)), np.float32), np.float32(1 / max(len(members), 1))
    for j in range(len(centre)):
        centre[j] = 0
    for i in range(len(members)):
        for j in range(len(centre)):
            centre[j] += share * windows[np.uintp(members[i]), j]
    for i in range(len(members)):
        for j in range(len(centre)):
            group[i, j] = windows[np.uintp(members[i]), j] - centre[j]
    return group


@subroutine
def _turned(directions: Array, group: Array) -> Array:
    """One step of orthogonal iteration; the rounds supply the others. Gives the new directions times the scatter."""
    (rank, size), scale = directions.shape, np.float32(1 / len(group))
    scatter = gathered_product(group.ravel(), row_starts(size, 1), size, group)
    stretched = gathered_product(directions.ravel(), row_starts(rank, size), np.intp(1), scatter)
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
    return gathered_product(directions.ravel(), row_starts(rank, size), np.intp(1), scatter)


@subroutine
def _dot(a: Array, row_of_a: int, b: Array, row_of_b: int) -> np.float32:
    total = np.float32(0)
    for j in range(a.shape[1]):
        total += a[row_of_a, j] * b[row_of_b, j]
    return total


@subroutine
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


@subroutine
def filtered(windows: Array, vectors: Array, offsets: Array, owners: Array) -> Array:
    """The outputs of the `Units` with these fields, weighted by their tempered posteriors."""
    count, (n, size) = len(vectors) - len(owners), windows.shape
    columns, best, total = np.empty((size, n), np.float32), np.empty(n, np.float32), np.empty(n, np.float32)
    for i in range(n):
        total[i] = 0
        for j in range(size):
            columns[j, i] = windows[i, j]
    along = gathered_product(vectors.ravel(), row_starts(len(vectors), size), np.intp(1), columns)
    _score(along, offsets, owners, best, np.empty(n, np.intp))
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
    return gathered_product(along.ravel(), row_starts(n, 1), n, vectors)
