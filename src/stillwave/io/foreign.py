"""Names a file for what it is, where its first bytes show that no reader, or another one, is right for it."""

import re
from codecs import BOM_BE, BOM_LE, BOM_UTF32_BE
from pathlib import Path

from stillwave.core.errors import InputError
from stillwave.io.formats import FORMATS, TEXT, Format

_EXPORT = "export the recording as CSV, EDF, WAV or MAT"

# How a file begins, what it is, and either the suffixes under which it is read or the remedy.
_SIGNATURES: list[tuple[bytes, str, tuple[str, ...] | str]] = [
    (rb"(RIF[FX]|RF64)....WAVE", "a WAV file", (".wav",)),
    (rb"FORM....AIF[FC]", "an AIFF file", (".aiff",)),
    (rb"fLaC[\x00\x80]", "a FLAC file", (".flac",)),
    (rb"OggS\x00", "an Ogg file", (".ogg",)),
    (rb"0 {7}.{160}(\d\d\.\d\d\.\d\d){2}", "an EDF file", (".edf",)),
    (rb"\xffBIOSEMI", "a BDF file", (".bdf",)),
    (rb"MATLAB \d\.\d MAT-file", "a MAT file", (".mat", ".set")),
    (rb"\x93NUMPY", "a NumPy array", (".npy",)),
    (rb"PAR1\x15", "a Parquet file", (".parquet",)),
    (rb"\x00\x00\x00d\x00\x00\x00\x1f", "a FIF file", (".fif",)),
    (rb"(\xef\xbb\xbf)?Brain ?Vision [ -~]*Header File", "a BrainVision header", (".vhdr",)),
    (rb"(\xef\xbb\xbf)?Brain ?Vision [ -~]*Marker File", "a list of BrainVision markers", "give the .vhdr file"),
    (rb"\x89HDF\r\n", "an HDF5 file", (".h5",)),
    (rb"CDF[\x01\x02]", "a NetCDF file", (".nc",)),
    (rb"CDF\x05", "NetCDF in the form CDF-5", "convert it to NetCDF-4"),
    (rb"\xcd(\xf2\x60\x02|\xf3\x00\x01)", "a file of NASA's CDF", _EXPORT),
    (rb"\x0e\x03\x13\x01", "an HDF4 file", "convert it to HDF5"),
    (rb"\d{6}[DRQM][ \x00].{12}(\x07|.\x07)|MS\x03", "a miniSEED file", _EXPORT),
    (rb"XDF:", "an XDF file", (".xdf",)),
    (rb"GDF \d", "a GDF file", _EXPORT),
    (rb"TDSm.\x00", "a TDMS file", (".tdms",)),
    (rb"TDSh.\x00", "the index of a TDMS file", "give the .tdms file"),
    (rb"ABF[2 ].{0,60}\x00", "an Axon (ABF) file", _EXPORT),
    (rb".{128}DICM", "a DICOM file", _EXPORT),
    (rb"SQLite format 3", "an SQLite database", _EXPORT),
    (rb"ARROW1\x00", "an Arrow (Feather) file", "save it as Parquet"),
    (rb"\x80[\x04\x05]\x95", "a Python pickle, which is unsafe to load", "save plain arrays as NPZ"),
    (rb"\xd0\xcf\x11\xe0\xa1\xb1", "an old or encrypted Office file", "save it as .xlsx, with no password"),
    (rb"\x00...ftyp", "an MP4 or M4A file", (".m4a",)),
    (rb"\x89PNG|\xff\xd8\xff|%PDF-", "a picture or a PDF", "give the recording itself"),
    (rb"(?i:(\xef\xbb\xbf)?\s*<(\?xml|!doctype html|html))", "XML or HTML", _EXPORT),
    (rb"PK\x03\x04", "a ZIP archive", (".zip", ".xlsx", ".npz")),
    (rb"\x1f\x8b\x08", "a gzip file", (".gz",)),
    (rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf", "a compressed file", "unpack it first"),
]
_BY_SUFFIX = {".json": "JSON", ".spc": "a GRAMS (SPC) file", ".cnt": "a Neuroscan or ANT (CNT) file"}
_BY_SUFFIX |= {".sac": "a SAC file", ".mseed": "a miniSEED file"}
_JCAMP = rb"(?is)(\xef\xbb\xbf)?\s*##(TITLE *=.*##)?JCAMP"


def format_of(path: Path) -> Format:
    """The format that the suffix names. The content settles it for text, and refuses a file that is plainly another."""
    with path.open("rb") as file:
        head, suffix = file.read(512), path.suffix.lower()
    form = FORMATS.get(suffix, TEXT)
    if form is TEXT and re.match(_JCAMP, head):
        return FORMATS[".jdx"]
    for signature, name, way in _SIGNATURES:
        if not re.match(signature, head, re.DOTALL):
            continue
        if isinstance(way, str):
            raise InputError(f"it is {name}; Stillwave does not read that, so {way}")
        if form.module not in (FORMATS[ending].module for ending in way if ending in FORMATS):
            raise InputError(f"it is {name}; end its name in {' or '.join(way)}")
    if suffix in _BY_SUFFIX and (suffix == ".json" or b"\0" in head):
        raise InputError(f"it is {_BY_SUFFIX[suffix]}; Stillwave does not read that, so {_EXPORT}")
    if suffix not in FORMATS and b"\0\0" in head and not head.startswith((BOM_LE, BOM_BE, BOM_UTF32_BE)):
        raise InputError(f"it is a binary file of a format that Stillwave does not read; {_EXPORT}")
    return form
