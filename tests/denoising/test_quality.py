"""`auto` against planted truth, and against a Wiener filter that is told the true spectra."""

import numpy as np
import pytest
from scipy import fft, ndimage

import stillwave as sw
from stillwave import signals
from stillwave.core.parallel import limit_threads
from stillwave.metrics import snr

ECG = signals.ecg(40, seed=3)


def told_wiener(clean, noisy):
    signal, noise = (ndimage.gaussian_filter1d(fft.dct(part) ** 2, 8) for part in (clean, noisy - clean))
    return fft.idct(fft.dct(noisy) * signal / (signal + noise))


@pytest.mark.parametrize(
    ("clean", "kind", "lead"),
    [
        (ECG, "white", 5),
        (ECG, "laplace", 5),
        (ECG, "band-limited", 4),
        (ECG, "correlated", 3),
        (ECG, "pink", 2),
        (ECG, "swelling", 4),
        (ECG, "bursts", 4),
        (ECG, "impulsive", 8),
        (signals.blocks(4096), "white", 3),
        (signals.bumps(4096), "white", 3),
        (signals.doppler(4096), "white", 2),
    ],
)
def test_lead_over_a_told_wiener_filter(clean, kind, lead):
    noisy = signals.add_noise(clean, 5, kind, seed=1)
    cleaned = sw.denoise(
        noisy, noise="coloured" if kind in ("correlated", "pink") else None, spikes=kind == "impulsive" or None
    ).signal
    assert snr(clean, cleaned) > snr(clean, told_wiener(clean, noisy)) + lead


def test_sixty_samples_gain():
    clean = np.sin(np.linspace(0, 7, 60))
    assert np.mean([snr(clean, sw.denoise(signals.add_noise(clean, 8, seed=i)).signal) for i in range(6)]) > 13


@pytest.mark.parametrize("method", ["auto", "rbf"])
def test_what_happens_once_survives(method):
    event = np.exp(-0.5 * ((np.arange(len(ECG)) - 7100) / 3) ** 2) * -0.8
    cleaned = sw.denoise(signals.add_noise(ECG, 10) + event, method=method).signal
    assert (cleaned - ECG) @ event / (event @ event) == pytest.approx(1, abs=0.12)


def test_a_long_record_that_changes_is_followed_without_seams(monkeypatch):
    monkeypatch.setattr("stillwave.noise.measurement._SECTION", 100_000)
    parts = [signals.ecg(400, seed=1), 0.3 * np.sin(0.9 * np.arange(80_000)), np.tile(signals.blocks(5000), 12) / 8]
    noisy = [part + 0.1 * signals.noise(len(part), seed=i) for i, part in enumerate(parts)]
    result = sw.denoise(np.concatenate(noisy))
    assert result.settings["sections"] == 3
    error = result.signal - np.concatenate(parts)
    assert np.sqrt(ndimage.uniform_filter1d(error**2, 2000).max()) < 0.04


def test_the_number_of_cores_does_not_change_the_result():
    noisy = signals.add_noise(signals.ecg(120), 5)
    with limit_threads(1):
        alone = sw.denoise(noisy).signal
    with limit_threads(3):
        assert np.array_equal(sw.denoise(noisy).signal, alone)


@pytest.mark.parametrize(("n", "level"), [(1024, 15), (4096, 25), (8192, 1), (8192, 15)])
def test_steps_come_out_cleaner_than_by_total_variation(n, level):
    clean = signals.blocks(n)
    noisy = signals.add_noise(clean, level, seed=2)
    assert snr(clean, sw.denoise(noisy).signal) > snr(clean, sw.denoise(noisy, method="tv").signal)


def test_a_slow_curve_in_heavy_noise_does_not_become_a_staircase():
    rng = np.random.default_rng(0)
    curves = np.sin(np.outer(rng.uniform(4, 12, 60), np.linspace(0, 1, 2000)) + rng.uniform(0, 6, (60, 1)))
    result = sw.denoise(curves + rng.standard_normal(curves.shape), together=False)
    assert not any(channel["step_share"] for channel in result.settings["channels"].values())
