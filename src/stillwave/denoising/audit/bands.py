"""Restores faint features of any shape that have a band to themselves. What was kept of one is its best template."""

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.denoising.audit.transients import by_chance
from stillwave.dsp.scaling import runs
from stillwave.dsp.smoothing import running_mean

_WIDTHS, _OCCUPIED = (257, 17), 7.0  # a band lasts while so many neighbouring bins keep this energy together
_STRONG, _MOST_LOST = 400.0, 64.0  # energies: a band that keeps more has lost little; one that lost more is diffuse
_FEW, _NEARBY = 4, 2**14  # weak bands among so many bins of a row. More are the fringe of a broad signal.
_CLUSTER, _LINE_SHARE, _LINE_POWER = 65, 0.1, 6.0  # bins; the share of them that are lines; their power over the noise


def lost_in_bands(removed: Array, kept: Array, rate: float) -> Array:
    """What goes back from each row of `removed`, which has unit white noise, to that row of `kept`."""
    n, size = kept.shape[1], fft.next_fast_len(kept.shape[1], real=True)
    if n < 2 * _WIDTHS[0]:  # so short a spectrum cannot tell a band from the fringe of a broad signal
        return np.zeros_like(removed)
    kept = kept - kept[:, :1] - (kept[:, -1:] - kept[:, :1]) / n * np.arange(n, dtype=np.float32)  # ends would leak
    templates, whole = (fft.rfft(np.multiply(x, (2 / n) ** 0.5, dtype=np.float32), size) for x in (kept, removed))
    power, rest = np.square(np.abs(templates)), whole * ~_clustered_lines(np.square(np.abs(whole)), rate)
    occupied = np.zeros((len(power), power.shape[1] + 1), bool)
    flat = np.concatenate([power, occupied[:, :1]], axis=1).ravel()
    for width in _WIDTHS:
        occupied[:, :-1] = running_mean(power, width) > _OCCUPIED / width  # the last column keeps the rows apart
        edges = runs(occupied.ravel())
        energies, (rows, bins) = np.add.reduceat(flat, edges.ravel())[::2], np.divmod(edges, occupied.shape[1])
        weak = (energies < _STRONG) & (energies > by_chance(n, rate) / 2) & (bins[:, 0] > 0)  # the baseline is no band
        groups = rows[:, 0] + len(power) * (bins[:, 0] // _NEARBY)
        for i in np.flatnonzero(weak & (np.bincount(groups, weak)[groups] <= _FEW)):
            band = rows[i, 0], slice(*bins[i])
            growth = np.vdot(templates[band], rest[band]).real / energies[i]
            rest[band] -= growth * (growth > 0 and growth**2 * energies[i] < _MOST_LOST) * templates[band]
    lost = (whole - rest) * (n / 2) ** 0.5
    return fft.irfft(lost, size, overwrite_x=True)[:, :n] if lost.any() else np.zeros_like(removed)


def _clustered_lines(power: Array, rate: float) -> Array:
    """Lines that pass chance only together, as the sidebands of a modulated tone do, by a likelihood ratio."""
    odds = _LINE_SHARE / _LINE_POWER * np.exp(np.minimum(power, 100) * (1 - 1 / _LINE_POWER) / 2)
    evidence = 2 * _CLUSTER * running_mean(np.log(1 - _LINE_SHARE + odds), _CLUSTER)
    clusters = evidence > by_chance(1 + power.shape[1] / _CLUSTER, rate)
    return (running_mean(clusters, _CLUSTER) > 0) & (2 * odds > 1) if clusters.any() else clusters
