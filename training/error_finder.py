"""Trains the error finder on generated signals, by likelihood: `python -m training.error_finder`.

It learns the errors of `denoise` as that is today, so train it again when `auto` changes much.
"""

import numpy as np

import stillwave as sw
from stillwave.core.state import State
from stillwave.nets.error_finder import KIND, PIECE, WEIGHTS, features
from stillwave.nets.fir import Network
from stillwave.nets.training import fit
from training.blender_examples import any_signal
from training.draws import log_uniform, low_pass, shaped, unit, wobble

RECORDS, KEPT, HIDDEN = 3000, 250, 32
SHARES = {"white": 0.66, "falling": 0.13, "filtered": 0.03, "unsteady": 0.05, "stated": 0.03, "counts": 0.1}
WILDEST = 40  # times the variance: a larger miss teaches no more than this one
CAUTION = 1.1  # in variance. A record's errors are all too low or all too high, and too low is the worse.


def noisy_record(rng):
    """A signal, a record of it, and the options that its user would give."""
    n = int(log_uniform(rng, 40, 1000) if rng.random() < 0.25 else log_uniform(rng, 500, PIECE))
    clean = any_signal(rng, n) * 10 ** ((rng.uniform(-3, 15) if rng.random() < 0.7 else rng.uniform(-10, 40)) / 20)
    noise = rng.standard_normal(n)
    match rng.choice([*SHARES], p=[*SHARES.values()]):
        case "falling":
            corner, slope = log_uniform(rng, 1e-4, 0.1), rng.choice([0.5, rng.uniform(0.3, 1)])
            return clean, clean + unit(shaped(noise, lambda f: np.hypot(f, corner) ** -slope)), {"noise": "coloured"}
        case "filtered":
            return clean, clean + unit(low_pass(noise, rng.uniform(0.1, 0.4), 4)), {"sigma": 1}
        case "unsteady":
            return clean, clean + noise * np.exp(0.5 * wobble(rng, n, log_uniform(rng, 300, 3000))), {}
        case "stated":
            sigma = np.exp(rng.uniform(0.1, 0.8) * rng.standard_normal(n))
            return clean, clean + sigma * noise, {"sigma": sigma}
        case "counts":
            rate = (unit(clean) - unit(clean).min() + log_uniform(rng, 0.05, 2)) * log_uniform(rng, 0.1, 50)
            return rate, rng.poisson(rate), {"noise": "counts"}
    return clean, clean + noise, {}


def examples(seed):
    """Columns of features, over the squared error in units of the noise."""
    rng = np.random.default_rng(seed)
    clean, noisy, options = noisy_record(rng)
    result = sw.denoise(noisy, **options)
    deviations = result._fit.noises[0].deviations
    if not (result.ok and 0.25 < np.mean(deviations**2) / np.mean((noisy - clean) ** 2) < 4):
        return None
    (noise,), (miss,) = result._fit.trial(0)
    rows = np.vstack([features(result.signal, deviations, noise, miss), ((result.signal - clean) / deviations) ** 2])
    return rows[:, rng.integers(len(clean), size=min(KEPT, len(clean)))].astype(np.float32)


def train(rows):
    def gradient(log_variance, square):
        return 1 - CAUTION * np.minimum(square * np.exp(-log_variance), WILDEST)

    network = Network.random([len(rows) - 1, HIDDEN, HIDDEN, 1], activation="relu", gain=0.7, dtype=np.float32)
    return fit(
        network, rows[:-1], rows[-1:], steps=20_000, rate=4e-3, final_rate=1e-5, batch=512, loss_gradient=gradient
    )


if __name__ == "__main__":
    found = [rows for rows in map(examples, range(RECORDS)) if rows is not None]
    State(KIND, {}, train(np.hstack(found)).arrays()).save(WEIGHTS)
