"""EDF, against edfio and against files made from the specification."""

from datetime import datetime, time

import edfio
import numpy as np
import pytest

import stillwave as sw
from stillwave.data.recording import Annotation

RNG = np.random.default_rng(0)
X, Y = RNG.uniform(-0.5, 0.5, (2, 1000))


@pytest.mark.parametrize(("suffix", "first"), [(".edf", 0), (".bdf", 0), (".edf", 60_000)])
def test_whole_numbers_are_exact_and_the_header_is_ascii(suffix, first, tmp_path):
    codes = first + np.resize([0.0, 1, 2, 3, 4, 5, 200], 1000)
    sw.write(
        path := tmp_path / f"x{suffix}",
        sw.Recording([sw.Channel("Code", codes, 100), sw.Channel("Höhe", X, 100, "µV/°")]),
    )
    status, height = (edfio.read_bdf if suffix == ".bdf" else edfio.read_edf)(path).signals
    np.testing.assert_array_equal(status.data if first else status.digital, codes)
    assert (height.label, height.physical_dimension, path.read_bytes()[1:768].isascii()) == ("Hohe", "uV/deg", True)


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
    sw.write(tmp_path / "out.edf", sw.read(edf).with_samples([5 * X, sw.read(edf)[1].samples]))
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


COUNTS = (X * 60_000).astype("<i2")


def made(path, stamps=range(10), texts=b"", form="EDF+C", day="04-MAR-2025", seconds=1, ranges=(-32768, 32767) * 2):
    """Ten records of 100 samples. The fourth has the annotations `texts`."""
    signals = [["EEG", "", "uV", *ranges, "", 100, ""], ["EDF Annotations", "", "", -1, 1, -32768, 32767, "", 30, ""]]
    header = (
        f"{0:<8}{'X X X X':80}{f'Startdate {day} X X X':80}04.03.2510.11.12{768:<8}{form:44}{10:<8}{seconds:<8}2   "
    )
    for i, size in enumerate((16, 80, 8, 8, 8, 8, 8, 80, 8, 32)):
        header += "".join(str(signal[i]).ljust(size) for signal in signals)
    lists = [f"+{stamp}\x14\x14\0".encode() + texts * (i == 3) for i, stamp in enumerate(stamps)]
    records = [row.tobytes() + text.ljust(60, b"\0") for row, text in zip(COUNTS.reshape(10, -1), lists, strict=True)]
    path.write_bytes(header.encode() + b"".join(records))
    return path


def copied(path, **hints):
    sw.write(path.with_stem("out"), sw.read(path, **hints))
    return path.with_stem("out")


@pytest.mark.parametrize("day", ["04-MAR-2025", "X"])
@pytest.mark.parametrize(("first", "clock"), [(5, time(10, 11, 17)), (0.25, time(10, 11, 12, 250_000))])
def test_the_start_does_not_shift(first, clock, day, tmp_path):
    source = made(tmp_path / "in.edf", first + np.arange(10), b"+7\x14blink\x14\0", "EDF+D", day)
    after = edfio.read_edf(copied(source))
    assert (after.starttime, after.annotations[0].onset) == (clock, 7 - first)
    assert after.local_recording_identification == f"Startdate {day} X X X"
    assert sw.read(source).start == (None if day == "X" else datetime.combine(datetime(2025, 3, 4), clock))


@pytest.mark.parametrize(
    ("stored", "text"), [(b"two\nlines", "two\nlines"), (b"ge\xf6ffnet", "geöffnet"), ("開".encode(), "開")]
)
def test_annotations_of_any_text_survive(stored, text, tmp_path):
    source = made(tmp_path / "in.edf", texts=b"+3\x152.5\x14" + stored + b"\x14more\x14\0")
    for path in (source, copied(source)):
        assert list(sw.read(path).annotations) == [Annotation(3, text, 2.5), Annotation(3, "more", 2.5)]


def test_annotations_stay_at_their_samples_under_another_rate(tmp_path):
    source = made(tmp_path / "in.edf", texts=b"+3\x152\x14blink\x14\0")
    assert edfio.read_edf(copied(source, fs=200)).annotations == (edfio.EdfAnnotation(1.5, 1, "blink"),)


def test_stamps_rounded_to_a_millisecond_make_no_gap_and_no_overlap(tmp_path):
    stamps = (0.0125 * np.r_[0:5, 7:12]).round(3)
    samples = sw.read(made(tmp_path / "in.edf", stamps, form="EDF+D", seconds=0.0125))[0].samples
    np.testing.assert_array_equal(samples[np.isfinite(samples)], COUNTS)
    assert np.flatnonzero(np.isnan(samples)).tolist() == list(range(500, 704))
    with pytest.raises(sw.InputError, match="overlap"):
        sw.read(made(tmp_path / "in.edf", np.arange(10) / 2, form="EDF+D"))


@pytest.mark.parametrize("fs", [None, 200])
def test_a_discontinuous_file_keeps_its_records(fs, tmp_path):
    source = made(tmp_path / "in.edf", [0, 1, 2, 3, *(600.5 + np.arange(6))], b"+601\x14awake\x14\0", "EDF+D")
    before = sw.read(source, fs=fs)
    before[0].samples[60_100:60_110] = np.nan
    sw.write(tmp_path / "out.edf", before)
    after, found = edfio.read_edf(tmp_path / "out.edf"), sw.read(tmp_path / "out.edf")
    assert (after.reserved, after.num_data_records, after.is_continuous) == ("EDF+D", 10, False)
    assert (found[0].fs, list(found.annotations)) == (before[0].fs, list(before.annotations))
    np.testing.assert_array_equal(found[0].samples, before[0].samples)


def test_samples_in_a_pause_are_not_dropped(tmp_path):
    found = sw.read(made(tmp_path / "in.edf", [*range(5), *range(7, 12)], form="EDF+D"))
    sw.write(tmp_path / "out.edf", found.with_samples([np.arange(1200.0)]))
    np.testing.assert_array_equal(edfio.read_edf(tmp_path / "out.edf").signals[0].data, np.arange(1200))


@pytest.mark.parametrize("ranges", [(0, 0, -32768, 32767), (-1, 1, 0, 0), ("", "", -32768, 32767)])
def test_an_uncalibrated_channel_has_counts_and_no_unit(ranges, tmp_path):
    source = made(tmp_path / "in.edf", ranges=ranges)
    assert "uncalibrated" in sw.read(source).notes[0]
    for path in (source, copied(source)):
        assert sw.read(path)[0].unit == ""
        np.testing.assert_array_equal(sw.read(path)[0].samples, COUNTS)


def test_the_librarys_warnings_become_notes(tmp_path):
    source = made(tmp_path / "in.edf", day="05-MAR-2025")
    source.write_bytes(source.read_bytes() + bytes(30))
    notes = " ".join(sw.read(source).notes)
    assert ("Incomplete data record" in notes, "Different values in startdate" in notes) == (True, True)


def test_a_file_of_annotations_alone_is_named(tmp_path):
    edfio.Edf([], annotations=[edfio.EdfAnnotation(0, 30, "W")]).write(tmp_path / "in.edf")
    with pytest.raises(sw.InputError, match="annotations and no signal"):
        sw.read(tmp_path / "in.edf")
