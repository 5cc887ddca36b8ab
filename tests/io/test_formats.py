"""Each format against the library that its users read and write it with."""

from dataclasses import replace
from datetime import time

import numpy as np
import openpyxl
import pandas as pd
import pytest

import stillwave as sw
from stillwave.data.recording import Annotation

RNG = np.random.default_rng(0)
X, Y = RNG.uniform(-0.5, 0.5, (2, 1000))


def with_first(recording, samples):
    return recording.with_samples([samples, *(channel.samples for channel in recording.channels[1:])])


def test_parquet_keeps_its_index_and_other_columns(tmp_path):
    index = pd.date_range("2024-01-01", periods=1000, freq="10ms", tz="UTC")
    before = pd.DataFrame({"a": (100 * X).astype(int), "b": Y.astype("f4"), "tag": "x", "on": True}, index)
    before.to_parquet(tmp_path / "in.parquet")
    found = sw.read(tmp_path / "in.parquet")
    assert ([channel.fs for channel in found.channels], found.start) == ([100, 100], index[0])
    sw.write(tmp_path / "out.parquet", with_first(found, X))
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), before.assign(a=X), check_freq=False)


def test_a_workbook_keeps_its_other_sheets_and_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Operator", "=1+1"])
    sheet = book.create_sheet("data")
    for row in [
        ["Run 4"],
        [],
        [None, "when", "a (mV)"],
        *([None, time(10, i // 60, i % 60), x] for i, x in enumerate(X[:99])),
    ]:
        sheet.append(row)
    book.save(tmp_path / "in.xlsx")
    found = sw.read(tmp_path / "in.xlsx")
    assert [(channel.name, channel.unit, channel.fs) for channel in found.channels] == [("a", "mV", 1)]
    sw.write(tmp_path / "out.xlsx", found.with_samples([Y[:99]]))
    after = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert (after.active["B1"].value, after["data"]["A1"].value, after["data"]["B5"].value) == (
        "=1+1",
        "Run 4",
        time(10, 0, 1),
    )
    np.testing.assert_allclose([cell.value for cell in after["data"]["C"][3:]], Y[:99], rtol=1e-15)


def test_a_name_is_never_a_formula(tmp_path):
    recording = sw.Recording([sw.Channel("=1+1", X[:50], 10)], annotations=[Annotation(0, "@cmd")])
    sw.write(tmp_path / "out.xlsx", recording)
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["B1"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    sw.write(tmp_path / "out.csv", recording)
    table = pd.read_csv(tmp_path / "out.csv")
    assert (table.columns[1], table["annotation"][0]) == ("'=1+1", "'@cmd")


def test_chosen_channels_keep_the_other_columns_of_their_table(tmp_path):
    pd.DataFrame({"time (s)": np.arange(1000) / 4, "a": X, "tag": "x", "b": Y}).to_csv(tmp_path / "in.csv", index=False)
    sw.write(tmp_path / "out.csv", sw.read(tmp_path / "in.csv").select("B"))
    assert pd.read_csv(tmp_path / "out.csv").equals(pd.read_csv(tmp_path / "in.csv").drop(columns="a"))
    assert "'tag'" in sw.write(tmp_path / "out.wav", sw.read(tmp_path / "in.csv"))[0]


def test_an_input_is_never_overwritten(tmp_path):
    np.savetxt(tmp_path / "in.dat", X)
    (tmp_path / "link.csv").symlink_to(tmp_path / "in.dat")
    found = sw.read(tmp_path / "in.dat", fs=100)
    for name in ("in.dat", "link.csv", "in.hea"):
        with pytest.raises(sw.InputError, match="never overwritten"):
            sw.write(tmp_path / name, found.with_samples([Y]))
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "in.dat"), X)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.dat", "link.csv"]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("x.ogg", {}, "cannot write"),
        ("x.wav", {"fs": None}, "needs a sample rate"),
        ("x.flac", {"samples": np.r_[X, np.nan]}, "gaps"),
        ("x.csv", {"samples": X + 1j}, "complex"),
        ("x.edf", {"samples": np.r_[X, np.inf]}, "infinite"),
        ("my record.hea", {}, "no WFDB name"),
        ("x.xlsx", {"samples": np.zeros(2**20)}, "1,048,575 rows"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_and_nothing_is_left(name, change, cause, tmp_path):
    with pytest.raises(sw.InputError, match=cause):
        sw.write(tmp_path / name, sw.Recording([replace(sw.Channel("a", X, 100), **change)]))
    assert not list(tmp_path.iterdir())
