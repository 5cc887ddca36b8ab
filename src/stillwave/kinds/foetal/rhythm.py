"""The likeliest train of foetal beats, and how likely one would be by chance."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.dsp.viterbi import likeliest_train
from stillwave.kinds.foetal.beamformer import RATE

_INTERVALS = np.arange(round(0.26 * RATE), round(0.76 * RATE))  # 230 to 80 beats a minute
_CHANGE = 120 / RATE  # nats for each sample by which an interval differs from the last: 1 for 8 ms
_JUMP = 8  # the most that a change costs, so that an early beat or a lost stretch is survived
_TRANSITIONS = -np.minimum(_CHANGE * np.abs(_INTERVALS - _INTERVALS[:, None]), _JUMP)
_SHUFFLES = 2
_SHUFFLED_SECONDS = 0.3


def follow(evidence: Array) -> tuple[Array, float]:
    """The beats and their total, given the log likelihood ratio of a beat at each sample."""
    return likeliest_train(evidence, _INTERVALS, _TRANSITIONS)


def total_by_chance(evidence: Array) -> float:
    """The best total once short stretches are shuffled, which keeps the peaks and destroys their rhythm."""
    rng, count = np.random.default_rng(0), round(len(evidence) / RATE / _SHUFFLED_SECONDS)
    totals = []
    for _ in range(_SHUFFLES):
        stretches = np.split(evidence, np.sort(rng.integers(len(evidence), size=count)))
        totals.append(follow(np.concatenate([stretches[i] for i in rng.permutation(len(stretches))]))[1])
    return float(np.mean(totals))
