"""What every method in the table promises."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import FrozenInstanceError

import numpy as np
import pytest

import stillwave as sw
from stillwave import signals
from stillwave.denoising import METHODS
from stillwave.metrics import snr

CLEAN = signals.ecg(8, 250, ectopic=0)
NOISY = signals.add_noise(CLEAN, 3)

# In dB, about one below what each method reaches on `pair_for` it, and above what doing nothing does.
LEAST_SNR = {
    "auto": 14.5,
    "ecg": 12.5,
    "rbf": 12.5,
    "wavelet": 11,
    "spectral": 9.5,
    "tv": 9.5,
    "smooth": 8.5,
    "rbf-nlms": 5.4,
    "hos-rbf": 3.7,
    "hos-pulse": 9.5,
    "fir-mlp": 8.5,
    "pcnn": 8,
    "pcnn-steps": 7.5,
    "pcnn-spikes": 19,
}


def pair_for(method):
    """The two predictors need a smooth rhythm, and the spike variant needs spikes."""
    if method == "pcnn-spikes":
        spikes = (np.arange(len(CLEAN)) % 40 == 7) * np.random.default_rng(0).choice([-8, 8], len(CLEAN))
        return CLEAN, signals.add_noise(CLEAN, 25) + spikes * CLEAN.std()
    clean = np.exp(2 * np.sin(np.arange(6000) / 6)) if method in ("rbf-nlms", "hos-rbf") else CLEAN
    return clean, signals.add_noise(clean, 3)


pytestmark = pytest.mark.parametrize("method", METHODS)


def test_result(method):
    clean, x = pair_for(method)
    x.flags.writeable = False
    result = sw.denoise(x, 250, method=method)
    assert result.method == method
    np.testing.assert_allclose(result.signal + result.removed, x, atol=1e-12)
    assert json.loads(json.dumps(result.settings, allow_nan=False))["strength"] == 1
    assert snr(clean, result.signal) > LEAST_SNR[method] > snr(clean, x) + 0.5
    assert METHODS.summary(method).endswith(".")
    with pytest.raises(FrozenInstanceError):
        result.ok = False


def test_a_name_a_method_object_and_threads_all_agree(method):
    with ThreadPoolExecutor(2) as pool:
        by_name, by_object = pool.map(
            lambda m: sw.denoise(list(NOISY), 250, method=m).signal, [method, METHODS[method]()]
        )
    assert np.array_equal(by_name, by_object)


@pytest.mark.parametrize(("unit", "offset"), [(1e-19, 0), (1e3, 1e9)])
def test_units_and_offset_do_not_matter(method, unit, offset):
    plain = sw.denoise(NOISY, 250, method=method).signal
    assert snr(plain, (sw.denoise(NOISY * unit + offset, 250, method=method).signal - offset) / unit) > 40


def test_gaps_stay_gaps_in_single_precision(method):
    clean, noisy = pair_for(method)
    x = noisy.astype(np.float32)
    x[:3] = x[700:740] = x[1200] = x[-1] = np.nan
    cleaned = sw.denoise(x, 250, method=method).signal
    assert cleaned.dtype == np.float32
    assert np.array_equal(np.isnan(cleaned), np.isnan(x))
    assert snr(clean, cleaned) > LEAST_SNR[method]


def test_complex_input(method):
    clean, noisy = pair_for(method)
    cleaned = sw.denoise((noisy + 1j * noisy[::-1]).astype(np.complex64), 250, method=method).signal
    assert cleaned.dtype == np.complex64
    assert snr(clean + 1j * clean[::-1], cleaned) > LEAST_SNR[method]


def test_constant_and_short_input(method):
    assert sw.denoise(np.full(100, 7), 250, method=method).signal.tolist() == [7] * 100
    assert np.isfinite(sw.denoise(NOISY[80:140], 250, method=method).signal).all()
    with pytest.raises(sw.InputError, match="5 samples"):
        sw.denoise(NOISY[:5], 250, method=method)


def test_bad_settings_are_refused(method):
    with pytest.raises(sw.InputError, match="no setting 'colour'"):
        METHODS.build(method, colour=1)
    for setting in (name for name, default in METHODS.defaults(method).items() if not isinstance(default, bool)):
        with pytest.raises(sw.InputError):
            sw.denoise(NOISY, 250, method=METHODS.build(method, **{setting: "much"}))
