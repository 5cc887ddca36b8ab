"""How far separated sources can be trusted: what chance leaves of one in another, and how dependent they remain."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.separation import scores
from stillwave.separation.method import Unmixer, standardised, thinned

SAMPLE = 8192
"""How many samples of a long record are weighed."""

_BATCHES = 32
_LEVELS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
_CELLS = len(_LEVELS) + 1
_SEGMENT = 256


def batches(rows: Array) -> Array:
    """`rows` cut into consecutive batches, along a new first axis. Their scatter measures error in correlated data."""
    count = min(_BATCHES, rows.shape[1] // 2)
    return rows[:, : rows.shape[1] // count * count].reshape(len(rows), count, -1).swapaxes(0, 1)


def gaussian(sources: Array) -> Array:
    """Which sources depart from a Gaussian no more than a search for the least Gaussian directions explains."""
    y = standardised(sources).astype(np.float32)
    square = np.minimum(y * y, 9)
    # Under a Gaussian each has mean zero, and is all but uncorrelated with y and y².
    probes = [np.cos(w * y) - np.exp(-w * w / 2) * (1 - w * w * (square - 0.995) / 2) for w in (1.25, 2.5)]
    probes.append(np.sin(1.5 * y) - 1.5 * np.exp(-1.125) * y)
    means = np.array([batches(probe).mean(axis=2) for probe in probes])
    evidence = means.shape[1] * means.mean(axis=1) ** 2 / (means.var(axis=1, ddof=1) + 1e-12)
    return evidence.max(axis=0) < 16 + 3 * len(y)


def leak_by_shape(sources: Array, length: int) -> Array:
    """The sandwich variance of maximum-likelihood unmixing on `length` samples, of which `sources` are a part."""
    y = np.ascontiguousarray(standardised(sources), np.float32)
    score = scores.evaluate(scores.learn(scores.histograms(y)), y)
    score -= score.mean(axis=1, keepdims=True)
    curvature = np.maximum((score**2 @ (y**2).T).astype(float) / y.shape[1], 1)
    gradients = batches(score) @ batches(y).swapaxes(1, 2) / batches(y).shape[2]
    errors = (curvature.T * gradients - gradients.swapaxes(1, 2)) / np.maximum(curvature * curvature.T - 1, 1e-6)
    leak = errors.var(axis=0) / len(errors)
    # More samples take away the error that independent samples would have, but not that of slow wander.
    independent = curvature.T / np.maximum(curvature * curvature.T - 1, 1e-6) / y.shape[1]
    leak = np.maximum(leak - independent * (1 - y.shape[1] / length), leak * y.shape[1] / length)
    alike = gaussian(y)
    return off_diagonal(np.where(np.outer(alike, alike), 1, np.minimum(leak, 1)))


def off_diagonal(pairs: Array) -> Array:
    return pairs * (1 - np.eye(len(pairs)))


def dependence(unmixer: Unmixer, white: Array) -> Array:
    """For each pair of sources, the stronger of its dependence at one instant and through a filter."""
    if unmixer.instantaneous:
        sample, excerpts = unmixer.unmix(thinned(white, SAMPLE)), unmixer.unmix(_excerpts(white))
    else:
        sources = unmixer.unmix(white)
        sample, excerpts = thinned(sources, SAMPLE), _excerpts(sources)
    excess, scatter = shared_information(sample, shifts=8 if len(white) <= 8 else 3)
    instant = 1 - np.exp(-2 * np.maximum(excess - 2 * scatter, 0))
    return np.maximum(instant, _coherent_share(excerpts))


def shared_information(sources: Array, shifts: int) -> tuple[Array, Array]:
    """The mutual information of each pair beyond what it has when one is shifted in time, and the scatter of that.

    Shifting keeps each source's own rhythm, so slow or periodic sources are not taken for dependent ones.
    """
    count, length = sources.shape
    # Without dither, the ranks within a plateau or a pause would magnify a negligible leak.
    y = standardised(sources) + np.random.default_rng(0).uniform(-0.1, 0.1, sources.shape)
    edges = np.sort(y)[:, (_LEVELS * length).astype(int)]
    cells = np.zeros((count, length), np.uint8)
    for edge in edges.T:
        cells += y > edge[:, None]
    places = 0.1 + 0.8 * (np.arange(1, shifts + 1) * 0.618034 % 1)
    information = np.array([_information(cells, np.roll(cells, int(p * length), axis=1)) for p in (0, *places)])
    return information[0] - information[1:].mean(axis=0), information[1:].std(axis=0, ddof=1)


@kernel
def _information(first: Array, second: Array) -> Array:
    count, length = first.shape
    information = np.zeros((count, count))
    for i in range(count):
        for j in range(i):
            table, across, down = np.zeros((_CELLS, _CELLS), np.int32), np.zeros(_CELLS), np.zeros(_CELLS)
            for t in range(length):
                table[first[i, t], second[j, t]] += 1
            for a in range(_CELLS):
                for b in range(_CELLS):
                    across[a] += table[a, b]
                    down[b] += table[a, b]
            for a in range(_CELLS):
                for b in range(_CELLS):
                    if table[a, b]:
                        information[i, j] += table[a, b] * np.log(table[a, b] * length / (across[a] * down[b])) / length
            information[j, i] = information[i, j]
    return information


def _excerpts(rows: Array) -> Array:
    """Whole segments from all over the record, end to end."""
    starts = thinned(np.arange(rows.shape[1] // _SEGMENT)[None], SAMPLE // _SEGMENT)[0] * _SEGMENT
    return rows.take((starts[:, None] + np.arange(_SEGMENT)).ravel(), axis=1)


def _coherent_share(excerpts: Array) -> Array:
    """The share of their power that two sources have in common at any delay within a segment.

    The cross-spectra of alternate segments are multiplied, so that what they share by chance averages out.
    """
    count, length = excerpts.shape
    if length < 16 * _SEGMENT:
        return np.zeros((count, count))
    spectra = np.fft.rfft(excerpts.reshape(count, -1, _SEGMENT) * np.hanning(_SEGMENT)).transpose(2, 0, 1)[2:]
    halves = [np.ascontiguousarray(spectra[:, :, start::2], np.complex64) for start in (0, 1)]
    even, odd = (half @ half.conj().swapaxes(1, 2) for half in halves)
    power = np.einsum("fii->fi", even + odd).real / 2 + 1e-20
    shared = ((even * odd.conj()).real / (power[:, :, None] + power[:, None, :])).sum(axis=0)
    return off_diagonal(np.clip(2 * shared / (excerpts.shape[1] * 0.1875 * _SEGMENT / 2), 0, 1).astype(float))
