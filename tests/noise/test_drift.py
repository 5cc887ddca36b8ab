import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import stillwave as sw
from stillwave.noise.drift import drift_share, drift_wave


@pytest.mark.parametrize(("fs", "cutoff"), [(360, 0.5), (20, 1)])
def test_it_is_a_zero_phase_butterworth(fs, cutoff):
    x = sw.signals.noise(40_000, "pink")
    expected = signal.sosfiltfilt(signal.butter(4, cutoff, fs=fs, output="sos"), x)
    assert sw.metrics.snr(expected[5000:-5000], drift_wave(x, fs, cutoff)[5000:-5000]) > 40


def test_wander_goes_and_the_st_level_stays():
    beats = sw.signals.heartbeats(60, ectopic=0)
    wander = np.sin(2 * np.pi * 0.2 * np.arange(len(beats.samples)) / 360) + np.linspace(0, 5, len(beats.samples))
    x, peaks = beats.samples + wander, beats.peaks[2:-2]
    error = x - drift_wave(x, 360, 0.5) - beats.samples
    assert abs(error[peaks + 36] - error[peaks - 25]).max() < 0.01
    assert drift_share(x, 360) == pytest.approx(wander.var() / x.var(), abs=0.01)
    assert drift_share(beats.samples, 360) < 0.02


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 3000), st.floats(1e-9, 0.4))
def test_a_constant_is_all_drift_at_any_length(n, cutoff):
    np.testing.assert_allclose(drift_wave(np.full(n, 3.0), 1, cutoff), np.full(n, 3.0))
