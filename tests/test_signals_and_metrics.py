import numpy as np
import pytest
import pywt
from scipy import signal, stats

import stillwave as sw
from stillwave import metrics, signals


@pytest.mark.parametrize("name", ["blocks", "bumps", "heavisine", "doppler"])
def test_donoho_johnstone_signals_match_pywavelets(name):
    np.testing.assert_allclose(getattr(signals, name)(1023), pywt.data.demo_signal(name, 1023)[:1023], atol=1e-6)


def test_heartbeats_vary_and_ectopic_ones_come_early():
    beats = signals.heartbeats(300, 250, rate=60, ectopic=0.1, seed=1)
    gaps, odd = np.diff(beats.peaks) / 250, beats.ectopic[1:]
    assert len(beats.peaks) == pytest.approx(300, abs=3)
    assert 15 < odd.sum() < 45
    assert np.median(gaps[odd]) < 0.8 < np.median(gaps[~odd])
    assert beats.samples[beats.peaks].min() > 0.8
    assert beats.samples[beats.peaks[~beats.ectopic]].std() > 0.02


@pytest.mark.parametrize("kind", signals.NOISES)
def test_added_noise_has_the_stated_snr(kind):
    clean = signals.doppler(4000)
    assert metrics.snr(clean, signals.add_noise(clean, 7, kind)) == pytest.approx(7)


@pytest.mark.parametrize(("kind", "slope"), [("white", 0), ("pink", -1), ("brown", -2)])
def test_noise_colours(kind, slope):
    f, power = signal.welch(signals.noise(100_000, kind), nperseg=1024)
    assert np.polyfit(np.log(f[5:-1]), np.log(power[5:-1]), 1)[0] == pytest.approx(slope, abs=0.05)


def test_scores():
    a, b = np.random.default_rng(0).standard_normal((2, 100))
    assert metrics.correlation(a, a + b) == pytest.approx(stats.pearsonr(a, a + b)[0])
    assert metrics.snr([6, 4, np.nan], [6.1, 3.9, 0]) == pytest.approx(20)
    assert metrics.match([a, b], [-3 * b, a + 1]) == pytest.approx(1)
    assert metrics.match([a, b], [a]) == pytest.approx(0.5)
    with pytest.raises(sw.InputError, match="shapes"):
        metrics.snr(a, b[:5])
