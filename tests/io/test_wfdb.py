"""WFDB, against PhysioNet's library and against headers made from the specification."""

from dataclasses import replace

import numpy as np
import pytest
import wfdb

import stillwave as sw
from stillwave.data.recording import Annotation

pytestmark = pytest.mark.filterwarnings("ignore:.*is deprecated; use:DeprecationWarning")

RNG = np.random.default_rng(0)
X, Y = RNG.uniform(-0.5, 0.5, (2, 1000))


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
    sw.write(tmp_path / "out.hea", found.with_samples([X / 3, found[1].samples]))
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


COUNTS = (X * 1000).astype("<i2")


def record(path, rate="100", signal="16 200/mV 16 0 0 0 0 II", frames=1000):
    COUNTS.tofile(path.with_suffix(".dat"))
    path.write_text(f"{path.stem} 1 {rate} {frames}\n{path.stem}.dat {signal}\n# Größe 180\n", encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("rate", "calibration", "unit", "gain"),
    [("100", "100/µV", "µV", 100), ("1e+06", "1E2/mV", "mV", 100), ("62.5", "2.5/a.u.", "a.u.", 2.5)],
)
def test_the_header_is_read_as_specified(rate, calibration, unit, gain, tmp_path):
    source = record(tmp_path / "in.hea", rate, f"16 {calibration} 12 512 0 0 0 a lead")
    sw.write(tmp_path / "out.hea", sw.read(source))
    for path in (source, tmp_path / "out.hea"):
        [channel] = sw.read(path).channels
        assert (channel.name, channel.unit, channel.fs) == ("a lead", unit, float(rate))
        np.testing.assert_allclose(channel.samples, (COUNTS - 512) / gain)
        assert "Größe 180" in path.read_text(encoding="utf-8")


def test_a_wrong_checksum_is_said(tmp_path):
    sw.write(path := tmp_path / "x.hea", sw.Recording([sw.Channel("a", np.r_[COUNTS, np.nan], 100)]))
    assert not sw.read(path).notes
    content = bytearray(path.with_suffix(".dat").read_bytes())
    content[500] ^= 1
    path.with_suffix(".dat").write_bytes(content)
    assert "checksum of 'a'" in sw.read(path).notes[0]


@pytest.mark.parametrize("resolution", [None, 400])
@pytest.mark.parametrize(("form", "fs"), [("16", None), ("16", 250), ("16x2", 250)])
def test_annotation_files_follow_with_their_fields_at_their_samples(form, fs, resolution, tmp_path):
    per_frame = 2 if "x" in form else 1
    source = record(tmp_path / "in.hea", signal=f"{form} 200/mV 16 0 0 0 0 II", frames=1000 // per_frame)
    fields = {"subtype": np.array([1, 2]), "chan": np.array([0, 3]), "num": np.array([4, 5]), "aux_note": ["(N", ""]}
    for suffix in ("atr", "wqrs"):
        wfdb.wrann("in", suffix, np.array([8, 400]), ["+", "V"], fs=resolution, write_dir=str(tmp_path), **fields)
    source.with_suffix(".log").write_text("no annotations")
    wanted = np.array([8, 400]) * 100 * per_frame / (resolution or 100)
    found = sw.read(source, fs=fs)
    np.testing.assert_allclose([a.onset * found[0].fs for a in found.annotations], wanted)
    sw.write(tmp_path / "out.hea", found)
    assert sorted(path.suffix for path in tmp_path.glob("out.*")) == [".atr", ".dat", ".hea", ".wqrs"]
    for suffix in ("atr", "wqrs"):
        after = wfdb.rdann(str(tmp_path / "out"), suffix)
        np.testing.assert_allclose(after.sample / after.fs * found[0].fs, wanted)
        assert all(list(getattr(after, name)) == list(values) for name, values in fields.items())
    assert "in.wqrs" in sw.write(tmp_path / "out.edf", found)[-1]


def test_a_replaced_record_leaves_no_annotations_behind(tmp_path):
    first, second = record(tmp_path / "first.hea"), record(tmp_path / "second.hea")
    for suffix in ("atr", "wqrs"):
        wfdb.wrann("first", suffix, np.array([8, 400]), ["N", "N"], write_dir=str(tmp_path))
    sw.write(tmp_path / "out.hea", sw.read(first))
    (tmp_path / "out.log").write_text("mine")
    assert len(sw.write(tmp_path / "out.hea", sw.read(second))) == 2
    assert sorted(path.suffix for path in tmp_path.glob("out.*")) == [".dat", ".hea", ".log"]
    assert "'.wqrs'" in sw.write(tmp_path / "out.hea", replace(sw.read(first), annotations=[Annotation(1, "V")]))[0]
    assert list(sw.read(tmp_path / "out.hea").annotations) == [Annotation(1, "V")]


def test_a_cut_annotation_file_is_named(tmp_path):
    source = record(tmp_path / "in.hea")
    source.with_suffix(".atr").write_bytes(b"\x08\x04\x08")
    assert "in.atr is no whole annotation file" in sw.read(source).notes[0]


@pytest.mark.parametrize("replacing", [False, True])
def test_a_namesake_that_is_no_part_of_the_record_survives(replacing, tmp_path):
    (tmp_path / "holter.ecg").write_bytes(b"ISHNE1.0" + bytes(514) + b"\7\1" * 99 + bytes(2))
    if not replacing:
        wfdb.wrann("holter", "atr", np.array([36]), ["N"], write_dir=str(tmp_path))
    for _ in range(1 + replacing):
        sw.write(tmp_path / "holter.hea", sw.Recording([sw.Channel("II", X, 200)]))
    assert [(tmp_path / name).exists() for name in ("holter.ecg", "holter.atr")] == [True, not replacing]
