"""Trains the beat classifier on generated hearts, in NumPy alone: `python -m training.beat_classifier`."""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.special import expit

from stillwave import nets
from stillwave.core.state import State
from stillwave.kinds.ecg.candidates import Candidates
from stillwave.kinds.ecg.rhythm import likeliest
from stillwave.nets.beat_classifier import BeatClassifier
from training.hearts import FS, record

WIDTHS = (128, 48)
BATCH, RATE, DECAY = 512, 4e-3, 0.08
JITTER = 0.15  # of each feature's deviation, so that none is trusted to the letter
HEART_WEIGHT = 0.2  # which about makes up for how many more records have a heart than none
EASY_SHARE = 0.08  # of the candidates that the last round was sure and right about, so many are trained on


def labelled(rng):
    """A record's candidates, and for each 1 if it is the tallest in a QRS complex, NaN if another, and else 0.

    There are no labels where there is no heart.
    """
    made = record(rng)
    candidates = Candidates(made.samples / made.samples.std(), FS)
    lags = np.abs(candidates.times - made.beats[:, None])
    within = lags < np.maximum(made.widths[:, None] / 2 + 0.015, 0.06)
    labels = np.where((lags < made.widths[:, None] / 2 + 0.04).any(axis=0), np.nan, 0)
    if len(labels):
        labels[np.where(within, candidates.first_odds, -np.inf).argmax(axis=1)[within.any(axis=1)]] = 1
    return candidates, labels if len(made.beats) else None


def fitted(rng, x, y, weights, steps):
    """The layers of a perceptron, as matrices and biases in turn, by Adam on the weighted cross-entropy."""
    mean, deviation = x[::20].mean(axis=0), x[::20].std(axis=0) + 0.05
    layers = []
    for before, after in pairwise((x.shape[1], *WIDTHS, y.shape[1])):
        layers += [rng.normal(0, before**-0.5, (before, after)).astype("f4"), np.zeros(after, "f4")]
    first, second = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    jitter = JITTER * rng.standard_normal((16 * BATCH, x.shape[1]), np.float32)
    for step, rows in enumerate(rng.integers(len(x), size=(steps, BATCH), dtype=np.int32), 1):
        seen = [(x[rows] - mean) / deviation + jitter[rng.integers(15 * BATCH) :][:BATCH]]
        for matrix, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
            seen.append(np.maximum(seen[-1] @ matrix + bias, 0))
        error = (expit(seen[-1] @ layers[-2] + layers[-1]) - y[rows]) * weights[rows]
        gradients = []
        for i in reversed(range(len(seen))):
            gradients[:0] = seen[i].T @ error, error.sum(axis=0)
            error = error @ layers[2 * i].T * (seen[i] > 0) if i else None
        rate = RATE * min(step / 200, 1 - step / steps)
        for layer, gradient, m, v in zip(layers, gradients, first, second, strict=True):
            m += 0.1 * (gradient - m) + 1e-20
            v += 0.01 * (gradient**2 - v) + 1e-20  # subnormal numbers are slow
            layer -= rate * (m / (np.sqrt(v) + 1e-6) + DECAY * layer)
    layers[0] /= deviation[:, None]
    layers[1] -= mean @ layers[0]
    return BeatClassifier({f"{i // 2}" + ".bias" * (i % 2): layer for i, layer in enumerate(layers)})


def examples(rng, records, classifier=None):
    """Features, labels and weights: for the first guess, and for the verdicts of an earlier `classifier`."""
    rows = []
    for _ in range(records):
        candidates, labels = labelled(rng)
        odds, has_heart = candidates.first_odds, labels is not None
        if len(odds) < 2:
            continue
        shown = [candidates.features(odds, likeliest(candidates.times, odds))]
        if classifier:
            odds = classifier.odds(shown[0])[0]
            shown.append(candidates.features(odds, likeliest(candidates.times, odds)))
        targets = np.column_stack([labels if has_heart else 0 * odds, np.full(len(odds), has_heart)])
        # Whether there is a heart is asked only of what would be its beats.
        weights = np.column_stack([np.full(len(odds), has_heart), (odds > -1) * (HEART_WEIGHT if has_heart else 1)])
        chance = np.clip(20 * np.abs(expit(odds) - targets[:, 0]), EASY_SHARE if classifier else 1, 1)
        chance *= weights.any(axis=1) * (has_heart or 0.5)
        for features in shown:
            taken = rng.random(len(odds)) < chance
            rows.append(
                (features[taken], targets[taken].astype("f4"), (weights[taken] / chance[taken, None]).astype("f4"))
            )
    return [np.concatenate(column) for column in zip(*rows, strict=True)]


def train(records, steps, seed=0):
    rng = np.random.default_rng(seed)
    rough = fitted(rng, *examples(rng, records // 12), steps // 10)
    return fitted(rng, *examples(rng, records, rough), steps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=24_000)
    parser.add_argument("--steps", type=int, default=20_000)
    weights = train(**vars(parser.parse_args())).weights
    path = Path(nets.__file__).parent / "weights" / f"{BeatClassifier.name}.npz"
    State(BeatClassifier.name, {}, {name: layer.astype("f2") for name, layer in weights.items()}).save(path)
