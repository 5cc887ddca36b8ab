"""How far separated sources can be trusted: what chance leaves of one in another, and how dependent they remain."""

from typing import TypeVar

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.dsp.stft import Fourier, hann
from stillwave.separation import scores
from stillwave.separation.method import Unmixer, Unmixing, standardised, thinned

SAMPLE = 8192
"""How many samples of a long record are weighed."""

_Kind = TypeVar("_Kind", bound=Unmixer)
_BATCHES = 32
_GLANCE = 2048  # samples
_BY_CHANCE = 1.7  # times its mean: the mutual information that one independent pair in a thousand shows
_NEGLIGIBLE = 0.005
_FAR_FROM_GAUSSIAN = 1.5  # the product of two sources' Fisher information. A slow Gaussian may reach it by chance.
_DITHER = np.random.default_rng(0).random(2**16, np.float32) / 5
_LEVELS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
_CELLS = len(_LEVELS) + 1
_SEGMENT = 256
_PROBE_VARIANCES = np.array([0.047, 0.46, 0.258])  # under a Gaussian


def batches(rows: Array, least: int = 2) -> Array:
    """`rows` cut into consecutive batches, along a new first axis. Their scatter measures error in correlated data."""
    count = min(_BATCHES, rows.shape[1] // least)
    return rows[:, : rows.shape[1] // count * count].reshape(len(rows), count, -1).swapaxes(0, 1)


def gaussian(sources: Array) -> Array:
    """Which sources depart from a Gaussian no more than a search for the least Gaussian directions explains."""
    y = standardised(sources).astype(np.float32)
    square = np.minimum(y * y, 9)
    # Under a Gaussian each has mean zero, and is all but uncorrelated with y and y².
    probes = [np.cos(w * y) - np.exp(-w * w / 2) * (1 - w * w * (square - 0.995) / 2) for w in (1.25, 2.5)]
    probes.append(np.sin(1.5 * y) - 1.5 * np.exp(-1.125) * y)
    means = np.array([batches(probe).mean(axis=2) for probe in probes])
    departure, limit = means.mean(axis=1) ** 2, 16 + 3 * len(y)
    alike = (departure < limit * means.var(axis=1, ddof=1) / means.shape[1]).all(axis=0)
    if not alike.any():
        return alike
    # Batches also scatter where a source comes in bursts. A Gaussian's scatter follows from its autocorrelation.
    length = y.shape[1]
    memory = np.fft.irfft(np.abs(np.fft.rfft(y[alike])) ** 2, length) / length
    inflation = np.abs(memory * memory * memory).sum(axis=1)
    alike[alike] = (departure[:, alike] < limit * _PROBE_VARIANCES[:, None] * inflation / length).all(axis=0)
    return alike


def _leak_by_shape(sources: Array, length: int, independent_samples: bool = False) -> Array:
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
    if independent_samples and (curvature * curvature.T + np.eye(len(y))).min() > _FAR_FROM_GAUSSIAN:
        return off_diagonal(np.minimum(leak, 1))
    alike = gaussian(y)
    return off_diagonal(np.where(np.outer(alike, alike), 1, np.minimum(leak, 1)))


def off_diagonal(pairs: Array) -> Array:
    return pairs * (1 - np.eye(len(pairs)))


def by_shape(unmixer: _Kind, white: Array) -> Unmixing[_Kind]:
    """The evidence on an unmixer that told the sources apart by their densities."""
    if unmixer.instantaneous and white.shape[1] > SAMPLE and (plain := _at_a_glance(unmixer, white)):
        return plain
    leak = _leak_by_shape(unmixer.unmix(thinned(white, SAMPLE)), white.shape[1])
    return Unmixing(unmixer, leak, dependence(unmixer, white))


def _at_a_glance(unmixer: _Kind, white: Array) -> Unmixing[_Kind] | None:
    """The evidence from a part of the usual sample, if that leaves no doubt even with nothing put down to chance."""
    sample = unmixer.unmix(thinned(white, _GLANCE))
    cells, chance = _cells(sample), (_CELLS - 1) ** 2 / (2 * _GLANCE)
    if (
        _information(cells, cells).max() > _BY_CHANCE * chance
        or (leak := _leak_by_shape(sample, white.shape[1], independent_samples=True)).max() > _NEGLIGIBLE
    ):
        return None
    spectra = _short_spectra(unmixer.unmix(excerpts(white, most=2 * _GLANCE)))
    over_time = np.maximum(_coherence(spectra), _swelling_together(spectra, shifts=0))
    return Unmixing(unmixer, leak, over_time) if over_time.max() < _NEGLIGIBLE else None


def dependence(unmixer: Unmixer, white: Array) -> Array:
    """For each pair of sources, the strongest of its dependence at one instant, through a filter, and in loudness."""
    if unmixer.instantaneous:
        sample, stretches = unmixer.unmix(thinned(white, SAMPLE)), unmixer.unmix(excerpts(white))
    else:
        sources = unmixer.unmix(excerpts(white, 2**16, 2**19))
        sample, stretches = thinned(sources, SAMPLE), sources
    spectra = _short_spectra(stretches)
    return np.max([_beyond_chance(sample), _coherence(spectra), _swelling_together(spectra)], axis=0)


def entanglement(sources: Array) -> float:
    """The mutual information of all pairs, in standard deviations above what independent samples would show."""
    cells, (count, length) = _cells(sources), sources.shape
    freedom = (_CELLS - 1) ** 2 * count * (count - 1) / 2
    return float((length * _information(cells, cells).sum() - freedom) / np.sqrt(2 * freedom))


def _beyond_chance(sources: Array) -> Array:
    """The mutual information of each pair beyond what it has when one is shifted in time, as a squared correlation.

    Shifting keeps each source's own rhythm, so slow or periodic sources are not taken for dependent ones.
    """
    cells, (count, length) = _cells(sources), sources.shape
    shifts = _shifts(length, 8 if count <= 8 else 3)
    chance = np.array([_information(cells, np.roll(cells, shift, axis=1)) for shift in shifts])
    excess = _information(cells, cells) - chance.mean(axis=0) - 2 * chance.std(axis=0, ddof=1)
    return 1 - np.exp(-2 * np.maximum(excess, 0))


def _cells(sources: Array) -> Array:
    """Each sample's class by rank. Without dither, the ranks on a plateau would magnify a negligible leak."""
    y = standardised(sources).astype(np.float32)
    y += (_DITHER[: y.size] if y.size <= len(_DITHER) else np.random.default_rng(0).random(y.size) / 5).reshape(y.shape)
    cells = np.zeros(y.shape, np.uint8)
    for edge in np.sort(y)[:, (_LEVELS * y.shape[1]).astype(int)].T:
        cells += y > edge[:, None]
    return cells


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


def excerpts(rows: Array, segment: int = _SEGMENT, most: int | None = None) -> Array:
    """Whole segments from all over the record, end to end: `most` samples, or by default fewer for more rows."""
    most = most or (4 if len(rows) <= 8 else 1) * SAMPLE
    if rows.shape[1] <= most:
        return rows
    starts = thinned(np.arange(rows.shape[1] // segment)[None], most // segment)[0] * segment
    return np.hstack([rows[:, start : start + segment] for start in starts])


def _short_spectra(sources: Array) -> Array:
    """(frequencies, sources, segments), for an even number of segments."""
    rows = excerpts(sources).astype(np.float32, copy=False)
    segment = int(np.clip(rows.shape[1] // 32, 2, _SEGMENT))
    cut = rows[:, : rows.shape[1] // (2 * segment) * 2 * segment].reshape(len(rows), -1, segment)
    return Fourier(segment).forward(cut * hann(segment)).transpose(2, 0, 1)


def _coherence(spectra: Array) -> Array:
    """The cross-spectra of alternate segments are multiplied, so that what they share by chance averages out."""
    halves = [np.ascontiguousarray(spectra[:, :, start::2], np.complex64) for start in (0, 1)]
    even, odd = (half @ half.conj().swapaxes(1, 2) for half in halves)
    power = np.einsum("fii->fi", even + odd).real + 1e-20
    pair = power[:, :, None] + power[:, None, :]
    by_band = 16 * ((even * odd.conj()).real / pair)[2:] / pair.sum(axis=0)
    # Chance is as often negative as positive, so the negative bands show its size.
    shared = by_band.sum(axis=0) - 4 * np.linalg.norm(np.minimum(by_band, 0), axis=0)
    return off_diagonal(np.clip(shared, 0, 1).astype(float))


def _swelling_together(spectra: Array, shifts: int = 6) -> Array:
    """The squared correlation of two sources' magnitudes, band by band. Echoes hide coherence, but not this."""
    sizes = np.ascontiguousarray(np.abs(spectra[2:]))
    power = (sizes**2).mean(axis=2) + 1e-20
    sizes -= sizes.mean(axis=2, keepdims=True)
    spread = np.sqrt((sizes**2).mean(axis=2) + 0.02 * power)  # a steady tone does not swell at all
    scale = (spread.T @ spread) * sizes.shape[2] + 1e-20
    rows = sizes.swapaxes(0, 1)

    def correlation(shift: int) -> Array:
        products = rows.reshape(len(rows), -1) @ np.roll(rows, shift, axis=2).reshape(len(rows), -1).T
        return (products + products.T) / (2 * scale)

    chance = np.sqrt(sum(correlation(shift) ** 2 / shifts for shift in _shifts(sizes.shape[2], shifts)))
    return off_diagonal(np.clip(correlation(0) - 3 * chance, 0, 1).astype(float) ** 2)


def _shifts(length: int, count: int) -> Array:
    """Shifts in time that are far from zero and have no common period."""
    return (length * (0.1 + 0.8 * (np.arange(1, count + 1) * 0.618034 % 1))).astype(int)
