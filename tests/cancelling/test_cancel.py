"""`cancel` on planted paths."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import fftconvolve, lfilter, resample_poly

import stillwave as sw
from stillwave.cancelling import METHODS, Auto, auto
from stillwave.metrics import snr

N = 24_000
TIME = np.linspace(0, 1, N)
RNG = np.random.default_rng(0)
WHITE, OTHER, HISS = RNG.standard_normal((3, N))
# A wanted signal that comes and goes, as speech does.
CLEAN = lfilter([1], [1, -0.7], HISS) * (0.02 + (np.sin(90 * TIME) > 0))
PATH, SECOND = RNG.choice([-1, 1], (2, 24)) * RNG.uniform(0.5, 1, (2, 24)) * np.exp(-np.arange(24) / 12) / 2


def heard(reference, path=PATH, delay=0):
    full = np.pad(fftconvolve(reference, path), len(reference))
    return full[len(reference) - delay :][: len(reference)]


X = CLEAN + heard(WHITE)


@pytest.mark.parametrize("delay", [0, 5000, -40])
def test_finds_the_delay_the_length_and_the_response_in_the_users_units(delay):
    result = sw.cancel(1e-9 * (CLEAN + heard(WHITE, delay=delay)), 1e4 * WHITE)
    assert (result.ok, result.delay, result.settings["taps"]) == (True, delay, 24)
    np.testing.assert_allclose(result.response * 1e13, PATH, atol=2e-3)
    np.testing.assert_allclose(result.removed * 1e9, heard(WHITE, result.response * 1e13, delay), atol=0.1)
    assert snr(CLEAN, result.signal * 1e9) > 45
    json.dumps(result.settings)


def test_weighting_beats_least_squares_that_knows_the_path_length():
    reference = lfilter([1], [1, -0.9], WHITE)
    x, rows = CLEAN + heard(reference), np.stack([heard(reference, [1], lag) for lag in range(24)], axis=1)
    plain = x - rows @ np.linalg.lstsq(rows, x)[0]
    assert snr(CLEAN, sw.cancel(x, reference).signal) > snr(CLEAN, plain) + 15


def test_a_noise_free_system_is_identified_exactly():
    np.testing.assert_allclose(sw.cancel(heard(WHITE), WHITE).response, PATH, atol=1e-5)


def test_a_weak_first_arrival_and_a_late_echo_are_both_kept():
    path = np.r_[0.1 * SECOND, np.zeros(200), PATH, np.zeros(900), 0.05 * SECOND]
    assert snr(CLEAN, sw.cancel(CLEAN + heard(WHITE, path), WHITE).signal) > 35


def test_jumps_are_placed():
    interference = np.select([np.arange(N) < 7003, np.arange(N) < 16_500], [heard(WHITE), heard(WHITE, SECOND, 30)])
    result = sw.cancel(CLEAN + interference, WHITE)
    np.testing.assert_allclose(result.settings["jumps"], [7003, 16_500], atol=2)
    assert snr(CLEAN, result.signal) > 33


def test_a_gliding_path_is_followed_unless_a_fixed_one_is_asked_for():
    x = CLEAN + np.cos(5 * TIME) * heard(WHITE) + (1 + TIME) * heard(WHITE, SECOND)
    followed, fixed = sw.cancel(x, WHITE), sw.cancel(x, WHITE, method=Auto(moving=False))
    assert snr(CLEAN, followed.signal) > 35
    assert followed.settings["jumps"] == []
    assert fixed.settings["time_functions"] == 1


@pytest.mark.parametrize("reference_wanders", [True, False])
def test_mains_pickup(reference_wanders):
    ecg = sw.signals.ecg(N / 360)[:N] + 0.01 * HISS
    steady = 2 * np.pi * 50 * np.arange(N) / 360
    phase = steady + 4 * np.sin(7 * TIME)
    result = sw.cancel(ecg + (1 + TIME) * np.sin(phase + 1), np.sin(phase if reference_wanders else steady))
    assert snr(ecg, result.signal) > 30
    assert result.settings["taps"] < 20


def test_a_skew_between_clocks_is_measured_and_followed():
    source = resample_poly(np.r_[WHITE, OTHER], 3, 2)
    slower = resample_poly(source, 3001, 3000)[: len(source)]
    clean = np.resize(CLEAN, len(source))
    result = sw.cancel(clean + heard(slower, delay=200), source)
    assert result.settings["skew_ppm"] == pytest.approx(1e6 / 3001, abs=1)
    assert snr(clean, result.signal) > 30


def test_several_references_that_overlap_repeat_or_are_dead():
    references = np.stack([WHITE, 1e6 * (WHITE + 0.1 * OTHER), WHITE, np.ones(N)])
    result = sw.cancel(X + heard(OTHER, SECOND), references)
    assert snr(CLEAN, result.signal) > 40
    rebuilt = sum(heard(row, taps, result.delay) for row, taps in zip(references, result.response, strict=True))
    np.testing.assert_allclose(rebuilt[30:-30], result.removed[30:-30], atol=1e-3)


def test_complex_signals():
    reference, path = WHITE + 1j * OTHER, PATH + 1j * SECOND
    result = sw.cancel(CLEAN + heard(reference, path, 7), reference)
    assert result.delay == 7
    np.testing.assert_allclose(result.response, path, atol=2e-3)


@pytest.mark.parametrize("place", [0, 20_000, 40_000])
def test_a_short_event_in_long_silence(place):
    x, reference = (np.insert(np.zeros(40_000), place, v[:3000]) for v in (heard(WHITE) + 0.01 * HISS, WHITE))
    assert np.std(sw.cancel(x, reference).signal[place : place + 3000]) < 0.02


@pytest.mark.parametrize("delay", [500, -300])
def test_a_short_event_in_faint_noise_gets_its_delay(delay):
    level = np.where(np.abs(TIME - 0.4) < 0.05, 1, 1e-3)
    result = sw.cancel(0.2 * level * HISS + heard(level * WHITE, delay=delay), level * WHITE)
    assert abs(result.delay - delay) < 50
    assert snr(0.2 * level * HISS, result.signal) > 15


def test_a_path_that_changes_sign_is_no_skew_between_clocks():
    result = sw.cancel(0.2 * HISS + np.sign(TIME - 0.5) * heard(WHITE), WHITE)
    assert (result.settings["jumps"], result.settings["skew_ppm"]) == ([N // 2], 0)


def test_offsets_stay_and_gaps_stay_gaps():
    x, reference = X + 100, WHITE + 1000
    x[:9] = x[5000:7000] = x[9000::500] = reference[12_010:12_050] = np.nan
    result = sw.cancel(x, reference)
    np.testing.assert_array_equal(np.isnan(result.signal), np.isnan(x))
    assert np.nanmean(result.signal) == pytest.approx(100, abs=0.05)
    assert np.nanstd(np.delete(result.signal - CLEAN, np.s_[12_010:12_080])) < 0.01
    assert any("40 missing" in note for note in result.notes)


@pytest.mark.parametrize("method", ["auto", "nlms"])
@pytest.mark.parametrize(
    ("x", "reference"),
    [(CLEAN, WHITE), (np.cumsum(HISS), np.cumsum(WHITE)), (CLEAN, np.full(N, 3.0)), (np.zeros(N), WHITE)],
)
def test_an_unrelated_reference_changes_nothing(x, reference, method):
    result = sw.cancel(x, reference, method=method)
    assert not result.ok
    assert result.notes
    np.testing.assert_array_equal(result.signal, x)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    samples=st.integers(16, 700),
    seed=st.integers(0, 99),
    shape=st.sampled_from(["white", "sparse", "ramp", "tone", "gappy"]),
    count=st.integers(1, 3),
)
def test_any_short_input_comes_back_whole_and_no_louder(samples, seed, shape, count):
    rng = np.random.default_rng(seed)
    white = rng.standard_normal((count, samples))
    references = {
        "white": white,
        "sparse": white * (rng.random(samples) < 0.02),
        "ramp": np.arange(samples) + 0 * white,
        "tone": np.sin(np.arange(samples) * white[:, :1]),
        "gappy": np.where(rng.random(samples) < 0.6, np.nan, white),
    }[shape]
    x = references.sum(0) + 0.3 * rng.standard_normal(samples)
    result = sw.cancel(x, references)
    np.testing.assert_allclose(result.signal + result.removed, x, atol=1e-9)
    assert np.nansum(result.signal**2) <= 1.2 * np.nansum(x**2)


@pytest.mark.parametrize(
    ("taps", "delay", "expected"), [(40, None, 100), (40, 95, 95), (None, 90, 90), (10, None, 100)]
)
def test_given_taps_and_delay_are_kept(taps, delay, expected):
    result = sw.cancel(CLEAN + heard(WHITE, delay=100), WHITE, taps=taps, delay=delay)
    assert (result.delay, len(result.response)) == (expected, taps or 34)
    np.testing.assert_allclose(result.response[100 - expected :][:10], PATH[:10], atol=0.15 if taps == 10 else 2e-3)


def test_a_long_record_is_solved_in_stretches_without_seams(monkeypatch):
    monkeypatch.setattr(auto, "STRETCH", 9000)
    result = sw.cancel(X, WHITE)
    assert np.abs(result.signal - CLEAN).max() < 0.03
    assert result.settings["jumps"] == []


def test_containers_and_channels():
    table = pd.DataFrame({"left": X.astype(np.float32), "right": CLEAN, "label": "a"})
    result = sw.cancel(table, pd.Series(WHITE, name="fan"))
    assert result.reference_names == ("fan",)
    assert result.signal.dtypes.equals(table.dtypes)
    assert snr(CLEAN, result.signal["left"]) > 45
    assert result.signal["right"].equals(table["right"])
    assert result.response.shape == (2, 24)
    assert any(note.startswith("right:") for note in result.notes)
    columns = sw.cancel(np.c_[X, CLEAN], WHITE, axis=0)
    np.testing.assert_allclose(columns.signal, result.signal[["left", "right"]], atol=0.01)


@pytest.mark.parametrize(("up", "down", "fs"), [(2, 1, 2000), (1, 2, 500), (2, 1, 2000 * (1 + 1e-6))])
def test_another_rate_and_length(up, down, fs):
    slow = resample_poly(WHITE[: N // 4], 4, 1, window=("kaiser", 12))
    reference = sw.Recording([sw.Channel("u", resample_poly(slow, up, down)[:-200], fs)])
    result = sw.cancel(sw.Recording([sw.Channel("x", CLEAN + heard(slow), 1000)]), reference)
    cleaned = result.signal.channels[0].samples
    assert len(cleaned) == N
    assert snr(CLEAN[100:-500], cleaned[100:-500]) > 28
    assert all(word in " ".join(result.notes) for word in ("resampled", "shorter"))


@pytest.mark.parametrize("name", [name for name in METHODS if name != "auto"])
def test_a_streaming_filter_gets_the_delay_and_the_length(name):
    result = sw.cancel(0.02 * HISS + heard(WHITE, PATH[:4], -40), WHITE, 16000, method=name)
    assert (result.method, result.delay) == (name, -40)
    np.testing.assert_allclose(result.response, PATH[:4], atol=0.05)
    assert np.std((result.signal - 0.02 * HISS)[-3000:-50]) < 0.03


def test_a_configured_filter_is_left_as_it_was():
    live = sw.adaptive.RLS(32)
    result = sw.cancel(0.02 * HISS + heard(WHITE, delay=300), WHITE, method=live)
    assert not live.started
    np.testing.assert_allclose(result.response[300 - result.delay :][:24], PATH, atol=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"taps": 10**10}, "taps is"),
        ({"delay": N}, "delay is"),
        ({"method": "magic"}, "no method"),
        ({"method": 3}, "an object of such a method"),
        ({"method": sw.adaptive.NLMS(8), "taps": 9}, "leave taps out"),
        ({"x": np.tile(X, 9), "reference": np.tile(WHITE, 9), "method": "rls", "taps": 4000, "delay": 0}, "hours"),
        ({"reference": WHITE[: N // 2]}, "trim both"),
        ({"reference": 1j * WHITE}, "real and imaginary"),
        ({"x": X[:5], "reference": WHITE[:5]}, "too few"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(sw.InputError, match=message):
        sw.cancel(**({"x": X, "reference": WHITE} | arguments))


@pytest.mark.parametrize("seed", range(8))
def test_a_long_silence_in_both_does_not_match_itself(seed):
    reference, hiss, path = np.split(np.random.default_rng(seed).standard_normal(12_012), [6000, 12_000])
    x = heard(reference, path / 4) + 0.01 * hiss
    result = sw.cancel(*(np.pad(row, (100_000, 0)) for row in (x, reference)))
    assert result.signal[-5000:].std() < 0.012 and np.abs(result.signal[:99_000]).max() < 0.01


@pytest.mark.parametrize("reference", [WHITE, WHITE * (np.sin(300 * TIME) > 0.7)], ids=["steady", "with rests"])
def test_a_muted_stretch_stays_silent(reference):
    x = CLEAN + heard(reference)
    x[9000:15_000] = 0
    result = sw.cancel(x, reference)
    assert not result.signal[9000:15_000].any()
    assert snr(CLEAN[15_000:], result.signal[15_000:]) > 30


def test_a_plant_that_settles_exactly_is_not_taken_for_muted():
    switch = np.sign(np.sin(np.cumsum(np.repeat(np.random.default_rng(1).uniform(0.01, 0.03, N // 500), 500))))
    x = np.convolve(switch, PATH)[:N]
    assert sw.cancel(x, switch).signal[100:-100].std() < 0.02 * x.std()
