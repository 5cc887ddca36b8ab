import numpy as np
import pytest
from scipy.signal import lfilter

import stillwave as sw
from stillwave.denoising import HOSRBF, RBFNLMS
from stillwave.denoising.method import Trace
from stillwave.denoising.published.hos_rbf import running_cumulants


def by_the_equations(d, higher_order):
    """Both networks in matrix notation, with the published constants."""
    lags = [(first, second) for first in range(-10, 11) for second in range(4)]
    padded, rng = np.concatenate([np.zeros(40), d, np.full(20, d[-1])]), np.random.default_rng(0)
    V = rng.normal(0, 0.1, (16, 8, 84)).transpose(0, 2, 1) if higher_order else rng.normal(0, 0.5, (16, 8))
    w, C, A, c, outputs = np.zeros(16), np.zeros((84, 8)), np.zeros((84, 16)), np.zeros(84), []
    for t in range(28 if higher_order else 40, 40 + len(d)):
        X = r = padded[t - 1 - np.arange(8)]
        if higher_order:
            z = np.array([padded[t - 1 + a] * padded[t - 1 + a + b] for a, b in lags])
            X = C = 0.9 * C + 0.1 * np.outer(z, r)
        distances = ((X - V) ** 2).reshape(16, -1).sum(axis=1)
        g = np.exp(-distances / (2 * (X.size * X.var() + 1e-12)))
        outputs.append(g @ w)
        V[distances.argmin()] += 0.05 * (X - V[distances.argmin()])
        if higher_order:
            A, c = 0.9 * A + 0.1 * np.outer(z, g), 0.9 * c + 0.1 * padded[t] * z
            w = w + 0.1 * A.T @ (c - A @ w) / (1 + np.trace(A.T @ A))
        else:
            w = w + 0.1 * g * (padded[t] - g @ w) / (1 + g @ g)
    return outputs[-len(d) :]


@pytest.mark.parametrize("method", [RBFNLMS, HOSRBF])
def test_the_kernels_follow_the_equations(method):
    d = np.random.default_rng(1).exponential(size=300) - 1
    expected = by_the_equations(d, method is HOSRBF)
    assert np.std(expected) > 1e-3
    np.testing.assert_allclose(method().estimate(Trace(d)).samples, expected, atol=1e-9)


@pytest.mark.parametrize("kind", ["white", "uniform"])
def test_cumulants_cut_the_error_at_a_large_step(kind):
    clean = sw.signals.ecg(30, ectopic=0)
    x = sw.signals.add_noise(clean, -10, kind)
    plain, hos = (sw.denoise(x, method=network(step=1), spikes=False).signal for network in (RBFNLMS, HOSRBF))
    assert np.var((plain - clean)[3600:]) > 3 * np.var((hos - clean)[3600:])


def test_running_cumulants_are_filtered_products():
    x = np.random.default_rng(0).exponential(size=500)
    found, centred = running_cumulants(x + 7, 2, 1, 0.8), np.pad(x - x.mean(), 5)
    products = centred[5:-5] * centred[4:-6] * centred[5:-5]
    np.testing.assert_allclose(found[1, 1], lfilter([0.2], [1, -0.8], products), atol=1e-9)


def test_running_cumulants_see_skew_and_not_gaussian_noise():
    rng = np.random.default_rng(0)
    skewed, gaussian = rng.exponential(size=100_000), rng.standard_normal(100_000)
    assert running_cumulants(skewed + gaussian, 0, 0).mean() == pytest.approx(2, abs=0.15)
    assert abs(running_cumulants(gaussian, 1, 1).mean(axis=-1)).max() < 0.05


def test_a_stream_finds_its_own_scale():
    clean = sw.signals.ecg(30, ectopic=0)
    x = sw.signals.add_noise(clean, 0)
    live = (RBFNLMS().stream().whole(x * 1e-6 + 5) - 5) * 1e6
    whole = sw.denoise(x, method="rbf-nlms", spikes=False).signal
    assert sw.metrics.snr(clean, live) == pytest.approx(sw.metrics.snr(clean, whole), abs=0.5)
    assert HOSRBF().stream().latency == 12


@pytest.mark.parametrize("settings", [{"taps": 0}, {"step": 3}, {"forgetting": 1.5}, {"m1": 1000, "m2": 1000}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(sw.InputError):
        HOSRBF(**settings)
