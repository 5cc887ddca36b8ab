"""Chooses among candidate beats the sequence that a heart most likely made."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.dsp.viterbi import likeliest_train
from stillwave.kinds.ecg.candidates import Candidates
from stillwave.nets.beat_classifier import BeatClassifier

_ROUNDS, _SETTLED = 3, 3  # the classifier is shown its own last verdicts, until all their log odds are so far out
STEP = 0.04  # seconds
_INTERVALS = np.arange(5, 45)  # in steps: from the refractory period on. A longer one has a silent pulse in it.
_STEADY, _CHANGE = 1.6, 4  # nats that a steady interval earns, and loses by a relative change: the odds know the rhythm
_TRANSITIONS = np.maximum(_STEADY - _CHANGE * np.abs(np.log(_INTERVALS / _INTERVALS[:, None])), 0)
_SILENT = -2.5  # the log odds of a pulse that the record does not show. It is not listed.


def likeliest(times: Array, odds: Array) -> Array:
    """The indices of the beats among candidates at `times`, in seconds, which have these log `odds`."""
    order = np.argsort(odds)
    order = order[odds[order] > _SILENT]
    if not len(order):
        return order
    steps = np.rint(times / STEP).astype(int)
    evidence, best = np.full(steps.max() + 1, _SILENT), np.full(steps.max() + 1, -1)
    evidence[steps[order]], best[steps[order]] = odds[order], order
    train = best[likeliest_train(evidence, _INTERVALS, _TRANSITIONS)[0]]
    return train[train >= 0]


def classified(candidates: Candidates) -> Array:
    """Two rows of log odds: that each candidate is a beat if there is a heart, and that there is one around it."""
    odds, heart = candidates.first_odds, np.zeros(len(candidates.times))
    for _ in range(_ROUNDS if len(odds) > 1 else 0):
        odds, heart = BeatClassifier.shipped().odds(candidates.features(odds, likeliest(candidates.times, odds)))
        if np.abs(odds).min() > _SETTLED:
            break
    return np.array([odds, heart])
