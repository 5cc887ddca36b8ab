import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import signal

import stillwave as sw
from stillwave import signals
from stillwave.denoising import KINDS
from stillwave.metrics import snr

FS = 360
CLEAN = signals.ecg(20, FS)
NOISY = signals.add_noise(CLEAN, 5)
TIME = np.arange(len(CLEAN)) / FS


def said(result, words):
    return any(words in note for note in result.notes)


def test_each_channel_is_cleaned_as_if_alone():
    x = np.c_[NOISY, 1e6 * NOISY[::-1], np.full(len(NOISY), np.nan)]
    together = sw.denoise(x, axis=0, method="wavelet")
    for i in range(2):
        assert (
            snr(sw.denoise(x[:, i], method="wavelet").signal, together.signal[:, i]) > 110
        )  # a batch rounds otherwise
    assert together.ok
    assert said(together, "2: Only 0 samples")
    assert together.settings["channels"]["1"]["noise"] == pytest.approx(1e6 * np.std(NOISY - CLEAN), rel=0.06)


def test_containers_come_back_in_kind():
    series = pd.Series(NOISY, index=TIME, name="lead")
    expected = sw.denoise(NOISY, method="tv").signal
    pd.testing.assert_series_equal(sw.denoise(series, method="tv").signal, pd.Series(expected, index=TIME, name="lead"))
    recording = sw.Recording([sw.Channel("II", NOISY, FS, "mV"), sw.Channel("temperature", [36.6, 36.7], 0.1, "°C")])
    lead, temperature = sw.denoise(recording, method="tv").signal.channels
    assert (lead.name, lead.unit, lead.fs) == ("II", "mV", FS)
    assert np.array_equal(lead.samples, expected)
    assert temperature.samples.tolist() == [36.6, 36.7]


def test_strength_scales_what_is_removed():
    full = sw.denoise(NOISY, method="wavelet").removed
    np.testing.assert_allclose(sw.denoise(NOISY, method="wavelet", strength=0.25).removed, full / 4)
    assert np.array_equal(sw.denoise(NOISY, strength=0).signal, NOISY)


@pytest.mark.parametrize("n", [100, 3000, 40_000])
def test_noise_alone_comes_back_with_the_verdict(n):
    x = 5 + signals.noise(n, seed=n)
    result = sw.denoise(x)
    assert not result.ok
    assert said(result, "noise alone")
    assert np.array_equal(result.signal, x)


def test_a_weak_tone_in_noise_is_found():
    tone = 0.15 * np.sin(0.7 * np.arange(8000))
    result = sw.denoise(tone + signals.noise(8000))
    assert result.ok
    assert snr(tone, result.signal) > 3


@pytest.mark.parametrize("make", [signals.blocks, signals.bumps, signals.heavisine, signals.doppler, np.arange])
def test_noise_free_signals_are_kept_with_a_note(make):
    result = sw.denoise(make(4096))
    assert result.ok
    assert said(result, "No noise") or said(result, "already clean")
    assert snr(make(4096), result.signal) > 45


def test_hum_and_drift_go_only_when_asked():
    hum, drift = 0.3 * np.sin(2 * np.pi * 60 * TIME), np.sin(2 * np.pi * 0.1 * TIME)
    kept = sw.denoise(NOISY + hum + drift, FS)
    assert snr(CLEAN + hum + drift, kept.signal) > 20
    assert said(kept, "hum=True") and said(kept, "drift=True")
    assert snr(CLEAN + drift, sw.denoise(NOISY + hum + drift, FS, hum=True).signal) > 20
    assert snr(CLEAN, sw.denoise(NOISY + hum + drift, FS, hum=60, drift=True).signal) > 11


def test_a_steady_continuum_is_kept_unless_a_sample_says_that_it_is_noise():
    continuum, tone = signals.noise(30_000, "correlated"), 0.6 * np.sin(0.1 * np.arange(20_000))
    kept = sw.denoise(continuum[:20_000])
    assert said(kept, "noise='coloured'")
    assert snr(continuum[:20_000], kept.signal) > 9
    assert snr(tone, sw.denoise(continuum[:20_000] + tone, noise=continuum[20_000:]).signal) > 7


@pytest.mark.parametrize("colour", ["pink", "band-limited"])
def test_a_continuum_with_nothing_above_it_is_signal(colour):
    x = signals.noise(8000, colour, seed=5)
    result = sw.denoise(x)
    assert said(result, "noise='coloured'")
    assert snr(x, result.signal) > 8


def test_a_vanishing_noise_sample_removes_nothing():
    np.testing.assert_allclose(sw.denoise(NOISY, noise=1e-25 * signals.noise(999)).signal, NOISY, atol=1e-12)


def test_dead_stretches_stay_and_do_not_hide_the_noise():
    cleaned = sw.denoise(np.r_[np.full(9000, 0.3), NOISY, np.full(5000, np.nan), NOISY[:2000]]).signal
    assert (cleaned[:9000] == 0.3).all()
    assert snr(CLEAN, cleaned[9000 : 9000 + len(CLEAN)]) > 15


@pytest.mark.parametrize("width", [1, 6])
def test_a_huge_spike_costs_nothing_whether_it_stays_or_goes(width):
    x, hit = NOISY.copy(), np.arange(1000, 1000 + width)
    x[hit] += 300
    kept, usual = sw.denoise(x).signal, snr(CLEAN, sw.denoise(NOISY).signal)
    assert np.array_equal(kept[hit], x[hit])
    assert snr(np.delete(CLEAN, hit), np.delete(kept, hit)) > usual - 0.3
    assert snr(CLEAN, sw.denoise(x, spikes=True).signal) > usual - 0.3


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "speech"])
def test_every_kind_helps_and_keeps_the_offset(kind):
    fs = max(2 * (KINDS[kind].least_rate or 0), FS)
    clean = np.sin(np.arange(6000) * 0.4) * np.sin(np.arange(6000) * 0.011) ** 8 if kind != "ecg" else CLEAN
    noise = "white" if kind in ("eeg", "emg") else None  # their own bands may be as flat as hiss
    assert (
        snr(clean + 100, sw.denoise(signals.add_noise(clean, 5) + 100, fs, kind=kind.upper(), noise=noise).signal) > 10
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "ecg"}, "give fs"),
        ({"kind": "speech", "fs": 360}, "at least 4000 Hz"),
        ({"kind": "ekg"}, "choose one of ecg"),
        ({"hum": True}, "give fs"),
        ({"drift": 300, "fs": 360}, "drift, a cut-off"),
        ({"spikes": "no"}, "spikes is 'no'"),
        ({"strength": 2}, "from 0 to 1"),
        ({"method": "magic"}, "choose one of auto"),
        ({"method": 3}, "method is 3"),
        ({"noise": np.arange(10)}, "at least 64"),
        ({"noise": 1000 * NOISY}, "same units"),
        ({"noise": np.zeros(100)}, "constant"),
        ({"noise": np.ones((3, 100))}, "3 channels"),
        ({"noise": NOISY, "method": "pcnn"}, "cannot use a noise sample"),
        ({"noise": sw.Recording([sw.Channel("n", NOISY, 500)]), "fs": 360}, "same rate"),
    ],
)
def test_refusals_name_the_cause(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.denoise(NOISY, **options)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    arrays.arrays(float, st.integers(16, 400), elements=st.floats(-1e6, 1e6) | st.just(np.nan)),
    st.sampled_from(["auto", "rbf", "wavelet", "spectral", "tv", "smooth"]),
)
def test_any_record_gives_a_bounded_result_with_the_same_gaps(x, method):
    cleaned = sw.denoise(x, 200, method=method).signal
    known = ~np.isnan(x)
    assert np.array_equal(np.isfinite(cleaned), known)
    assert np.abs(cleaned[known]).max(initial=0) <= 3 * np.abs(x[known]).max(initial=0)


@pytest.mark.parametrize("gap", [slice(2000, 2050), slice(3000, 3400), slice(5, None, 17)])
def test_gaps_spoil_nothing_around_them(gap):
    x = NOISY.copy()
    x[gap] = np.nan
    whole = np.where(np.isnan(x), np.nan, sw.denoise(NOISY).signal)
    assert snr(CLEAN, sw.denoise(x).signal) > snr(CLEAN, whole) - 0.7


def test_the_flicker_of_a_coarse_converter_is_noise():
    slow = 12 * np.sin(np.arange(30_000) / 4000)
    steps = np.round(slow + 0.1 * signals.noise(len(slow)))
    assert snr(slow, sw.denoise(steps).signal) > snr(slow, steps) + 4


def test_a_high_pass_filter_does_not_hide_the_noise():
    high_pass = signal.butter(4, 0.02, "high", output="sos")
    clean, noisy = signal.sosfiltfilt(high_pass, [CLEAN, NOISY])
    assert snr(clean, sw.denoise(noisy).signal) > snr(clean, noisy) + 10


def test_what_rests_on_zero_stays_above_it():
    hours = np.arange(1500)
    sunlight = np.round(
        np.maximum(800 * np.sin(hours * np.pi / 12), 0) * np.random.default_rng(0).uniform(0.6, 1, 1500)
    )
    result = sw.denoise(sunlight, method=sw.denoising.Smooth(cutoff=0.1))
    assert result.removed.any() and result.signal.min() == 0


@pytest.mark.parametrize(("unit", "turn", "lowest"), [("deg", 360, 0), ("rad", 2 * np.pi, -np.pi)])
def test_an_angle_is_cleaned_on_the_circle(unit, turn, lowest):
    truth = lowest + turn * 0.07 * np.sin(np.arange(1500) / 40)
    angle = (truth + turn / 20 * signals.noise(1500) - lowest) % turn + lowest
    result = sw.denoise(sw.Recording([sw.Channel("heading", angle, 1, unit=unit)]))
    cleaned, removed = (each.channels[0].samples for each in (result.signal, result.removed))
    assert lowest <= cleaned.min() and cleaned.max() <= lowest + turn
    assert np.std((cleaned - truth + turn / 2) % turn) < turn / 100
    np.testing.assert_allclose(cleaned + removed, angle, atol=1e-9)


def test_all_takes_coloured_noise_hum_and_spikes_and_leaves_drift():
    t = np.arange(6000) / 500
    clean = np.sin(2 * np.pi * 1.1 * t) ** 15 + t / 6
    x = clean + 0.3 * np.sin(2 * np.pi * 50 * t) + 0.2 * signals.noise(6000, "pink") + 5 * (np.arange(6000) % 700 == 9)
    result = sw.denoise(x, 500, noise="all")
    assert result.settings["spikes"] == 9 and result.settings["hum"] == pytest.approx(50, abs=0.1)
    assert snr(clean, result.signal) > snr(clean, x) + 8


def test_a_record_of_nothing_but_flat_stretches_can_be_inspected():
    assert sw.inspect(1.0 * (np.arange(2500) > 800), 8000).channels[0].colour == "none"
