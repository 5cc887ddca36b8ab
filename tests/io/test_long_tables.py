"""Tables that stack several series in one column, and tables that only look as if they did."""

import numpy as np
import pandas as pd
import pytest

import stillwave as sw

N = 200
RNG = np.random.default_rng(0)
TIME = np.arange(N) / 100
SERIES = (np.sin(np.arange(N) / 9) + 0.1 * RNG.normal(size=(3, N)) + [[20], [50], [1000]]).round(3)
WAVES = 1800 - 1.6 * np.arange(N)


def long(names="ABC", stamps=TIME, title="time_s", stagger=0):
    blocks = [{title: stamps + stagger * i, "sensor": name, "value": SERIES[i]} for i, name in enumerate(names)]
    return pd.concat(map(pd.DataFrame, blocks), ignore_index=True)


def interleaved(table):
    return table.iloc[np.arange(len(table)).reshape(3, -1).T.ravel()]


TABLES = {
    "interleaved": (interleaved(long()), "ABC", 100),
    "one after another": (long(), "ABC", 100),
    "numbered sensors": (interleaved(long([7, 8, 9])), "789", 100),
    "stamps of their own": (interleaved(long(stagger=0.003)), "ABC", 100),
    "dates": (
        interleaved(long(stamps=pd.date_range("2024-03-25", periods=N, freq="s"), stagger=pd.Timedelta(0))),
        "ABC",
        1,
    ),
    "no time": (interleaved(long()).drop(columns="time_s"), "ABC", None),
    "with units": (interleaved(long()).assign(unit=["K", "%", "hPa"] * N), "ABC", 100),
    "a map of spectra": (
        long([0.5, 1.5, 2.5], WAVES, "Wave")[["sensor", "Wave", "value"]],
        ["0.5", "1.5", "2.5"],
        None,
    ),
    "spectra in time": (
        long([0, 5, 10], WAVES, "wavelength").rename(columns={"sensor": "time"}),
        ["0", "5", "10"],
        None,
    ),
    "spectra with no label": (long(stamps=WAVES, title="Raman shift").drop(columns="sensor"), "012", None),
}


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("shape", TABLES)
def test_each_series_is_a_channel_and_goes_back_into_its_rows(shape, suffix, tmp_path):
    table, names, fs = TABLES[shape]
    table.to_csv(tmp_path / "in.csv", index=False)
    found = sw.read(tmp_path / "in.csv")
    assert [(c.name, c.fs) for c in found.channels] == [(name, pytest.approx(fs)) for name in names]
    assert [c.unit for c in found.channels] == (list(table.unit[:3]) if "unit" in table else [""] * 3)
    np.testing.assert_array_equal([c.samples for c in found.channels], SERIES)

    sw.write(tmp_path / f"out{suffix}", found.with_samples(SERIES + 0.25))
    before = pd.read_csv(tmp_path / "in.csv")
    after = (pd.read_csv if suffix == ".csv" else pd.read_parquet)(tmp_path / f"out{suffix}")
    pd.testing.assert_frame_equal(after, before.assign(value=before.value + 0.25), check_dtype=False)


def test_series_with_lost_rows_still_line_up(tmp_path):
    kept = RNG.random((3, N)) > 0.1
    kept[:, 0] = [True, False, True]
    table = long()[kept.ravel()].sort_values("time_s", kind="stable")
    table.to_csv(tmp_path / "in.csv", index=False)
    found = sw.read(tmp_path / "in.csv")
    np.testing.assert_array_equal([found[name].samples for name in "ABC"], np.where(kept, SERIES, np.nan))
    np.testing.assert_allclose(found.axis.values, TIME)


def test_a_map_with_no_titles(tmp_path):
    rows = [
        (x, y, wave, value + x + y)
        for x in (0, 2)
        for y in (1, 3)
        for wave, value in zip(WAVES, SERIES[0], strict=True)
    ]
    np.savetxt(tmp_path / "in.txt", rows)
    found = sw.read(tmp_path / "in.txt")
    np.testing.assert_allclose([c.samples for c in found.channels], SERIES[0] + [[1], [3], [3], [5]])
    np.testing.assert_array_equal(found.axis.values, WAVES)


def test_columns_that_are_filled_in_rows_of_their_own_have_their_own_rates(tmp_path):
    fast = pd.DataFrame({"time_s": TIME, "fast": SERIES[0]})
    slow = pd.DataFrame({"time_s": TIME[::4] + 0.002, "slow": SERIES[1, ::4]})
    pd.concat([fast, slow]).sort_values("time_s").to_csv(tmp_path / "in.csv", index=False)
    found = sw.read(tmp_path / "in.csv")
    assert [(c.fs, c.samples.tolist()) for c in found.channels] == [(100, list(fast.fast)), (25, list(slow.slow))]


@pytest.mark.parametrize(
    "columns",
    [
        {"time_s": TIME, "activity": np.repeat(["sit", "walk", "sit", "run"], N // 4)},
        {"time_s": TIME, "quality": RNG.choice(["good", "fair"], N)},
        {"time_s": np.arange(N) // 10 / 10, "sample": np.arange(N) % 10},
        {"packet": np.arange(N) // 20, "sample": np.arange(N) % 20},
    ],
    ids=["states", "flags", "stamps by the packet", "counters"],
)
def test_one_series_is_not_split(columns, tmp_path):
    pd.DataFrame({**columns, "value": SERIES[0]}).to_csv(tmp_path / "in.csv", index=False)
    np.testing.assert_array_equal(sw.read(tmp_path / "in.csv")["value"].samples, SERIES[0])


@pytest.mark.parametrize("titles", [("Channel 1", "Channel 2"), ("sensor_a", "sensor_b"), ("sensor", "reference")])
@pytest.mark.parametrize("timed", [True, False])
def test_a_coarse_channel_is_no_label(titles, timed, tmp_path):
    table = pd.DataFrame(RNG.normal(512, 4, (2000, 2)).round(), np.arange(2000) / 100, titles)
    table.to_csv(tmp_path / "in.csv", index=timed)
    assert [channel.name for channel in sw.read(tmp_path / "in.csv").channels] == list(titles)
