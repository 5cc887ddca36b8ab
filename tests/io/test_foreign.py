"""A file that we cannot read is named for what it is."""

import gzip
import pickle

import pytest

import stillwave as sw

ROWS = b"1,2\n3,4\n5,6\n" * 20


@pytest.mark.parametrize(
    ("name", "content", "called"),
    [
        ("a.bin", b"000001D ANMO 00BHZIU\x07\xe8" + bytes(99), "a miniSEED file"),
        ("a.spc", b"\0K" + bytes(600), "SPC"),
        ("a.cnt", b"Version 3.0\0" + bytes(900), "CNT"),
        ("a.mat", b"\x89HDF\r\n\x1a\n" + bytes(999), "an HDF5 file"),
        ("a.csv", b"XDF:\x01\x3a\x01\x00" + ROWS, "an XDF file"),
        ("a.dat", b"\0\0\0d\0\0\0\x1f" + bytes(99), "a FIF file; end its name in .fif"),
        ("a.txt", b"Brain Vision Data Exchange Header File\n" + ROWS, "a BrainVision header"),
        ("a.vmrk", b"Brain Vision Data Exchange Marker File\n" + ROWS, "BrainVision markers"),
        ("a.csv", b"RIFF\0\0\0\0WAVEfmt ", "a WAV file"),
        ("a.csv", gzip.compress(ROWS), "end its name in .gz"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0\xa1\xb1" + bytes(99), "Office file"),
        ("a.pkl", pickle.dumps([1.0, 2.0]), "pickle"),
        ("a.xml", b"<?xml version='1.0'?>\n" + ROWS, "XML"),
        ("a.acq", bytes(range(256)) + bytes(100), "a binary file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_file_is_named(name, content, called, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(sw.InputError, match=called) as refusal:
        sw.read(tmp_path / name)
    assert "damaged" not in str(refusal.value)


@pytest.mark.parametrize("titles", ["RIFF,WAVE", "ABF2,CDF", "0       1"])
def test_a_table_is_not_taken_for_one(titles, tmp_path):
    (tmp_path / "a.log").write_bytes(titles.encode() + b"\n" + b"1.5,7\n3.5,-4\n0.5,6\n" * 20)
    assert len(sw.read(tmp_path / "a.log").channels) == 2
