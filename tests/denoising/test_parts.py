"""The parts of the named methods, against closed forms."""

import numpy as np
import pytest
import pywt
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from stillwave import signals
from stillwave.denoising.auto.units import Units, filtered
from stillwave.denoising.classical.smooth import Smooth
from stillwave.denoising.classical.spectral import Spectral
from stillwave.denoising.classical.tv import total_variation
from stillwave.denoising.classical.wavelet import Wavelet, _inverse, _transform
from stillwave.dsp.sure import sure_blend
from stillwave.metrics import snr


@settings(derandomize=True, deadline=None)
@given(arrays.arrays(float, st.integers(1, 60), elements=st.floats(-10, 10)), st.floats(0.01, 20))
def test_total_variation_meets_its_optimality_conditions(y, weight):
    x = total_variation(y, weight)
    dual, jumps = np.cumsum(x - y), np.diff(x)
    assert dual[-1] == pytest.approx(0, abs=1e-8)
    assert np.all(np.abs(dual) <= weight + 1e-8)
    real = np.abs(jumps) > 1e-8
    np.testing.assert_allclose(dual[:-1][real], weight * np.sign(jumps[real]), atol=1e-8)


@pytest.mark.parametrize("name", ["haar", "db3", "sym8"])
def test_the_wavelet_transform_is_the_stationary_one_of_pywavelets(name):
    y = np.pad(signals.noise(256), 896).astype(np.float32)
    rows = _transform(y, name, 3)
    rows[:-1] *= np.abs(rows[:-1]) > 1
    ours = _inverse(rows, name, len(y))
    theirs = pywt.iswt([(a, pywt.threshold(d, 1, "hard")) for a, d in pywt.swt(y, name, 3)], name)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_the_wavelet_suits_the_signal():
    chosen = [
        Wavelet().filter((c + signals.noise(4096)).astype("f4"))[1]["wavelet"]
        for c in (5 * signals.blocks(4096), 30 * signals.doppler(4096))
    ]
    assert chosen[0] == "haar" != chosen[1]


@pytest.mark.parametrize("frame", [9, 64, 250])
def test_spectral_frames_add_up_to_a_loud_record(frame):
    y = (1e4 * signals.noise(3000)).astype(np.float32)
    assert snr(y, Spectral(frame).filter(y)[0]) > 70


def test_smooth_halves_a_tone_at_its_cutoff():
    y = np.cos(2 * np.pi * 0.05 * (np.arange(2000) + 0.5)).astype(np.float32)
    np.testing.assert_allclose(Smooth(0.05, 2).filter(y)[0][50:-50], y[50:-50] / 2, atol=0.01)


def test_stein_weights_find_the_wiener_gain():
    y = (2 * signals.noise(200_000)).astype(np.float32)  # signal of variance 3 under unit noise
    assert sure_blend(y, [lambda x: x, np.zeros_like])[1] == pytest.approx([0.75, 0.25], abs=0.01)


def test_units_reach_the_error_of_the_true_mixture():
    rng = np.random.default_rng(0)
    centres, axes = 6 * rng.standard_normal((2, 16)), np.linalg.qr(rng.standard_normal((16, 2)))[0].T
    which = rng.integers(2, size=8000)
    clean = centres[which] + 3 * rng.standard_normal((8000, 1)) * axes[which]
    noisy = (clean + rng.standard_normal(clean.shape)).astype(np.float32)
    error = np.square(filtered(noisy, *Units.fit(noisy, 2, 4, 6)) - clean).sum(axis=1).mean()
    assert error == pytest.approx(9 / (9 + 1), rel=0.08)


def test_units_without_windows_are_not_counted():
    assert Units.fit(np.ones((200, 16), np.float32), 3, 4, 2).size == 1
