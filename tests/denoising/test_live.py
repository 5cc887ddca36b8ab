import numpy as np
import pytest

import stillwave as sw
from stillwave.metrics import snr

CLEAN = sw.signals.ecg(40)


@pytest.mark.parametrize(
    ("kind", "gain", "offset"), [("white", 1e-12, 0), ("correlated", 100, 1e6), ("impulsive", 1, 0)]
)
def test_it_is_within_a_decibel_of_denoise(kind, gain, offset):
    x = gain * sw.signals.add_noise(CLEAN, 5, kind) + offset
    stream = sw.Denoiser.fit(x[:7000], 360)
    live, whole = (((y - offset) / gain)[7000:] for y in (stream.whole(x), sw.denoise(x).signal))
    assert stream.latency <= 1024
    assert snr(CLEAN[7000:], live) > snr(CLEAN[7000:], whole) - 1


def test_it_goes_on_learning_when_the_noise_grows():
    x = sw.signals.add_noise(CLEAN, 0)
    y = sw.Denoiser.fit(sw.signals.add_noise(CLEAN[:2000], 25), latency=701).whole(x)
    assert snr(CLEAN[9000:], y[9000:]) > 10


def test_a_clean_signal_and_a_dropout_come_through():
    x = CLEAN[:9000].copy()
    x[2000:8000] = 0.25
    assert snr(x, sw.Denoiser.fit(CLEAN[:3000]).whole(x)) > 35


def test_a_stream_saved_after_it_has_learned_more_goes_on_exactly(tmp_path):
    x = sw.signals.add_noise(CLEAN[:6000], 5)
    stream = sw.Denoiser.fit(x[:1000])
    stream.process(x[:4500])
    stream.save(tmp_path / "state")
    np.testing.assert_array_equal(sw.Denoiser.load(tmp_path / "state").whole(x[4500:]), stream.whole(x[4500:]))


@pytest.mark.parametrize(
    "first", [np.ones(5000), CLEAN[:100], np.full(999, np.nan), np.array([CLEAN, CLEAN]), 1j * CLEAN]
)
def test_a_first_stretch_that_teaches_nothing_is_refused(first):
    with pytest.raises(sw.InputError, match="first_stretch"):
        sw.Denoiser.fit(first)
