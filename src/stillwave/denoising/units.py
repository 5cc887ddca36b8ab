"""Gaussian units, each with a Wiener filter as its output: a mixture of probabilistic PCAs under unit noise."""

from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel

_TEMPERATURE = 1.5
_NEGLIGIBLE = 5.0  # a unit this many nats behind the best one is left out of the output


@dataclass(frozen=True, eq=False)
class Units:
    """Unit k has a centre m and directions u of variance λ > 1. All other directions have the noise's variance, 1.

    Its output for a window w is m + Σ (1 − 1/λ) u uᵀ(w − m).
    """

    centres: Array  # (units, dimensions)
    axes: Array  # (units, rank, dimensions): each u, times √(1 − 1/λ)
    log_weights: Array  # ln(share of the windows) − ½ Σ ln λ

    @classmethod
    def fit(cls, windows: Array, count: int, rank: int, rounds: int) -> "Units":
        """Start by k-means, then alternate between fitting each unit and giving each window to its likeliest unit."""
        rank = min(rank, windows.shape[1])
        labels = _k_means(windows, count)
        directions = np.tile(np.eye(windows.shape[1], rank, dtype=np.float32), (count, 1, 1))
        for done in range(1, rounds + 1):
            sizes, centres, covariances = _moments(windows, labels, count)
            variances, directions = _leading_eigenpairs(covariances, directions)
            units = cls._from_moments(sizes, centres, variances, directions)
            if done < rounds:
                blocks = np.array_split(windows, len(windows) // 400 + 1)  # small enough for the cache
                labels = np.concatenate([units._scores(block)[1].argmax(axis=0) for block in blocks])
        return units

    @classmethod
    def _from_moments(cls, sizes: Array, centres: Array, variances: Array, directions: Array) -> "Units":
        # Noise alone gives sample eigenvalues up to (1 + √ratio)², and inflates those above (Marchenko and Pastur).
        ratio = centres.shape[1] / np.maximum(sizes, 1)[:, None]
        real = variances > 1.05 * (1 + np.sqrt(ratio)) ** 2
        excess = variances - 1 - ratio
        power = np.where(real, (excess + np.sqrt(np.maximum(excess**2 - 4 * ratio, 0))) / 2, 0)
        axes = directions.transpose(0, 2, 1) * np.sqrt(power / (1 + power))[:, :, None]
        log_weights = np.log(sizes + 1e-30) - np.log1p(power).sum(axis=1) / 2
        used, rank = sizes > 0, max(real.sum(axis=1).max(), 1)
        return cls(centres[used], np.ascontiguousarray(axes[used, :rank], np.float32), log_weights[used].astype("f4"))

    def _scores(self, windows: Array) -> tuple[Array, Array]:
        """Each window along each axis, from that unit's centre, and its log-likelihood under each unit."""
        count, rank, size = self.axes.shape
        along = (self.axes.reshape(-1, size) @ windows.T).reshape(count, rank, -1)
        scores = self.centres @ windows.T
        bias = self.log_weights - np.square(self.centres).sum(axis=1) / 2
        _add_explained(along, (self.axes @ self.centres[:, :, None])[:, :, 0], bias, scores)
        return along, scores

    def filter(self, windows: Array) -> Array:
        """The outputs of the units, weighted by their tempered posteriors."""
        along, scores = self._scores(windows)
        return _mix(along, scores, scores.max(axis=0), self.centres, self.axes)


def _k_means(windows: Array, count: int) -> Array:
    centres = windows[np.random.default_rng(0).choice(len(windows), count, replace=False)]
    for _ in range(4):
        labels = (windows @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)
        centres = _means(windows, labels, count)
    return labels


def _moments(windows: Array, labels: Array, count: int) -> tuple[Array, Array, Array]:
    sizes, centres = np.bincount(labels, minlength=count), _means(windows, labels, count)
    groups = np.split(windows[np.argsort(labels.astype(np.int16), kind="stable")], np.cumsum(sizes)[:-1])
    covariances = np.empty((count, windows.shape[1], windows.shape[1]), np.float32)
    for group, centre, covariance in zip(groups, centres, covariances, strict=True):
        group -= centre
        np.matmul(group.T, group, out=covariance)
    return sizes, centres, covariances / np.maximum(sizes, 1).astype(np.float32)[:, None, None]


def _leading_eigenpairs(covariances: Array, guess: Array) -> tuple[Array, Array]:
    """One step of subspace iteration from `guess`, largest first. The rounds of training supply the other steps."""
    span = np.linalg.qr(covariances @ guess - guess / 2)[0]
    variances, turn = np.linalg.eigh(span.transpose(0, 2, 1) @ covariances @ span)
    return variances[:, ::-1].astype(float), span @ np.ascontiguousarray(turn[:, :, ::-1])


@kernel
def _means(windows: Array, labels: Array, count: int) -> Array:
    sums, sizes = np.zeros((count, windows.shape[1]), np.float32), np.zeros(count, np.float32)
    for i in range(len(windows)):
        sizes[labels[i]] += 1
        into = sums[labels[i]]
        for j in range(windows.shape[1]):
            into[j] += windows[i, j]
    for k in range(count):
        for j in range(windows.shape[1]):
            sums[k, j] /= max(sizes[k], 1)
    return sums


@kernel
def _add_explained(along: Array, centre_along: Array, bias: Array, scores: Array) -> None:
    for k in range(along.shape[0]):
        score = scores[k]
        for i in range(len(score)):
            score[i] += bias[k]
        for r in range(along.shape[1]):
            row, centre = along[k, r], centre_along[k, r]
            for i in range(len(score)):
                row[i] -= centre
                score[i] += np.float32(0.5) * row[i] * row[i]


@kernel
def _mix(along: Array, scores: Array, best: Array, centres: Array, axes: Array) -> Array:
    count, rank, size = axes.shape
    mixed, total = np.zeros((len(best), size), np.float32), np.zeros(len(best), np.float32)
    for k in range(count):
        for i in range(len(best)):
            behind = (best[i] - scores[k, i]) / _TEMPERATURE
            if behind < _NEGLIGIBLE:
                share = np.float32(np.exp(-behind))
                total[i] += share
                for j in range(size):
                    mixed[i, j] += share * centres[k, j]
                for r in range(rank):
                    amount = share * along[k, r, i]
                    for j in range(size):
                        mixed[i, j] += amount * axes[k, r, j]
    for i in range(len(best)):
        for j in range(size):
            mixed[i, j] /= total[i]
    return mixed
