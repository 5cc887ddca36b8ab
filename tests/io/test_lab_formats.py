"""HDF5, NetCDF, TDMS, XDF, JCAMP-DX, M4A and archives, each made by another library or from its specification."""

import gzip
import json
import struct
import sys
import zipfile
from datetime import UTC, datetime

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stillwave as sw
from stillwave.cli import main
from stillwave.io import packed

X, Y = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 1000))


def outline(recording):
    return [(c.name, c.unit, c.fs and round(c.fs, 9), len(c.samples)) for c in recording.channels]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("section", [999, 2**23])
def test_hdf5_changes_only_the_samples_of_its_streams(section, monkeypatch):
    monkeypatch.setattr("stillwave.io.hdf5._SECTION", section)
    counts = (100 * np.c_[X, Y]).astype("i2")
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("eeg/data", data=counts, compression="gzip").attrs.update(unit="V", conversion=1e-6)
        file["eeg/labels"], file["eeg/sampling rate"] = [b"Fz", b"Cz"], 500
        file["belt/table"] = np.rec.fromarrays([np.arange(200) / 100, X[:200].astype("f")], names="time,force")
        file["calibration"], file["elsewhere"] = Y[:100], h5py.ExternalLink("other.h5", "/")
        file.attrs["operator"] = "night shift"
    found = sw.read("in.h5")
    assert outline(found) == [("Fz", "V", 500, 1000), ("Cz", "V", 500, 1000), ("force", "", 100, 200)]
    assert "'calibration'" in " ".join(found.notes)
    sw.write("out.h5", found.with_samples([1e-4 * Y, found["Cz"].samples, Y[:200]]))
    with h5py.File("out.h5") as file:
        data = file["eeg/data"]
        np.testing.assert_allclose(data[:] * data.attrs["conversion"], np.c_[1e-4 * Y, 1e-6 * counts[:, 1]], rtol=1e-6)
        np.testing.assert_array_equal(file["belt/table"]["force"], Y[:200].astype("f"))
        np.testing.assert_array_equal(file["calibration"], Y[:100])
        assert (data.compression, file.attrs["operator"], "elsewhere" in list(file)) == ("gzip", "night shift", True)


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf"])
def test_netcdf_is_cleaned_along_time_and_keeps_its_coordinates_and_fills(engine, monkeypatch):
    xr = pytest.importorskip("xarray")
    speed = np.where(np.arange(1000) == 7, np.nan, X).reshape(20, 50)
    given = xr.Dataset(
        {"u": (("time", "depth"), speed, {"units": "m/s"}), "bed": ("depth", Y[:50]), "mast": 12.5},
        {"time": pd.date_range("2024", periods=20, freq="10s"), "depth": np.arange(50.0), "lat": ("time", Y[:20])},
    )
    packing = {"u": {"dtype": "i2", "scale_factor": 0.01, "add_offset": 3, "_FillValue": -999}}
    with monkeypatch.context() as patch:  # SciPy sorts by shape, and would write "mast" in among the records
        patch.setattr(
            "scipy.io._netcdf.sorted",
            lambda names, **_: sorted(names, key=lambda name: "time" in given[name].dims),
            raising=False,
        )
        given.to_netcdf("in.nc", engine=engine, encoding=packing, unlimited_dims=["time"])
    found = sw.read("in.nc")
    assert (outline(found)[0], len(found.channels), found.start) == (("u.0", "m/s", 0.1, 20), 50, datetime(2024, 1, 1))
    np.testing.assert_allclose([each.samples for each in found.channels], speed.T, atol=0.005)
    sw.write("out.nc", found.with_samples(speed.T / 3))
    after = xr.load_dataset("out.nc", engine=engine)
    xr.testing.assert_identical(after.drop_vars("u"), given.drop_vars("u"))
    xr.testing.assert_allclose(after.u, given.u / 3, atol=1e-6)
    assert (after.u.units, after.u.encoding["_FillValue"], after.encoding["unlimited_dims"]) == ("m/s", -999, {"time"})


def test_the_unit_of_a_single_number_is_not_lent_to_the_channels():
    with h5py.File("in.h5", "w") as file:
        file["x"], file["fs"] = X, 100
        file["fs"].attrs["units"] = "Hz"
    assert outline(sw.read("in.h5")) == [("x", "", 100, 1000)]


def test_a_source_that_has_changed_is_not_copied():
    with h5py.File("in.h5", "w") as file:
        file["x"], file["gain"] = X, 2
    found = sw.read("in.h5")
    with h5py.File("in.h5", "w") as file:
        file["y"] = Y
    sw.write("out.h5", found)
    np.testing.assert_array_equal(sw.read("out.h5")["x"].samples, X)


def test_tdms_gives_each_group_its_own_rate():
    nptdms = pytest.importorskip("nptdms")
    wave = {"wf_increment": 0.01, "unit_string": "mV", "wf_start_time": datetime(2024, 5, 6, 7)}
    stamps = np.datetime64("2024-05-06T07") + np.arange(40) * np.timedelta64(500, "ms")
    channels = [("fast", "U", X, wave), ("slow", "Time", stamps), ("slow", "U", Y[:40]), ("slow", "by", ["me"])]
    with nptdms.TdmsWriter("in.tdms") as writer:
        writer.write_segment([nptdms.ChannelObject(*each) for each in channels])
    assert main(["denoise", "in.tdms", "--strength", "0"]) == 0
    found = sw.read("in.tdms")
    assert (found.start, "'by'" in found.notes[-1]) == (datetime(2024, 5, 6, 7, tzinfo=UTC), True)
    for each in (found, sw.read("in_clean.csv")):
        assert outline(each) == [("fast/U", "mV", 100, 1000), ("slow/U", "", 2, 40)]


def test_xdf_streams_and_markers_share_a_start(folder):
    pytest.importorskip("pyxdf")

    def chunk(tag, body):
        return b"\4" + struct.pack("<IH", len(body) + 2, tag) + body

    def stream(number, name, rate, form, stamps, values):
        about = {"name": name, "channel_count": 1, "nominal_srate": rate, "channel_format": form}
        head = f"<info>{''.join(f'<{key}>{value}</{key}>' for key, value in about.items())}</info>".encode()
        cells = [bytes([1, len(v)]) + v if form == "string" else struct.pack("<d", v) for v in values]
        body = b"".join(struct.pack("<Bd", 8, stamp) + cell for stamp, cell in zip(stamps, cells, strict=True))
        return chunk(2, struct.pack("<I", number) + head) + chunk(3, struct.pack("<IBI", number, 4, len(cells)) + body)

    broken = 50 + np.r_[:600, 1400:1800] / 100
    (folder / "in.xdf").write_bytes(
        b"XDF:"
        + stream(1, "eeg", 100, "double64", broken, X)
        + stream(2, "belt", 10, "double64", 52 + np.arange(100) / 10, Y[:100])
        + stream(3, "pulse", 0, "double64", 51 + np.arange(4) ** 2, Y[:4])
        + stream(4, "cues", 0, "string", [53.5], [b"go"])
        + stream(5, "idle", 10, "double64", [], [])
    )
    sw.write("out.npz", sw.read("in.xdf"))
    for found in map(sw.read, ["in.xdf", "out.npz"]):
        assert outline(found) == [("eeg", "", 100, 1800), ("belt", "", 10, 120), ("pulse", "", None, 4)]
        np.testing.assert_array_equal(found["eeg"].samples, np.r_[X[:600], [np.nan] * 800, X[600:]])
        np.testing.assert_array_equal(found["belt"].samples[20:], Y[:100])
        np.testing.assert_allclose(found["pulse"].details["axis"].values, [1, 2, 5, 10])
        assert [(round(each.onset, 6), each.text) for each in found.annotations] == [(3.5, "go")]


SPECTRUM = [10, 10, 11, 12, 13, -25, *[-25] * 12, 50, 39]
FORMS = {
    "plain": "1 10 1.0E+01 11,12 13 -25 $$ a comment\n7" + " -25" * 12 + " 50 39",
    "packed": "1+10+10+11+12+13" + "-25" * 13 + "+50+39",
    "squeezed": "1A0TA1A2A3b5S3\n19E0C9",
    "differences": "1 A0%JU\n5A3l8%S2\n18b5P5j1\n20C9",
    "mixed": "1A0%JUb5S3E0j1",
}


def block(lines, title="salt", last=20):
    about = f"##TITLE={title}\n##JCAMP-DX=4.24\n##X UNITS=1/CM\n##YUNITS=A\n##FIRSTX=1\n##LASTX={last}\n##YFACTOR=0.5\n"
    return f"{about}##NPOINTS=20\n##XYDATA=(X++(Y..Y))\n{lines}\n##END=\n"


@pytest.mark.parametrize("form", FORMS)
def test_jcamp_is_expanded_in_every_form(form, folder):
    (folder / "in.txt").write_text(block(FORMS[form]))
    found = sw.read("in.txt")
    assert (found["salt"].samples.tolist(), found.axis.unit) == ([y / 2 for y in SPECTRUM], "1/CM")
    np.testing.assert_array_equal(found.axis.values, np.arange(1, 21))


@pytest.mark.parametrize("lines", ["1A0%JU", "1 A0%JU\n5A9l8%S2\n18b5P5j1", "1A0s999999999999"])
def test_damaged_jcamp_is_refused(lines, folder):
    (folder / "in.jdx").write_text(block(lines))
    with pytest.raises(sw.InputError, match="it again"):
        sw.read("in.jdx")


def test_jcamp_blocks_and_pages_are_channels(folder):
    blocks = block(FORMS["mixed"]) + block(FORMS["plain"], "sugar", 39)
    (folder / "blocks.jdx").write_text(f"##TITLE=both\n##DATA TYPE=LINK\n{blocks}##END=\n")
    sw.write("blocks.csv", sw.read("blocks.jdx"))
    assert np.loadtxt("blocks.csv", delimiter=",", skiprows=1)[-1].tolist() == [20, 19.5, 39, 19.5]
    (folder / "fid.dx").write_text(
        "##TITLE=fid\n##NTUPLES=NMR FID\n##VAR_NAME=TIME,FID/REAL,FID/IMAG\n##SYMBOL=X,R,I\n##VAR_DIM=3,3,3\n"
        "##UNITS=SECONDS,V,V\n##FIRST=0,2,12\n##LAST=0.002,6,18\n##FACTOR=0.001,2,3\n"
        "##PAGE=N=1\n##DATA TABLE=(X++(R..R)), XYDATA\n0ABC\n##PAGE=N=2\n##DATA TABLE=(X++(I..I)), XYDATA\n0DJT\n##END="
    )
    found = sw.read("fid.dx")
    assert outline(found) == [("FID/REAL", "V", 1000, 3), ("FID/IMAG", "V", 1000, 3)]
    assert [channel.samples.tolist() for channel in found.channels] == [[2, 4, 6], [12, 15, 18]]


def test_m4a_is_read_in_step_with_what_was_encoded(monkeypatch):
    av = pytest.importorskip("av")
    tones = 0.3 * np.sin(np.outer([0.1, 0.23], np.arange(20_000))).astype("f")
    with av.open("in.m4a", "w") as file:
        stream, frame = file.add_stream("aac", 16_000), av.AudioFrame.from_ndarray(tones, "fltp", "stereo")
        frame.sample_rate, frame.pts = 16_000, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    found = sw.read("in.m4a")
    assert outline(found) == [(name, "", 16_000, 20_000) for name in ("ch0", "ch1")]
    assert min(map(sw.metrics.snr, tones, (channel.samples for channel in found.channels))) > 15
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(sw.InputError, match=r"pip install '\.\[formats\]'"):
        sw.read("in.m4a")


def test_a_bids_table_takes_its_titles_from_its_sidecars_and_is_written_with_one(folder):
    (folder / "sub-1").mkdir()
    (folder / "dataset_description.json").write_text("{}")
    (folder / "task-rest_physio.json").write_text('{"SamplingFrequency": 50, "Columns": ["cardiac", "breath"]}')
    (folder / "task-walk_physio.json").write_text('{"SamplingFrequency": 7}')
    (folder / "sub-1/sub-1_task-rest_physio.json").write_text('{"StartTime": -2, "cardiac": {"Units": "mV"}}')
    np.savetxt("sub-1/sub-1_task-rest_physio.tsv.gz", np.c_[X, Y], "%.4f", "\t")
    assert main(["denoise", "sub-1/sub-1_task-rest_physio.tsv.gz", "--strength", "0", "-o", "out"]) == 0
    written = folder / "out/sub-1_task-rest_physio_clean.tsv.gz"
    assert outline(sw.read(written)) == [("cardiac", "mV", 50, 1000), ("breath", "", 50, 1000)]
    np.testing.assert_array_equal(np.loadtxt(written), np.c_[X, Y].round(4))
    assert json.loads((folder / "out/sub-1_task-rest_physio_clean.json").read_text())["StartTime"] == -2


def test_a_zip_holds_one_recording_of_however_many_files(folder):
    sw.write("r.hea", sw.Recording([sw.Channel("II", X, 360, "mV")]))
    with zipfile.ZipFile("in.zip", "w") as file:
        for name in ("r.hea", "r.dat"):
            file.write(name, f"day 1/{name}")
        file.writestr("README.txt", "A record.")
    assert main(["denoise", "in.zip", "--strength", "0"]) == 0
    np.testing.assert_allclose(sw.read("in_clean.hea")["II"].samples, X, atol=1e-8)
    with zipfile.ZipFile("in.zip", "a") as file:
        file.writestr("more.csv", "1,2")
    with pytest.raises(sw.InputError, match="2 recordings"):
        sw.read("in.zip")


def test_an_archive_that_unpacks_past_the_limit_is_refused(folder, monkeypatch):
    monkeypatch.setattr(packed, "_MOST_BYTES", 999)
    (folder / "in.csv.gz").write_bytes(gzip.compress(b"1\n" * 500))
    with zipfile.ZipFile("in.zip", "w") as file:
        file.writestr("in.csv", b"1\n" * 500)
    for name in ("in.csv.gz", "in.zip"):
        with pytest.raises(sw.InputError, match="unpacks to more"):
            sw.read(name)


def test_parquet_keeps_int96_dates_however_far_or_fine():
    dates = {"far": pa.array([datetime(9999, 12, 31)] * 1000), "fine": pa.array([10**18 + 1] * 1000, "timestamp[ns]")}
    pq.write_table(pa.table(dates | {"x": X}), "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    sw.write("out.parquet", sw.read("in.parquet").with_samples([Y]))
    assert pq.read_table("out.parquet").equals(pa.table(dates | {"x": Y}))
