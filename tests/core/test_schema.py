"""One schema for a frame, its file and its stream, and the keywords that override it."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import stillwave as sw
from stillwave.data.containers import unpack

N = 1200
RNG = np.random.default_rng(0)
AT = np.arange(N)
HISS = RNG.standard_normal(N)
WAVE = np.sin(AT / 30)
NOISY = (WAVE + 0.1 * HISS).round(3)
TIME = np.sort(RNG.uniform(0, 60, N)).round(4)
ROOM, WHAT, SIDE = RNG.integers(0, 3, N), RNG.integers(0, 2, N), RNG.integers(0, 2, N)
HOURS = pd.date_range("2021-05-13", periods=N, freq="h")
ROUGH = np.exp(4 + 0.4 * lfilter([1], [1, -0.6], HISS)).round()
RAIN = np.where(RNG.random(N) < 0.4, RNG.exponential(6, N), 0).round(1)
COARSE = (512 + 3 * HISS).round()

# Each table, with its number of channels and its rate.
TABLES = {
    "a numbered label": ({"time": TIME, "room": ROOM + 11, "v": NOISY + 5 * ROOM}, 3, ...),
    "labels among codes and spikes": (
        {
            "time": TIME,
            "room": ROOM,
            "v": np.select([AT % 5 == 0, AT % 99 == 1], [-9999, 500 * HISS], NOISY + 5 * ROOM),
        },
        3,
        ...,
    ),
    "a code in five rows of six": ({"a": NOISY, "waves": np.where(AT % 6, 99, 1.2 + NOISY / 2).round(1)}, 2, None),
    "offsets near the noise": ({"time": TIME, "room": ROOM, "v": NOISY + 0.25 * ROOM}, 3, ...),
    "series that cross": ({"time": TIME, "probe": ROOM, "v": np.sin(TIME / 5 + 2 * ROOM) + 0.1 * HISS}, 3, ...),
    "three labels": (
        {"time": TIME, "a": ROOM, "b": np.array(["x", "y"])[WHAT], "c": SIDE == 1}
        | {"v": NOISY + RNG.normal(0, 9, (3, 2, 2))[ROOM, WHAT, SIDE]},
        12,
        ...,
    ),
    "a chain of thermometers": ({"when": HOURS[AT // 12], "depth": AT % 12 * 2.5, "T": NOISY - AT % 12}, 12, 1 / 3600),
    "trials": ({"who": AT // 600, "trial": AT // 200 % 3, "t_ms": AT % 200 * 4, "pupil": NOISY}, 6, 250),
    "runs to failure": ({"unit": AT // 200, "cycle": AT % 200 + 1, "s": AT % 200 / 50 + 0.1 * HISS}, 6, None),
    "a category of the value": (
        {"day": HOURS, "aqi": ROUGH, "is": np.array([*"abcd"])[np.digitize(ROUGH, [40, 60, 90])]},
        1,
        1 / 3600,
    ),
    "wet and dry": ({"day": HOURS, "rain": RAIN, "sky": np.where(RAIN > 0, "wet", "dry")}, 1, 1 / 3600),
    "a coarse reference": ({"ref": COARSE, "x": (COARSE + 20 * WAVE).round()}, 2, None),
    "a date in four columns": (
        {"year": HOURS.year, "month": HOURS.month, "day": HOURS.day, "hour": HOURS.hour, "v": NOISY},
        1,
        1 / 3600,
    ),
    "a day of the year": ({"Year": HOURS.year, "DOY": HOURS.day_of_year, "Hour": HOURS.hour, "v": NOISY}, 1, 1 / 3600),
    "a date and an hour": ({"on": HOURS.strftime("%Y-%m-%d"), "hr": HOURS.hour, "v": NOISY}, 1, 1 / 3600),
    "dots in the time": ({"D": HOURS.strftime("%d/%m/%Y"), "H": HOURS.strftime("%H.%M.%S"), "v": NOISY}, 1, 1 / 3600),
    "a track": ({"lat": 52 + np.cumsum(RNG.uniform(1, 2, N)) / 1e5, "v": NOISY, "timestamp": 1.7e9 + AT}, 2, 1),
    "a cast": ({"pressure (dbar)": np.cumsum(RNG.uniform(0.1, 0.4, N)), "v": NOISY}, 1, None),
    **{f"time as {name}": ({name: AT / 100, "v": NOISY}, 1, 100) for name in ("t", "sec", "Zeit", "x", "Time (s)")},
}


@pytest.mark.parametrize("case", TABLES)
def test_a_frame_is_read_as_its_file_is(case, tmp_path):
    columns, count, fs = TABLES[case]
    pd.DataFrame(columns).to_csv(tmp_path / "in.csv", index=False)
    frame, file = (unpack(x).chosen(None) for x in (pd.DataFrame(columns), sw.read(tmp_path / "in.csv")))
    assert len(frame.rows) == len(file.rows) == count
    assert frame.rates[0] == file.rates[0] == (frame.rates[0] if fs is ... else pytest.approx(fs))
    assert list(frame.schema.values()) == list(file.schema.values())


def test_the_keywords_override_what_is_inferred(tmp_path):
    table = pd.DataFrame({"ramp": AT + 0.1 * HISS, "wann": AT / 50, "room": ROOM, "v": NOISY + 5 * ROOM})
    table.to_csv(tmp_path / "in.csv", index=False)
    for opened in (lambda **said: unpack(table, **said), lambda **said: unpack(sw.read(tmp_path / "in.csv", **said))):
        assert opened(time="wann", by=[]).chosen(None).names == ["ramp", "v"]
        assert opened(time="wann", by=[]).rates[0] == 50
        assert opened(time="", by=[]).axis is None
        assert {"v 0", "v 1", "v 2"} < set(opened(time="wann", by="room").names)
        with pytest.raises(sw.InputError, match="'wann', 'room'"):
            opened(by="site")


def test_series_that_are_too_short_are_not_cleaned_as_one():
    table = pd.DataFrame({"chick": AT // 12, "time": AT % 12 * 2, "weight": 15 * (AT % 12) + 9 * HISS})
    with pytest.raises(sw.InputError, match=r"100 series.* by$"):
        unpack(table)


@pytest.mark.parametrize("said", [{"time": "t"}, {"by": "room"}, {"na_values": ["MM"]}])
def test_a_keyword_that_cannot_apply_is_refused(said):
    with pytest.raises(sw.InputError, match=next(iter(said))):
        unpack(NOISY, **said)


def test_named_codes_add_to_the_known_ones_and_none_turns_them_off():
    x = np.select([AT % 50 == 3, AT == 9], [0.25, -9999], NOISY + 2)
    assert np.isnan(unpack(x, na_values=0.25).chosen(None).rows[0]).sum() == N // 50 + 1
    assert not np.isnan(unpack(x, na_values=[]).chosen(None).rows[0]).any()


def test_named_codes_of_a_file_are_gaps_and_are_written_back(tmp_path):
    cells = np.select([AT % 50 == 3, AT % 50 == 4], ["7.00", "E01"], NOISY.astype(str))
    (tmp_path / "in.csv").write_text(text := "t,v\n" + "".join(f"{i},{cell}\n" for i, cell in enumerate(cells)))
    found = sw.read(tmp_path / "in.csv", na_values=[7, "E01"])
    np.testing.assert_array_equal(found["v"].samples, np.where(np.isin(AT % 50, [3, 4]), np.nan, NOISY))
    sw.write(tmp_path / "out.csv", found)
    assert (tmp_path / "out.csv").read_text() == text


@pytest.mark.parametrize("titles", ["#YY  MM DD hh mm WIND  WAVE\n#yr  mo dy hr mn m/s      m\n", ""])
def test_a_buoy_with_the_newest_row_first_and_a_word_for_most_waves(titles, tmp_path):
    stamps = pd.date_range("2021-05-01", periods=N, freq="10min")[::-1]
    rows = (
        f"{t:%Y %m %d %H %M} {NOISY[i]:6.3f} {WAVE[i].round(2) if i % 6 == 3 else 'MM'}\n" for i, t in enumerate(stamps)
    )
    (tmp_path / "in.txt").write_text(titles + "".join(rows))
    found = sw.read(tmp_path / "in.txt")
    np.testing.assert_array_equal(
        [c.samples for c in found.channels], [NOISY, np.where(AT % 6 == 3, WAVE.round(2), np.nan)]
    )
    assert (found[0].fs, found.start, found.axis.start) == (pytest.approx(1 / 600), stamps[0], stamps[0])


@pytest.mark.parametrize("damaged", [0.27, 327.0])
def test_one_damaged_stamp_costs_nothing(damaged, tmp_path):
    np.savetxt(tmp_path / "in.txt", np.c_[np.where(AT == 327, damaged, AT / 100), NOISY])
    found = sw.read(tmp_path / "in.txt")
    np.testing.assert_array_equal([c.samples for c in found.channels], [NOISY])
    np.testing.assert_allclose(found.axis.values, AT / 100)


def test_a_capture_starts_where_its_header_says(tmp_path):
    head = "X,CH1,Start,Increment,\nSequence,Volt,-3e-07,5e-10\n"
    (tmp_path / "in.csv").write_text(head + "".join(f"{i},{v},\n" for i, v in enumerate(NOISY)))
    np.testing.assert_allclose(sw.read(tmp_path / "in.csv").axis.values, -3e-7 + 5e-10 * AT, atol=1e-18)


def test_a_short_labview_file_with_a_time_for_each_channel(tmp_path):
    rows = "".join(f"{i / 100}\t{NOISY[i]}\t{i / 100}\t{WAVE[i]}\n" for i in range(3))
    (tmp_path / "in.lvm").write_text(
        "Channels\t2\t\t\t\n***End_of_Header***\t\t\t\t\nX_Value\ta\tX_Value\tb\tComment\n" + rows
    )
    assert [(c.name, c.fs) for c in sw.read(tmp_path / "in.lvm").channels] == [("a", 100), ("b", 100)]


DAYS = [datetime.date(2020, 1, 1) + datetime.timedelta(i) for i in range(N)]
COLUMNS = {
    "text with gaps": pd.array(["start"] + [None] * (N - 1), "string"),
    "Arrow's text": pd.array(["start"] + [None] * (N - 1), "string[pyarrow]"),
    "truths with gaps": pd.array([True, None] * (N // 2), "boolean"),
    "categories": pd.Categorical([None, "a"]).repeat(N // 2),
    "lists": pd.Series([[1, 2]] * N),
    "long whole numbers": pd.Series([2**100 + i**2 for i in range(N)]),
    "nothing": pd.array([None] * N, "null[pyarrow]"),
    "sparse flags": pd.arrays.SparseArray(AT % 100 == 0),
}
STAMPS = {
    "dates": pd.Series(DAYS),
    "Arrow's dates": pd.array(DAYS, "date32[pyarrow]"),
    "Arrow's stamps": pd.array(pd.to_datetime(DAYS, utc=True), "timestamp[us, UTC][pyarrow]"),
    "text": pd.Series(map(str, DAYS)),
    "with a hole": pd.to_datetime([*DAYS[:9], None, *DAYS[10:]]),
}
SIGNALS = {
    "Float32": (pd.array(NOISY, "Float32"), "Float32"),
    "Int16": (pd.array([None, *(1000 * NOISY[1:]).round()], "Int16"), "Float64"),
    "Arrow": (pd.array(NOISY, "double[pyarrow]"), "double[pyarrow]"),
    "sparse": (pd.arrays.SparseArray(NOISY), float),
    "long doubles": (NOISY.astype(np.longdouble), float),
    "decimals": (pd.Series([decimal.Decimal(str(value)) for value in NOISY]), float),
}


@pytest.mark.parametrize("case", [*COLUMNS, *STAMPS])
def test_a_column_of_any_type_comes_through(case):
    table = pd.DataFrame({"other": {**COLUMNS, **STAMPS}[case], "v": NOISY})
    signals = unpack(table).chosen(None)
    assert (signals.names, signals.rates) == (["v"], [pytest.approx(1 / 86400) if case in STAMPS else None])
    pd.testing.assert_frame_equal(signals.pack([WAVE]), table.assign(v=WAVE))


@pytest.mark.parametrize("case", SIGNALS)
def test_numbers_of_any_type_are_a_signal_and_stay_nullable(case):
    column, dtype = SIGNALS[case]
    signals = unpack(pd.DataFrame({"v": column})).chosen(None)
    back = signals.pack([2 * signals.rows[0]])["v"]
    assert (back.dtype, back.isna().sum()) == (dtype, pd.isna(column).sum())
    np.testing.assert_allclose(back[1:].astype(float), 2 * np.array(column[1:], float))


def test_polars_whole_numbers_of_128_bits():
    pl = pytest.importorskip("polars")
    counts = pl.Series((1000 * NOISY).astype(int)).cast(pl.Int128)
    table = pl.DataFrame({"on": DAYS, "v": counts, "key": pl.Series([2**100 + i for i in range(N)], dtype=pl.Int128)})
    signals = unpack(table).chosen(None)
    assert (signals.names, signals.rates) == (["v"], [pytest.approx(1 / 86400)])
    assert signals.pack([WAVE]).drop("v").equals(table.drop("v"))


def test_the_dates_of_another_calendar_give_the_rate():
    class Date(datetime.timedelta):
        """Stands in for cftime's, which have a calendar and differ by a timedelta."""

        calendar = "360_day"

    xr = pytest.importorskip("xarray")
    stamps = np.fromiter((Date(hours=6 * i) for i in range(N)), object)
    given = xr.DataArray(NOISY, {"time": ("time", pd.Index(stamps, object))})
    assert unpack(given).rates == [pytest.approx(1 / 21600)]


@pytest.mark.parametrize("listed", [False, True])
def test_masks_come_back(listed):
    x = np.ma.masked_array(NOISY, AT // 20 == 10)
    signals = unpack([x, WAVE] if listed else x)
    np.testing.assert_array_equal(np.isnan(signals.rows[0]), x.mask)
    np.testing.assert_array_equal(np.ma.atleast_2d(signals.pack(signals.rows)).mask[0], x.mask)


@pytest.mark.parametrize("far", [5, -5, 32767])
@pytest.mark.parametrize("heard", [True, False])
def test_a_rail_of_a_reference_is_a_reading_only_if_it_is_heard(far, heard):
    true, burst = 0.3 + 0.05 * NOISY, np.isin(AT // 30, [3, 11, 12, 30])
    reference = np.where(burst, far, true)
    found = unpack(reference).readings("", heard_in=[WAVE + 2 * (reference if heard else true)])
    np.testing.assert_array_equal(np.isnan(found.rows[0]), burst & (not heard))
