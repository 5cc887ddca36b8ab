"""Each format against the library that its users read and write it with."""

from dataclasses import replace
from datetime import datetime, time

import edfio
import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import soundfile
import wfdb

import stillwave as sw
from stillwave.core.recording import Annotation

RNG = np.random.default_rng(0)
X, Y = RNG.uniform(-0.5, 0.5, (2, 1000))


def with_first(recording, samples):
    return recording.with_samples([samples, *(channel.samples for channel in recording.channels[1:])])


def test_sixteen_bits_stay_sixteen_bits_with_their_tags(tmp_path):
    with soundfile.SoundFile(tmp_path / "in.wav", "w", 8000, 2, "PCM_16") as file:
        file.title = "take 3"
        file.write(np.c_[X, Y])
    found = sw.read(tmp_path / "in.wav")
    assert sw.write(tmp_path / "out.wav", with_first(found, X / 3)) == ()
    with soundfile.SoundFile(tmp_path / "out.wav") as file:
        assert (file.subtype, file.title) == ("PCM_16", "take 3")
        first, second = file.read().T
    np.testing.assert_allclose(first, X / 3, atol=2**-16)
    np.testing.assert_array_equal(second, found[1].samples)


@pytest.mark.parametrize("suffix", [".wav", ".flac"])
@pytest.mark.parametrize("gain", [3, 1e-3])
def test_sound_is_neither_clipped_nor_coarsened(suffix, gain, tmp_path):
    soundfile.write(tmp_path / f"in{suffix}", X, 8000, "PCM_16")
    notes = sw.write(tmp_path / f"out{suffix}", sw.read(tmp_path / f"in{suffix}").with_samples([gain * X]))
    np.testing.assert_allclose(sw.read(tmp_path / f"out{suffix}")[0].samples, gain * X, atol=2e-4 * gain)
    assert notes


def test_ogg_is_read_whole_or_refused(tmp_path):
    tone = 0.5 * np.sin(np.arange(80_000) / 9) + 0.01 * RNG.normal(size=80_000)
    soundfile.write(tmp_path / "in.ogg", tone, 8000)
    assert sw.metrics.snr(tone, sw.read(tmp_path / "in.ogg")[0].samples) > 15
    (tmp_path / "cut.ogg").write_bytes((tmp_path / "in.ogg").read_bytes()[:-5000])
    with pytest.raises(sw.InputError, match="cut short"):
        sw.read(tmp_path / "cut.ogg")


@pytest.fixture
def edf(tmp_path):
    signals = [
        edfio.EdfSignal(X, 100, label="EEG", physical_dimension="uV", physical_range=(-1, 1), prefiltering="HP:1Hz"),
        edfio.EdfSignal(Y[:10], 1, label="Temp", transducer_type="probe", digital_range=(-2048, 2047)),
    ]
    edfio.Edf(
        signals,
        patient=edfio.Patient(code="P7"),
        recording=edfio.Recording(startdate=datetime(2020, 5, 6).date()),
        starttime=time(7, 8, 9),
        annotations=[edfio.EdfAnnotation(2.5, 1.0, "blink")],
    ).write(tmp_path / "in.edf")
    return tmp_path / "in.edf"


def test_edf_keeps_all_but_the_changed_samples(edf, tmp_path):
    sw.write(tmp_path / "out.edf", with_first(sw.read(edf), 5 * X))
    before, after = edfio.read_edf(edf), edfio.read_edf(tmp_path / "out.edf")
    assert (after.patient.code, after.startdatetime, after.annotations) == (
        "P7",
        before.startdatetime,
        before.annotations,
    )
    assert (after.signals[0].prefiltering, after.signals[1].transducer_type) == ("HP:1Hz", "probe")
    np.testing.assert_allclose(after.signals[0].data, 5 * X, atol=5 / 2**16)
    np.testing.assert_array_equal(after.signals[1].data, before.signals[1].data)


def test_a_pause_in_a_discontinuous_edf_is_a_gap(edf, tmp_path):
    edf.write_bytes(edf.read_bytes().replace(b"EDF+C", b"EDF+D").replace(b"+9\x14\x14\0\0", b"+12\x14\x14\0"))
    sw.write(tmp_path / "out.edf", sw.read(edf))
    for path in (edf, tmp_path / "out.edf"):
        np.testing.assert_allclose(sw.read(path)[0].samples, np.r_[X[:900], [np.nan] * 300, X[900:]], atol=1e-4)


def test_wfdb_keeps_its_labels_comments_and_untouched_lead(tmp_path):
    common = {"write_dir": str(tmp_path)}
    leads = {
        "units": ["mV"] * 2,
        "sig_name": ["II", "V5"],
        "fmt": ["212"] * 2,
        "adc_gain": [200] * 2,
        "baseline": [9] * 2,
    }
    wfdb.wrsamp("in", 360, p_signal=np.c_[X, Y], comments=["69 M"], **leads, **common)
    wfdb.wrann("in", "atr", np.array([36, 720]), ["N", "V"], **common)
    found = sw.read(tmp_path / "in.dat")
    assert list(found.annotations) == [Annotation(0.1, "N"), Annotation(2.0, "V")]
    sw.write(tmp_path / "out.hea", with_first(found, X / 3))
    after = wfdb.rdrecord(str(tmp_path / "out"))
    assert ([line.strip() for line in after.comments], after.sig_name, after.fs) == (["69 M"], ["II", "V5"], 360)
    np.testing.assert_allclose(after.p_signal[:, 0], X / 3, atol=1e-3 * np.std(X / 3))
    np.testing.assert_array_equal(after.p_signal[:, 1], found[1].samples)
    assert (tmp_path / "out.atr").read_bytes() == (tmp_path / "in.atr").read_bytes()


def test_a_header_that_claims_too_much_is_refused(tmp_path):
    (tmp_path / "x.dat").write_bytes(bytes(100))
    for length, cause in ((5000, "cut short"), (10**14, "memory")):
        (tmp_path / "x.hea").write_text(f"x 1 100 {length}\nx.dat 16 200/mV 16 0 0 0 0 a\n")
        with pytest.raises(sw.InputError, match=cause):
            sw.read(tmp_path / "x.hea")


def test_mat_keeps_its_struct_and_other_variables(tmp_path):
    run = {"gs": X[:, None], "sr": 500, "rate": 25, "place": "rig"}
    scipy.io.savemat(tmp_path / "in.mat", {"run": run, "t": np.arange(1000) / 500, "gains": [1, 2, 3]})
    found = sw.read(tmp_path / "in.mat")
    assert [(channel.name, channel.fs) for channel in found.channels] == [("run.gs", 500)]
    sw.write(tmp_path / "out.mat", found.with_samples([Y]))
    after = scipy.io.loadmat(tmp_path / "out.mat")
    np.testing.assert_array_equal(after["run"][0, 0]["gs"], Y[:, None])
    assert (after["run"][0, 0]["place"], after["gains"].tolist(), after["t"].shape) == ("rig", [[1, 2, 3]], (1, 1000))


def test_mat_7_3_is_read_and_written_as_5(tmp_path):
    with h5py.File(tmp_path / "in.mat", "w", userblock_size=512) as file:
        for name, value in {"x": np.array([X, Y]), "Fs": [[250.0]]}.items():
            file.create_dataset(name, data=value).attrs["MATLAB_class"] = np.bytes_("double")
    with (tmp_path / "in.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    found = sw.read(tmp_path / "in.mat")
    assert [channel.fs for channel in found.channels] == [250, 250]
    sw.write(tmp_path / "out.mat", with_first(found, X / 3))
    np.testing.assert_array_equal(scipy.io.loadmat(tmp_path / "out.mat")["x"], np.c_[X / 3, Y])


@pytest.mark.parametrize(
    "array", [np.c_[X, Y].astype("f4"), np.array([X, Y]), X + 1j * Y, np.c_[np.arange(1000) / 8, X]]
)
def test_npy_keeps_its_shape_type_and_time_column(array, tmp_path):
    np.save(tmp_path / "in.npy", array)
    found = sw.read(tmp_path / "in.npy")
    sw.write(tmp_path / "out.npy", found.with_samples([2 * channel.samples for channel in found.channels]))
    np.testing.assert_array_equal(
        np.load(tmp_path / "out.npy"), array * [1, 2] if found.axis else 2 * array, strict=True
    )


def test_pickles_are_not_loaded(tmp_path):
    np.save(tmp_path / "in.npy", np.array([{"a": 1}], object))
    with pytest.raises(sw.InputError, match="Python objects"):
        sw.read(tmp_path / "in.npy")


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
