from types import SimpleNamespace

import numpy as np
import pytest
from scipy import signal

from stillwave.separation.method import standardised


def sources(kind, count=3, n=2000, seed=0):
    rng, t = np.random.default_rng(seed), np.arange(n)
    makers = {
        "uniform": lambda: rng.uniform(size=(count, n)),
        "laplace": lambda: rng.laplace(size=(count, n)),
        "gaussian": lambda: rng.standard_normal((count, n)),
        "waves": lambda: [np.sin(t / 7.1), signal.sawtooth(t / 17.3), signal.square(t / 11.9)],
        "coloured": lambda: [signal.lfilter([1], [1, -pole], rng.standard_normal(n)) for pole in (0.9, -0.5, 0.3)],
        "syllables": lambda: rng.standard_normal((count, n)) * np.repeat(rng.random((count, n)) ** 3, 1500, 1)[:, :n],
    }
    return standardised(np.array(makers[kind]())[:count])


def matrix(count, seed=0):
    """Every channel hears every source."""
    rng = np.random.default_rng(seed)
    while True:
        drawn = rng.uniform(0.4, 1, (count, count)) * rng.choice([-1, 1], (count, count))
        if np.linalg.cond(drawn) < 2 * count:
            return drawn


def noisy(x, level=1e-3):
    return x + level * x.std(axis=1, keepdims=True) * np.random.default_rng(9).standard_normal(x.shape)


def linear(truth, seed=0):
    return noisy(matrix(len(truth), seed) @ truth)


def saturated(truth, seed=0, bend=np.tanh):
    inner = matrix(len(truth), seed) @ truth
    return linear(bend(3 * inner / np.quantile(np.abs(inner), 0.99, axis=1, keepdims=True)), seed + 1)


def echoing(truth):
    """What each of two microphones hears of each source: (sources, microphones, samples)."""
    paths = 0.15 * np.random.default_rng(1).standard_normal((2, 2, 60)) * np.exp(-np.arange(60) / 15)
    paths[0, 0, 0] = paths[0, 1, 6] = paths[1, 0, 9] = paths[1, 1, 0] = 1
    return signal.fftconvolve(truth[:, None], paths, axes=2)[:, :, : truth.shape[1]]


@pytest.fixture(scope="session")
def make():
    """Sources with unit variance, and ways to mix them."""
    return SimpleNamespace(sources=sources, matrix=matrix, linear=linear, saturated=saturated, echoing=echoing)
