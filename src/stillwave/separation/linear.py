"""Independent component analysis by maximum likelihood, with a density learned for each source."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.errors import check_count
from stillwave.core.parallel import in_threads
from stillwave.separation import scores
from stillwave.separation.evidence import by_shape
from stillwave.separation.method import (
    Matrix,
    Mixture,
    SeparateMethod,
    Unmixing,
    inverse_root,
    spans,
    thinned,
    unit_rows,
)

_MOST_VALUES = 2**24  # past this, more samples take time and add no useful accuracy
_LEAST_CURVATURE = 0.05


@dataclass(frozen=True)
class Linear(SeparateMethod):
    """Fast ICA for instantaneous mixtures, with a density that adapts to each source.

    Parameters
    ----------
    steps : int
        The most Newton steps on the first, small sample of the record. Larger samples get fewer.

    Examples
    --------
    >>> x = [[1, 0.6], [0.4, 1]] @ np.random.default_rng(0).laplace(size=(2, 2000))
    >>> result = sw.separate(x, method=sw.separation.Linear())
    """

    steps: int = 60

    def __post_init__(self) -> None:
        check_count("steps", self.steps, 1, 10_000)

    def run(self, mixture: Mixture) -> Unmixing[Matrix]:
        return by_shape(Matrix(self.rows(mixture.white)), mixture.white)

    def rows(self, white: Array) -> Array:
        """The unmixing matrix. Most steps are taken on a small sample, and only the last few on the whole record."""
        count = len(white)
        most = min(white.shape[1], max(_MOST_VALUES // count, 500 * count))
        size, steps, tolerance = min(max(4096, 250 * count), most), self.steps, 0.03 if most < 20_000 else 1.0
        sample = thinned(white, size)
        rows = _untangle(fast_ica(sample), sample)
        while True:
            rows = _refine(rows, sample, steps, tolerance)
            if size == most:
                return rows
            progress.report("separating", np.sqrt(size / most))
            size, steps, tolerance = most if 16 * size > most else 8 * size, max(steps // 2, 1), 2 * tolerance
            sample = thinned(white, size)


def fast_ica(rows: Array, steps: int = 50) -> Array:
    """Symmetric FastICA with tanh (Hyvärinen, 1999) on centred rows: a start for the methods that refine it."""
    count, length = rows.shape
    whitener = inverse_root((rows @ rows.T).astype(float) / length)
    white = whitener.astype(np.float32) @ rows.astype(np.float32, copy=False)
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((count, count)))[0]
    for _ in range(steps):
        bent = np.tanh(rotation.astype(np.float32) @ white)
        pulled = bent @ white.T / length - (1 - np.einsum("it,it->i", bent, bent) / length)[:, None] * rotation
        left, _, right = np.linalg.svd(pulled)
        rotation, previous = left @ right, rotation
        if np.abs(np.einsum("ij,ij->i", rotation, previous)).min() > 1 - 1e-4:
            break
    return rotation @ whitener


def _untangle(rows: Array, white: Array) -> Array:
    """Turns each pair of outputs whose sizes are related to its least entropy, since FastICA can stop at a saddle."""
    sources = rows.astype(np.float32) @ white
    count, length = sources.shape
    related = np.triu(np.abs(np.corrcoef(np.abs(sources))), 1)
    angles = np.arange(12) * np.pi / 24
    turns = np.array([[np.cos(angles), np.sin(angles)], [-np.sin(angles), np.cos(angles)]]).transpose(2, 0, 1)
    for flat in np.argsort(-related, axis=None)[: 2 * count]:
        pair = list(divmod(flat, count))
        if related.flat[flat] < 4 / np.sqrt(length):
            break
        turned = turns.reshape(-1, 2).astype(np.float32) @ sources[pair]
        shares = scores.histograms(turned).reshape(len(turned), -1, 16).sum(axis=2) / length
        entropy = -(shares * np.log(shares + 1e-12)).reshape(len(angles), -1).sum(axis=1)
        best = entropy.argmin()
        if entropy[best] < entropy[0] - 20 / length - 0.01:
            rows[pair], sources[pair] = turns[best] @ rows[pair], turned[2 * best : 2 * best + 2]
    return rows


def _refine(rows: Array, white: Array, steps: int, tolerance: float) -> Array:
    """Newton steps, one 2 x 2 system per pair, until the steps are small beside the sampling error."""
    count, length = white.shape
    pace, previous = np.ones((count, count)), np.zeros((count, count))
    rows = unit_rows(rows)
    for _ in range(steps):
        gradient, curvature = _derivatives(rows, white)
        lowest = (curvature + curvature.T) / 2 - np.sqrt((curvature - curvature.T) ** 2 / 4 + 1)
        curvature += np.maximum(_LEAST_CURVATURE - lowest, 0)
        step = (curvature.T * gradient - gradient.T) / (curvature * curvature.T - 1)
        # The densities change with each step, so no fixed objective can steer a line search. Overshoots set the pace.
        agreement = step * previous
        pace = np.minimum(pace * np.where(agreement + agreement.T < 0, 0.5, 1.2 if previous.any() else 1), 2)
        previous = step
        step = pace * step
        step /= max(1, 2 * np.linalg.norm(step, 2))
        rows = unit_rows(rows - step @ rows)
        if length * np.abs(step * gradient).sum(axis=1).max() < tolerance * (count - 1):
            break
    return rows


def _derivatives(rows: Array, white: Array) -> tuple[Array, Array]:
    """The relative gradient E[ψ(yᵢ) yⱼ] of the negative log-likelihood, and its curvature E[ψ(yᵢ)² yⱼ²]."""
    single = rows.astype(np.float32)

    def unmix(span: slice) -> tuple[Array, Array]:
        sources = single @ white[:, span]
        return sources, scores.histograms(sources)

    def products(sources: Array) -> Array:
        score = scores.evaluate(lines, sources)
        score -= score.mean(axis=1, keepdims=True)
        first = score @ sources.T
        return np.array([first, np.square(score, out=score) @ np.square(sources, out=sources).T], float)

    pieces, counts = zip(*in_threads(unmix, spans(white)), strict=True)
    lines = scores.learn(reduce(np.add, counts))
    gradient, curvature = np.sum(in_threads(products, pieces), axis=0) / white.shape[1]
    np.fill_diagonal(gradient, 0)
    return gradient, curvature
