"""Places pulses by a law of their intervals, and learns that law: a renewal process, by forward and backward passes."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel


def follow_rhythm(odds: Array, shortest: int, length: int, law: Array | None) -> tuple[Array, Array]:
    """The probability of a pulse at each sample, given its likelihood ratio `odds`, and the next interval law.

    A law runs from an interval of 3 · `length` − 1 samples down to `shortest`. The first is flat.
    """
    flat = np.full(3 * length - shortest, 1 / (3 * length - shortest))
    law, counts = flat if law is None else law, np.zeros_like(flat)
    reverse = odds[::-1].copy()
    log_beta = _forward(reverse, law, shortest, np.full(len(odds), -np.inf), counts)
    log_total = np.logaddexp.reduce((log_beta + np.log(reverse))[-3 * length :]) - np.log(3 * length)
    log_rest = log_beta[::-1] + np.log(odds) - log_total
    places = np.exp(_forward(odds, law, shortest, log_rest, counts) + log_rest)
    counts = gaussian_filter1d(counts, length / 50) + 1e-12
    return places, 0.95 * counts / counts.sum() + 0.05 * flat


@kernel
def _forward(odds: Array, law: Array, shortest: int, log_rest: Array, counts: Array) -> Array:
    """The logarithm of start(t) + Σ_k q(k) α(t − k), where α(t) is that times `odds`.

    Adds the expected number of each interval to `counts`, given the rest of each place's log probability.
    """
    memory = len(law) + shortest
    alpha, log_sums = np.zeros(memory + len(odds)), np.empty(len(odds))
    log_scale = 0.0
    for t in range(len(odds)):
        if t and t % shortest == 0:
            largest = 1e-100
            for k in range(t, t + memory):
                largest = max(largest, alpha[k])
            for k in range(t, t + memory):
                alpha[k] /= largest
            log_scale += np.log(largest)
        before = alpha[t + 1 :]
        total = np.exp(-log_scale) / memory if t < memory else 1e-300
        for k in range(len(law)):
            total += law[k] * before[k]
        alpha[memory + t], log_sums[t] = odds[t] * total, np.log(total) + log_scale
        chance = np.exp(log_sums[t] + log_rest[t])
        if chance > 1e-5:
            for k in range(len(law)):
                counts[k] += chance / total * law[k] * before[k]
    return log_sums
