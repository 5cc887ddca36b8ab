"""What a muscle did, and when, is still there."""

import numpy as np
import pytest
from scipy import signal

import stillwave as sw
from stillwave.metrics import snr

FS = 1000
TIME = np.arange(20 * FS) / FS
HISS = np.random.default_rng(1).standard_normal(len(TIME))


def filtered(x, edges, kind):
    return signal.sosfiltfilt(signal.butter(4, edges, kind, fs=FS, output="sos"), x)


MUSCLE = 2 * filtered(np.random.default_rng(0).standard_normal(len(TIME)), (30, 160), "band") * (TIME % 2 > 1.4)


def test_the_rest_before_an_onset_is_as_the_record_has_it():
    x, before = 10 * MUSCLE + HISS, (TIME % 2 > 1) & (TIME % 2 < 1.38)
    assert snr(x[before], sw.denoise(x, FS, kind="emg").signal[before]) > 13


def test_hiss_goes_once_it_is_named():
    x = MUSCLE + 0.3 * HISS
    assert snr(MUSCLE, sw.denoise(x, FS, kind="emg", noise="white").signal) > snr(MUSCLE, x) + 4


def test_the_heart_goes_better_than_by_a_high_pass():
    heart = sw.signals.ecg(20, FS, ectopic=0.1)
    x = MUSCLE + 2 * (heart - heart.mean()) / heart.std() + 0.02 * HISS
    result = sw.denoise(x, FS, kind="emg")
    assert snr(MUSCLE, result.signal) > snr(MUSCLE, filtered(x, 30, "high")) + 3
    assert any("heartbeats" in note for note in result.notes)


@pytest.mark.parametrize("width", [0.002, 0.004])
def test_waves_that_a_stimulator_evokes_are_no_heart(width):
    lag = (TIME % 1 - 0.3) / width
    waves = lag * np.exp(-(lag**2) / 2)
    assert snr(waves, sw.denoise(waves + 0.002 * HISS, FS, kind="emg").signal) > 14
