"""Errors, intervals, derivatives, known noise and baselines, against planted truth."""

import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import stillwave as sw
from stillwave import signals
from stillwave.metrics import snr

AT = np.arange(3000)
HISS, WAVE, ECG = signals.noise(len(AT), seed=3), np.sin(AT / 30), 4 * signals.ecg(10)[: len(AT)]


def bell(centre, width, at=AT):
    return np.exp(-0.5 * ((at - centre) / width) ** 2)


@pytest.mark.parametrize(
    ("noise", "options"),
    [
        (0.3 * HISS, {}),
        (0.3 * HISS, {"method": "tv"}),
        (0.3 * HISS, {"strength": 0.5}),
        (0.3 * signals.noise(len(AT), "pink"), {"noise": "coloured"}),
        (np.where(AT % 100 < 10, np.nan, 0.3 * HISS), {}),
        (0.3 * (HISS + 1j * HISS[::-1]), {}),
    ],
)
def test_the_error_is_as_large_as_it_is_said_to_be(noise, options):
    result = sw.denoise(ECG + noise, **options)
    miss, known = np.abs(result.signal - ECG), ~np.isnan(noise)
    assert np.array_equal(np.isnan(result.error), ~known)
    assert np.nanmean(result.noise) == pytest.approx(np.nanstd(noise), rel=0.2)
    assert np.nanmean(result.error**2) / np.nanmean(miss**2) == pytest.approx(1.2, abs=0.6)
    assert np.mean((miss < 1.96 * result.error)[known]) > 0.88


def test_the_error_is_larger_on_the_beats_and_the_summary_gives_its_size():
    result = sw.denoise(sw.Recording([sw.Channel("a", ECG + 0.3 * HISS, 360, "mV")]))
    error, steep = result.error["a"].samples, np.abs(np.gradient(ECG)) > 0.1
    assert error[steep].mean() > 1.4 * error[~steep].mean()
    before, after = result.summary.removeprefix("Noise ").split(";")[0].split(" mV, now about ")
    assert float(before) == pytest.approx(0.3, rel=0.06)
    assert 0.6 < float(after) / np.std(result.signal["a"].samples - ECG) < 1.7


def test_the_noise_of_counts_is_the_root_of_their_rate():
    rate = 10 + 400 * bell(1500, 60)
    result = sw.denoise(2.5 * np.random.default_rng(0).poisson(rate))
    assert np.allclose(result.noise, 2.5 * np.sqrt(rate), rtol=0.25)


def test_what_was_left_as_it_came_has_the_error_of_its_noise():
    assert np.allclose(sw.denoise(HISS).error, 1, rtol=0.06)


def test_unknown_noise_gives_no_error_of_zero():
    walk = np.cumsum(HISS)
    with pytest.raises(sw.InputError, match="sigma"):
        _ = sw.denoise(walk).error
    assert np.isnan(sw.denoise([walk, WAVE + HISS]).error).all(axis=1).tolist() == [True, False]


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_nothing_depends_on_the_unit(unit):
    plain, scaled = (sw.denoise(each * (WAVE + 0.2 * HISS)[:500]) for each in (1, unit))
    assert np.allclose(scaled.error / unit, plain.error, rtol=0.02)
    assert np.allclose(scaled.derivative() / unit, plain.derivative(), atol=1e-4)


def test_a_result_is_frozen_and_owes_nothing_to_its_input():
    table = pd.DataFrame({"time": AT[:500], "a": (WAVE + 0.2 * HISS)[:500].astype("f4"), "b": HISS[:500], "tag": "x"})
    sigma = np.linspace(0.19, 0.21, 500)
    expected, result = (sw.denoise(table, channels="a", sigma=sigma) for _ in range(2))
    error = expected.error
    table.loc[:, ["time", "a"]], sigma[:] = 0, 9
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).error, error)
    assert error.time.tolist() == AT[:500].tolist() and error.a.dtype == "f4" and error.b.isna().all()
    with pytest.raises(FrozenInstanceError):
        result.error = 0


def test_a_result_holds_no_more_samples_than_its_two_parts():
    rows = np.array([WAVE + HISS, WAVE - HISS])
    assert len(pickle.dumps(sw.denoise(rows))) < 2.2 * rows.nbytes


def test_intervals_hold_the_truth_and_are_about_as_wide_as_theory_says():
    clean = 6 * bell(100, 10, AT[:256])
    held = []
    for seed in range(4):
        low, high = sw.denoise(clean + signals.noise(256, seed=seed)).interval(lambda x: [x.max(), x[70:130].sum()])
        held.append((low < [6, clean[70:130].sum()]) & (high > [6, clean[70:130].sum()]))
        assert high[0] - low[0] < 3.92 and 0.6 < (high[1] - low[1]) / (3.92 * np.sqrt(60)) < 1.8
    assert np.mean(held) > 0.8


def test_figures_share_their_draws_and_cannot_spoil_them():
    result = sw.denoise((WAVE + 0.3 * HISS)[:200])
    low, high = result.interval(np.max)
    assert result.interval(lambda x: np.multiply(x, 2, out=x).max()) == pytest.approx((2 * low, 2 * high))
    assert low < result.interval(np.max, 0.5)[0] < result.interval(np.max, 0.5)[1] < high


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda result: result.interval(np.max, 95), "between 0 and 1"),
        (lambda result: result.interval(3), "function"),
        (lambda result: result.interval(lambda x: "high"), "give numbers"),
        (lambda result: result.derivative(0), "from 1 to 4"),
    ],
)
def test_a_wrong_question_is_refused(ask, words):
    with pytest.raises(sw.InputError, match=words):
        ask(sw.denoise((WAVE + 0.3 * HISS)[:200]))


@pytest.mark.parametrize(("order", "truth"), [(1, np.cos(AT / 30) / 0.3), (2, -WAVE / 0.09)])
def test_a_derivative_beats_a_tuned_savitzky_golay_filter(order, truth):
    noisy, inner = WAVE + 0.1 * HISS, slice(50, -50)
    tries = (signal.savgol_filter(noisy, width, 4, order, 0.01) for width in (61, 81, 101, 121, 151))
    found = sw.denoise(sw.Recording([sw.Channel("x", noisy, 100, "m")])).derivative(order)["x"]
    assert snr(truth[inner], found.samples[inner]) > max(snr(truth[inner], each[inner]) for each in tries) + 1
    assert found.unit == ("m/s", "m/s^2")[order - 1]


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(np.sort(np.random.default_rng(1).uniform(0, 500, 1000)), name="time (s)"),
        pd.Index(np.r_[AT[:500], AT[2500:]] / 2, name="time (s)"),
        pd.Index(900 - AT[:1000] / 2, name="wavenumber"),
    ],
)
def test_a_derivative_is_along_the_true_axis(index):
    at = index.to_numpy()
    noisy = pd.Series(np.where(AT[:1000] % 300 < 3, np.nan, np.sin(at / 10) + 0.02 * HISS[:1000]), index)
    slope, known = sw.denoise(noisy).derivative(), noisy.notna()
    assert slope.notna().equals(known)
    assert snr(np.cos(at[known] / 10) / 10, slope[known].to_numpy()) > 24


def test_a_curve_in_coarse_steps_has_a_smooth_slope():
    volts = 3 + AT / 8000 + 0.01 * np.sin(AT / 150)
    slope = sw.denoise(volts.round(3)).derivative()
    assert np.abs(slope / np.gradient(volts) - 1)[50:-50].max() < 0.1


def test_an_angle_has_no_jump_at_north():
    result = sw.denoise(pd.DataFrame({"heading (deg)": (30 * WAVE + 3 * HISS) % 360}))
    assert snr(np.cos(AT / 30), result.derivative().to_numpy().ravel()) > 20
    assert result.error.max().item() < 3


def test_a_known_sigma_cleans_a_random_walk():
    walk = np.cumsum(signals.noise(len(AT), seed=8))
    result = sw.denoise(walk + 0.7 * HISS, sigma=0.7)
    assert np.allclose(result.noise, 0.7)
    assert np.std(result.signal - walk) < 0.6  # Kalman's smoother leaves 0.53


def test_known_noise_goes_though_a_filter_has_shaped_it():
    noise = signal.sosfilt(signal.bessel(4, 0.3, norm="mag", output="sos"), HISS)
    assert np.std(sw.denoise(WAVE + 0.4 * noise / noise.std(), sigma=0.4).signal - WAVE) < 0.1


def test_precise_samples_count_for_more():
    sigma = np.where(HISS[::-1] > 0, 0.05, 1)
    result = sw.denoise(WAVE + sigma * HISS, sigma=sigma)
    assert np.std(result.signal - WAVE) < 0.02
    assert np.array_equal(result.noise, sigma)


def test_a_long_tables_sigma_is_a_column():
    table = pd.DataFrame({"time": AT // 2, "who": np.tile(["a", "b"], 1500), "sigma": np.tile([0.1, 0.4], 1500)})
    table["value"] = WAVE + table.sigma * HISS
    noise = sw.denoise(table, by="who", channels="value", sigma=table.sigma).noise
    assert np.allclose(noise.value, table.sigma)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sigma": 0}, "above 0"),
        ({"sigma": np.where(AT == 5, np.nan, 1)}, "above 0"),
        ({"sigma": [1, 2]}, "one value for each sample"),
        ({"sigma": 300.0}, "same units"),
        ({"sigma": 1, "noise": HISS}, "only one"),
        ({"sigma": 1, "method": "pcnn"}, "leave out sigma"),
    ],
)
def test_a_sigma_that_cannot_be_obeyed_is_refused(options, words):
    with pytest.raises(sw.InputError, match=words):
        sw.denoise(WAVE + HISS, **options)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(
    ("peaks", "under"),
    [
        (bell(500, 8) + bell(2000, 20), 5 * np.exp(-AT / 1200)),
        (bell(1000, 150) + bell(1700, 60), 9 - AT / 1000 + (AT / 2000) ** 2),
    ],
)
def test_the_baseline_comes_apart_from_peaks_and_noise(peaks, under, direction):
    result = sw.denoise(under + direction * peaks + 0.02 * HISS, kind="spectrum", drift=True)
    assert np.abs(result.baseline - under).max() < 0.06
    assert np.abs(result.signal - direction * peaks).max() < 0.08
    assert np.std(result.removed - result.baseline) == pytest.approx(0.02, rel=0.1)
    assert float(result.summary.split("removed ")[1].split("%")[0]) <= 100


@pytest.mark.parametrize(("scale", "followed"), [(100, 1), (1200, 0)])
def test_a_number_sets_the_finest_hump_of_the_baseline_in_the_units_of_the_axis(scale, followed):
    hump = bell(1500, 150)
    spectrum = pd.Series(hump + 2 * bell(700, 5) + 0.01 * HISS, pd.Index(400 + AT / 2, name="wavenumber"))
    result = sw.denoise(spectrum, kind="spectrum", drift=scale)
    assert result.baseline.iloc[1500] == pytest.approx(followed, abs=0.1)
    assert result.signal.iloc[700] == pytest.approx(2, abs=0.1)
