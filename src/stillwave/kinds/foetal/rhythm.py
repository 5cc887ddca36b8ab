"""The likeliest train of foetal beats, by dynamic programming over the time of a beat and the interval before it."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.kinds.foetal.beamformer import RATE

_SHORTEST, _LONGEST = round(0.26 * RATE), round(0.76 * RATE)  # 230 to 80 beats a minute
_CHANGE = np.float32(120 / RATE)  # nats for each sample by which an interval differs from the last: 1 for 8 ms
_JUMP = np.float32(8)  # the most that a change costs, so that an early beat or a lost stretch is survived
_SHUFFLES = 2
_SHUFFLED_SECONDS = 0.3


@kernel
def _best_totals(evidence: Array) -> Array:
    """For each time and each interval before it, the best total of a train that has a beat there."""
    count = _LONGEST - _SHORTEST
    totals = np.empty((len(evidence), count), np.float32)
    arriving = np.zeros((len(evidence) + _LONGEST, count), np.float32)
    leaving = np.empty(count, np.float32)
    for t in range(len(evidence)):
        best = np.float32(-np.inf)
        for d in range(count):
            totals[t, d] = evidence[t] + arriving[t, d]
            best = max(best, totals[t, d])
        reached = best - _JUMP
        for d in range(count):
            leaving[d] = reached = max(reached - _CHANGE, max(totals[t, d], best - _JUMP))
        for d in range(count - 1, -1, -1):
            arriving[t + _SHORTEST + d, d] = reached = max(reached - _CHANGE, leaving[d])
    return totals


def follow(evidence: Array) -> tuple[Array, float]:
    """The beats and their total, given the log likelihood ratio of a beat at each sample."""
    # Beyond the end nothing speaks for or against a beat, so the train may leave at any phase.
    totals = _best_totals(np.pad(evidence.astype(np.float32), (0, _LONGEST)))
    beyond, interval = np.unravel_index(totals[len(evidence) :].argmax(), (_LONGEST, totals.shape[1]))
    time, beats, intervals = len(evidence) + int(beyond), [], np.arange(totals.shape[1])
    total = float(totals[time, interval])
    while (time := time - _SHORTEST - int(interval)) >= 0:
        beats.append(time)
        interval = (totals[time] - np.minimum(_CHANGE * np.abs(intervals - interval), _JUMP)).argmax()
    found = np.array(beats[::-1], int)
    return found[found < len(evidence)], total


def total_by_chance(evidence: Array) -> float:
    """The best total once short stretches are shuffled, which keeps the peaks and destroys their rhythm."""
    rng, count = np.random.default_rng(0), round(len(evidence) / RATE / _SHUFFLED_SECONDS)
    totals = []
    for _ in range(_SHUFFLES):
        stretches = np.split(evidence, np.sort(rng.integers(len(evidence), size=count)))
        totals.append(follow(np.concatenate([stretches[i] for i in rng.permutation(len(stretches))]))[1])
    return float(np.mean(totals))
