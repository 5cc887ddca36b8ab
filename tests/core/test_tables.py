"""Which columns are signals, and which series a long table stacks."""

import numpy as np
import pandas as pd
import pytest

import stillwave as sw
from stillwave.data.containers import unpack
from stillwave.data.schema.flags import if_no_signal

N = 1200
RNG = np.random.default_rng(0)
AT = np.arange(N)
HISS = RNG.standard_normal(N)
WAVE = np.sin(AT / 30)
NOISY = WAVE + 0.1 * HISS

OTHERS = {
    "a valve": RNG.integers(0, 2, N // 50).repeat(50),
    "a logic level": 3.3 * (AT // 7 % 2),
    "grades": RNG.choice([1] * 9 + [2, 3], N),
    "categories": RNG.integers(1, 6, N),
    "bit masks": RNG.choice([0, 0, 0, 4, 128], N),
    "stages": RNG.integers(0, 12, N // 40).repeat(40),
    "triggers": (AT % 100 == 9) * RNG.integers(1, 5, N),
    "steps walked": np.cumsum(RNG.random(N) < 0.2),
    "a tally that restarts": np.cumsum(RNG.random((3, N // 3)) < 0.3, axis=1).ravel(),
    "a wrapping counter": (AT + np.cumsum(RNG.random(N) < 0.02)) % 256,
    "a countdown": N - AT,
    "milliseconds": 100 * AT + RNG.integers(0, 3, N),
    "tenths of a second": 0.1 * AT,
    "long keys": 2**62 + RNG.integers(0, 1000, N),
    "random keys": RNG.integers(10**8, 10**9, N),
    "one key": np.full(N, 17),
}
SIGNALS = {
    "a coarse converter": np.round(2 * WAVE + 0.4 * HISS).astype(int),
    "a coarser one": np.round(1.5 + 0.7 * WAVE + 0.3 * HISS).astype(int),
    "two steps of one": np.round(511.5 + 0.2 * WAVE + 0.1 * HISS),
    "one at rest": np.round(4 + 1.2 * HISS),
    "one with no noise": np.round(6 * np.sin(AT / 100)),
    "a thermometer": np.round(16 * (20 + 0.1 * NOISY)) / 16,
    "sparse counts": RNG.poisson(0.05 + 2 * np.sin(AT / 60) ** 20),
    "steady counts": RNG.poisson(0.7, N),
    "a ramp": AT / 100 + 0.1 * HISS,
    "a ramp in counts": np.round(AT + 3 * HISS),
    "a ramp that never falls": AT + 0.1 * HISS,
    "a sawtooth": np.round(AT % 100 + 2 * HISS),
    "wide noise": np.round(8e6 + 1e5 * HISS),
    "a density": 1e20 * (3 + NOISY),
    "noisy logic": AT // 50 % 2 + 0.05 * HISS,
}


@pytest.mark.parametrize("case", OTHERS)
def test_what_measures_nothing_is_told_by_its_shape(case):
    assert if_no_signal(OTHERS[case])


@pytest.mark.parametrize("case", SIGNALS)
def test_signals_are_not_passed_over(case):
    assert if_no_signal(SIGNALS[case]) is None


@pytest.mark.parametrize("name", ["river stage", "estimated_speed", "air_quality", "Marker", "sample_time", "depth"])
def test_a_word_in_a_name_decides_nothing(name):
    table = pd.DataFrame({name: np.round(50 + 8 * WAVE + 2 * HISS), "b": NOISY})
    assert unpack(table).chosen(None).names == [name, "b"]


def test_the_rows_of_an_array_are_all_signals():
    assert len(unpack([NOISY, OTHERS["a valve"]]).chosen(None).rows) == 2


def test_other_columns_keep_their_type_and_digits():
    table = pd.DataFrame({"adc": np.round(500 * NOISY).astype(int), **OTHERS, "n": pd.array(2**60 + AT % 7, "Int64")})
    table.loc[5, "n"] = None
    result = sw.denoise(table)
    pd.testing.assert_frame_equal(result.signal.drop(columns="adc"), table.drop(columns="adc"), check_exact=True)
    assert sw.metrics.snr(500 * WAVE, result.signal["adc"]) > 25


def names_of_series(axis, value, **labels):
    table = pd.DataFrame({**({} if axis is None else {"time": axis}), **labels, "value": value})
    return list(unpack(table).layout.series)


TURN = AT % 3
LETTERS, STACKED = np.array(list("ABC"))[TURN], NOISY + 10 * TURN
SWEEP = 1800.0 - AT % 200
SLOW = (AT % 60 == 9).astype(int)


@pytest.mark.parametrize(
    ("axis", "value", "labels", "count"),
    [
        (AT // 3, STACKED, {"who": LETTERS}, 3),
        (AT // 3, NOISY, {"who": LETTERS}, 3),
        (AT // 3, STACKED, {"n": TURN}, 3),
        (AT // 30, STACKED, {"who": LETTERS}, 3),
        (AT, STACKED, {"who": LETTERS}, 3),
        (None, STACKED, {"who": LETTERS}, 3),
        (AT, NOISY + 10 * SLOW, {"who": LETTERS[SLOW]}, 2),
        (AT, NOISY + 10 * (AT // 10 % 2), {"sensor": AT // 10 % 2}, 2),
        (AT % 400, NOISY, {"who": LETTERS[AT // 400]}, 3),
        (AT // 6, NOISY + AT % 6, {"site": AT // 3 % 2, "who": LETTERS}, 6),
        (SWEEP, HISS, {"x": AT // 400, "y": AT // 200 % 2}, 6),
        (SWEEP, HISS, {}, 6),
        (AT, HISS[::-1], {"sensor": np.round(512 + 4 * HISS)}, 0),
        (AT // 2, HISS, {"Channel 1": np.round(512 + 9 * HISS)}, 0),
        (AT // 12, NOISY, {"place": AT % 12}, 0),
        (AT // 12, HISS, {"ms": AT % 12 * 83}, 0),
        (AT % 50, NOISY, {}, 24),
        (AT, NOISY, {"frame_id": AT % 8, "packet": AT // 20}, 0),
        (AT, NOISY, {"quality": RNG.choice(["good", "fair"], N)}, 0),
        (AT, NOISY + 9 * (AT // 25 % 2), {"pump": np.array(["off", "on"])[AT // 25 % 2]}, 2),
        (AT // 5, NOISY, {"doing": LETTERS[AT // 100 % 3]}, 0),
    ],
)
def test_series_are_found_only_where_they_are_stacked(axis, value, labels, count):
    assert len(names_of_series(axis, value, **labels)) == count


@pytest.mark.parametrize("value", [STACKED, np.sin(AT / 90 + 2 * TURN) + 0.1 * HISS], ids=["apart", "crossing"])
@pytest.mark.parametrize("lost", [0, 0.05])
def test_series_that_take_turns_with_no_label_are_refused(value, lost):
    table = pd.DataFrame({"time": AT // 3 / 50, "value": value})[RNG.random(N) >= lost]
    with pytest.raises(sw.InputError, match=r"take turns.*by=''"):
        unpack(table)
    assert unpack(table, by="").chosen(None).names == ["value"]


@pytest.mark.parametrize(("packet", "period"), [(2, 50), (3, 50), (10, 9.5), (10, 5.3), (12, 256 / 60), (50, 5)])
def test_a_tone_that_is_stamped_by_the_packet_is_one_series(packet, period):
    assert names_of_series(AT // packet / 50, NOISY + 5 * np.sin(2 * np.pi * AT / period)) == []


@pytest.mark.parametrize("layout", ["columns", "index", "shuffled"])
def test_a_long_table_is_cleaned_sensor_by_sensor(layout):
    truth = WAVE + 100 * TURN
    table = pd.DataFrame({"time_s": AT // 3 / 50, "sensor": LETTERS, "value": truth + 0.1 * HISS, "truth": 0})
    table = table.set_index(["time_s", "sensor"]) if layout == "index" else table
    order = RNG.permutation(N) if layout == "shuffled" else AT
    result = sw.denoise(table.iloc[order])
    assert (sorted(result.settings["channels"]), result.fs) == (list("ABC"), 50)
    pd.testing.assert_frame_equal(result.signal.drop(columns="value"), table.iloc[order].drop(columns="value"))
    assert np.std(result.signal["value"] - truth[order]) < 0.05


def test_channels_names_a_series_or_a_column_of_a_long_table():
    signals = unpack(pd.DataFrame({"time_s": AT // 3, "sensor": LETTERS, "value": STACKED}))
    assert signals.chosen("B").names == ["B"]
    assert signals.chosen("value").names == list("ABC")
