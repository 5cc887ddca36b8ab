"""Lost rows, uneven stamps and trials."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stillwave as sw
from stillwave.denoising.stages.uneven.placing import place
from stillwave.metrics import snr

N = 1500
RNG = np.random.default_rng(0)
AT = np.arange(N, dtype=float)
HISS = RNG.standard_normal(N)
LOST = np.flatnonzero(RNG.random(2 * N) < 0.6)[:N].astype(float)


def wave(t):
    return np.sin(t / 4) + np.sin(t / 17)


def series(values, stamps):
    return pd.Series(values, pd.to_timedelta(10 * stamps, "ms"))


TRUE = {
    "lost rows": LOST,
    "any times": np.cumsum(RNG.exponential(1, N)),
    "shuffled rows": RNG.permutation(AT),
    "repeated rows": np.sort(np.r_[AT[:1300], RNG.choice(1300, 200)]),
}


@pytest.mark.parametrize("case", TRUE)
def test_values_come_back_at_their_own_stamps(case):
    clean = wave(TRUE[case])
    x = series(clean + 0.1 * HISS, TRUE[case])
    result = sw.denoise(x)
    assert result.signal.index.equals(x.index)
    assert snr(clean, result.signal) > max(30, snr(clean, sw.denoise(x.to_numpy()).signal) + 4)
    assert any("stamps" in note for note in result.notes)


@pytest.mark.parametrize(
    "stamps",
    [AT + RNG.uniform(-0.4, 0.4, N), AT + 2 * RNG.standard_normal(N), AT // 20 * 20, np.floor(1.33 * AT), AT % 800],
    ids=["jitter", "much jitter", "packets", "rounding", "a clock set back"],
)
@pytest.mark.parametrize("signal", [wave(AT), np.sin(1.9 * AT), AT // 170 % 3, 0 * AT])
def test_unevenness_that_is_only_in_the_stamps_moves_nothing(stamps, signal):
    (grid,) = place(stamps, [signal + 0.1 * HISS])
    assert grid.as_given


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.lists(st.tuples(st.sampled_from([0, 1e-6, 1, 2, 7, 1e9, -1, -50]), st.integers(1, 200)), min_size=1, max_size=6)
)
def test_any_stamps_give_each_row_one_place_in_bounded_room(stretches):
    steps = np.r_[np.ones(32), np.repeat(*map(np.array, zip(*stretches, strict=True)))]
    for stamps in (np.cumsum(steps), np.cumsum(np.random.default_rng(0).permutation(steps))):
        grids = place(stamps, [wave(stamps) + 0.1 * HISS[: len(stamps)]])
        np.testing.assert_array_equal(np.sort(np.concatenate([grid.rows for grid in grids])), np.arange(len(stamps)))
        assert all(grid.step > 0 and np.diff(grid.cells).min() >= 0 and grid.cells[-1] < 200_000 for grid in grids)


def test_lost_rows_are_counted_through_jitter():
    (grid,) = place(LOST + 0.12 * RNG.standard_normal(N), [wave(LOST) + 0.1 * HISS])
    np.testing.assert_array_equal(grid.cells, LOST - LOST[0])
    assert grid.offsets is None


def test_hum_goes_at_each_rate():
    t = np.r_[np.arange(2000) / 500, 4 + np.arange(1500) / 180]
    clean = np.sin(9 * t)
    x = pd.Series(clean + np.sin(2 * np.pi * 50 * t) + 0.05 * RNG.standard_normal(len(t)), pd.to_timedelta(t, "s"))
    result = sw.denoise(x, hum=True)
    assert snr(clean, result.signal) > 28
    assert any("500, 180 Hz" in note for note in result.notes)


def test_a_signal_with_no_noise_stays():
    for clean in (wave(TRUE["any times"]), TRUE["any times"] // 170 % 3):
        assert snr(clean, sw.denoise(series(clean, TRUE["any times"])).signal) > 60


def test_noise_alone_is_no_signal():
    result = sw.denoise(series(HISS, LOST))
    assert not result.ok
    np.testing.assert_array_equal(result.signal, HISS)


def test_a_spike_among_unsorted_rows_is_listed_at_its_true_time():
    stamps = RNG.permutation(LOST - LOST[0])
    x = wave(stamps / 4) + 0.05 * HISS
    x[700] += 8
    assert sw.denoise(series(x, stamps)).signal.iloc[700] == x[700]
    result = sw.denoise(series(x, stamps), spikes=True)
    assert [(event.text, event.onset) for event in result.events] == [("spike", pytest.approx(stamps[700] / 100))]
    assert abs(result.signal.iloc[700] - wave(stamps[700] / 4)) < 0.3


def test_the_jumps_that_lost_rows_leave_in_a_heartbeat_are_not_repaired_as_spikes():
    clean = sw.signals.ecg(10)[LOST.astype(int)]
    x = clean + 0.02 * HISS + 2 * (AT % 300 == 77)
    assert snr(clean, sw.denoise(series(x, LOST), spikes=True).signal) > 20


def test_an_empty_or_constant_column_costs_the_others_nothing():
    x = series(wave(TRUE["any times"]) + 0.1 * HISS, TRUE["any times"])
    table = pd.DataFrame({"a": x, "empty": np.nan, "constant": 2.5})
    result = sw.denoise(table)
    assert snr(wave(TRUE["any times"]), result.signal.a) > 30
    assert result.settings["channels"]["constant"]["noise"] == 0


def test_a_huge_gap_takes_no_memory():
    stamps = AT + 1e9 * (AT > 700)
    x = series(wave(AT) + 0.1 * HISS, stamps)
    sw.denoise(x)
    tracemalloc.start()
    result = sw.denoise(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e7
    assert snr(wave(AT), result.signal) > 28


def test_many_gaps_in_an_array_are_filled_with_the_same_care():
    x = np.full(int(LOST[-1]) + 1, np.nan, np.float32)
    x[LOST.astype(int)] = wave(LOST) + 0.1 * HISS
    cleaned = sw.denoise(x).signal
    assert cleaned.dtype == x.dtype
    np.testing.assert_array_equal(np.isnan(cleaned), np.isnan(x))
    assert snr(wave(LOST), cleaned[LOST.astype(int)]) > 30


def test_equal_stamps_place_no_row():
    for x in (series(wave(AT), 0 * AT), pd.DataFrame({"time": 5.0, "a": wave(AT)})):
        assert sw.denoise(x).fs is None
        assert sw.denoise(x, 100).fs == 100


@pytest.mark.parametrize("hum", [False, True])
def test_no_trial_is_smoothed_into_the_next(hum):
    mne = pytest.importorskip("mne")
    clean = 5 * RNG.standard_normal((10, 1, 1)) + np.exp(-(((np.arange(150) - 60) / 9) ** 2))
    x = clean + 0.1 * HISS.reshape(clean.shape)
    x[4, 0, 100] = -9999
    result = sw.denoise(mne.EpochsArray(x, mne.create_info(1, 250, "eeg"), verbose=False), hum=hum)
    error = result.signal.get_data() - clean
    assert error[..., [0, -1]].std() < 0.07
    assert [event.onset for event in result.events if event.text == "no reading"] == [700 / 250]


def test_a_peak_whose_flanks_were_lost_stays():
    peaks = np.array([100, 431, 707, 1052, 1311, 1670, 1902, 2240])
    stamps = np.union1d(np.setdiff1d(np.arange(2400.0), np.r_[peaks[3] + np.arange(-12, 13), 5:2400:9]), peaks[3])
    x = 5 * np.exp(-0.5 * ((stamps - peaks[:, None]) / 3) ** 2).sum(axis=0) + 0.05 * np.resize(HISS, len(stamps))
    result = sw.denoise(series(x, stamps))
    assert result.signal.iloc[stamps.searchsorted(peaks[3])] > 4.5
