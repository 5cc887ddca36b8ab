"""Independent component analysis by maximum likelihood, with a density learned for each source."""

from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.errors import check_count
from stillwave.separation import scores
from stillwave.separation.evidence import by_shape
from stillwave.separation.method import (
    Matrix,
    Mixture,
    SeparateMethod,
    Unmixing,
    inverse_root,
    over_spans,
    spans,
    standardised,
    thinned,
    unit_rows,
)

_MOST_VALUES = 2**24  # past this, more samples take time and add no useful accuracy
_LEAST_CURVATURE = 0.05
_LONG = 16_384  # samples, from which the chance errors are too small to matter
_EXACT, _ROUGH = 0.03, 8.0  # the last Newton step's power over the chance error's. Little of that is left.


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
        long = most >= _LONG
        size, steps = min(max(2048 if long else 4096, 250 * count), most), self.steps
        sample, tolerance = thinned(white, size), _ROUGH if long else _EXACT
        # Newton's steps need only a rough start, where the sources are few and the sample that follows is large.
        start = fast_ica(sample, tolerance=1e-2) if long and count <= 8 else fast_ica(sample)
        rows = _untangle(start, sample)
        while True:
            rows = _refine(rows, sample, steps, tolerance)
            if size == most:
                return rows
            progress.report("separating", np.sqrt(size / most))
            size, steps = most if 16 * size > most else 8 * size, max(steps // 2, 1)
            sample, tolerance = thinned(white, size), (4 * _ROUGH if long else 2 * _EXACT)


def fast_ica(rows: Array, steps: int = 50, tolerance: float = 1e-4) -> Array:
    """Symmetric FastICA with tanh (Hyvärinen, 1999) on centred rows: a start for the methods that refine it."""
    count, length = rows.shape
    whitener = inverse_root((rows @ rows.T).astype(float) / length)
    white = whitener.astype(np.float32) @ rows.astype(np.float32, copy=False)
    rotation = _any_rotation(count)
    for _ in range(steps):
        bent = np.tanh(rotation.astype(np.float32) @ white)
        pulled = bent @ white.T / length - (1 - np.einsum("it,it->i", bent, bent) / length)[:, None] * rotation
        left, _, right = np.linalg.svd(pulled)
        rotation, previous = left @ right, rotation
        if np.abs(np.einsum("ij,ij->i", rotation, previous)).min() > 1 - tolerance:
            break
    return rotation @ whitener


@lru_cache(8)
def _any_rotation(count: int) -> Array:
    return np.linalg.qr(np.random.default_rng(0).standard_normal((count, count)))[0]


def _untangle(rows: Array, white: Array) -> Array:
    """Turns each pair of outputs whose sizes are related to its least entropy, since FastICA can stop at a saddle."""
    sources = rows.astype(np.float32) @ white
    count, length = sources.shape
    sizes = standardised(np.abs(sources))
    related = np.triu(np.abs(sizes @ sizes.T), 1) / length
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
        step = _paced_step(gradient, curvature, pace, previous)
        if 4 * np.vdot(step, step) > 1:  # a bound on the next norm, which takes far longer
            step /= max(1, 2 * np.linalg.norm(step, 2))
        rows = unit_rows(rows - step @ rows)
        if length * np.abs(step * gradient).sum(axis=1).max() < tolerance * (count - 1):
            break
    return rows


@kernel
def _paced_step(gradient: Array, curvature: Array, pace: Array, previous: Array) -> Array:
    """The Newton step times `pace`. It updates that, and keeps the plain step in `previous`."""
    step = np.zeros(gradient.shape)
    for i in range(len(step)):
        for j in range(i):
            own, other = curvature[i, j], curvature[j, i]
            lift = max(_LEAST_CURVATURE - (own + other) / 2 + np.sqrt((own - other) ** 2 / 4 + 1), 0)
            own, other = own + lift, other + lift
            forth = (other * gradient[i, j] - gradient[j, i]) / (own * other - 1)
            back = (own * gradient[j, i] - gradient[i, j]) / (own * other - 1)
            # The densities change with each step, so no objective can steer a line search. Overshoots set the pace.
            agreement = forth * previous[i, j] + back * previous[j, i]
            pace[i, j] = min(pace[i, j] * (0.5 if agreement < 0 else 1.2 if agreement > 0 else 1), 2)
            previous[i, j], previous[j, i] = forth, back
            step[i, j], step[j, i] = pace[i, j] * forth, pace[i, j] * back
    return step


def _derivatives(rows: Array, white: Array) -> tuple[Array, Array]:
    """The relative gradient E[ψ(yᵢ) yⱼ] of the negative log-likelihood, and its curvature E[ψ(yᵢ)² yⱼ²]."""
    single = rows.astype(np.float32)

    def unmix(span: slice) -> tuple[Array, Array]:
        sources = single @ white[:, span]
        return sources, scores.histograms(sources)

    def products(sources: Array) -> Array:
        score = scores.evaluate(lines, sources)
        first = score @ sources.T
        return np.array([first, np.square(score, out=score) @ np.square(sources, out=sources).T], float)

    pieces, counts = zip(*over_spans(unmix, spans(white)), strict=True)
    lines = scores.learn(reduce(np.add, counts))
    gradient, curvature = reduce(np.add, over_spans(products, pieces)) / white.shape[1]
    return gradient, curvature
