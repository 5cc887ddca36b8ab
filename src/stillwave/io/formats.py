"""The table of file formats."""

import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path, PurePosixPath
from types import ModuleType

from stillwave.core.errors import InputError


@dataclass(frozen=True)
class Format:
    """`module` has `read(path, hints)` and, unless there is a `fallback`, `write(path, recording) -> notes`.

    It may have `companions(path)`: the files that belong to the recording at `path`, and go when that is replaced.
    """

    module: str
    fallback: str | None = None
    """The suffix that is written instead."""
    holds_complex: bool = False
    by_channel: bool = False
    """Whether it writes `Deferred` samples, and so needs only one channel in memory at a time."""

    def load(self) -> ModuleType:
        return import_module(f"stillwave.io.{self.module}")


TEXT = Format("text")
FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat", ".asc", ".prn", ".tab", ".xy"), TEXT),
    ".lvm": Format("lvm", fallback=".csv"),
    ".xlsx": Format("xlsx"),
    ".parquet": Format("parquet"),
    **dict.fromkeys((".wav", ".flac", ".aif", ".aiff"), Format("audio", by_channel=True)),
    **dict.fromkeys((".ogg", ".mp3"), Format("audio", fallback=".flac")),
    ".m4a": Format("m4a", fallback=".flac"),
    **dict.fromkeys((".edf", ".bdf"), Format("edf", by_channel=True)),
    ".hea": Format("wfdb", by_channel=True),
    ".mat": Format("mat", holds_complex=True),
    ".fif": Format("eeg"),
    **dict.fromkeys((".set", ".vhdr"), Format("eeg", fallback=".fif")),
    **dict.fromkeys((".npy", ".npz"), Format("npy", holds_complex=True)),
    **dict.fromkeys(
        (".h5", ".hdf5", ".hdf", ".nc", ".nc4", ".cdf"), Format("hdf5", holds_complex=True, by_channel=True)
    ),
    ".tdms": Format("tdms", fallback=".csv"),
    ".xdf": Format("xdf", fallback=".npz"),
    **dict.fromkeys((".jdx", ".dx", ".jcamp", ".jcm"), Format("jcamp", fallback=".csv")),
}
WRITABLE = [suffix for suffix, form in FORMATS.items() if not form.fallback]


def optional(library: str, extra: str = "formats") -> ModuleType:
    """A library that one of the extras brings."""
    try:
        return import_module(library)
    except ImportError:
        raise InputError(
            f"this needs {library}, of the extra {extra}; in a clone of Stillwave, run pip install '.[{extra}]'"
        ) from None


_NO_RECORDING = re.compile(r"(?i)(^|/)(\.\w|\._|readme|licen[cs]e)")
_HEADERS = {".hea": ("", ".dat", ".mat"), ".vhdr": (".eeg", ".dat", ".vmrk"), ".set": (".fdt",)}


def header_for(path: Path) -> Path:
    """The header, where `path` is a WFDB record's name or a file that a header speaks for. Otherwise `path` itself."""
    for suffix, parts in _HEADERS.items():
        if path.name and path.suffix in parts and (header := path.with_suffix(suffix)).is_file():
            named = suffix == ".set" or path.name.encode() in header.read_bytes()  # EEGLAB's header is compressed
            if named:
                return header
    return path


def plain_name(path: Path) -> Path:
    """Without a last .gz."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def recording_in(archive: Path) -> str:
    """The name of the one recording in a ZIP file."""
    with zipfile.ZipFile(archive) as file:
        names = {PurePosixPath(name): name for name in file.namelist() if not _NO_RECORDING.search(name)}
    parts = {path.with_suffix(suffix) for path in names for suffix in _HEADERS.get(path.suffix, ())}
    found = [name for path, name in names.items() if path.suffix.lower() in FORMATS and path not in parts]
    if len(found) != 1:
        raise InputError(f"it holds {len(found)} recordings, not one; unpack it first")
    return found[0]


def format_suffix(path: Path) -> str:
    """The suffix of the recording in a file, which may be packed."""
    if path.suffix.lower() == ".zip":
        with suppress(Exception):  # reading it will say what is wrong
            return Path(recording_in(path)).suffix
    return plain_name(path).suffix


def output_suffix(path: Path) -> str:
    """The suffix under which a cleaned copy of `path` is written."""
    form = FORMATS.get((suffix := format_suffix(path)).lower())
    return ((form.fallback or suffix) if form else ".txt") + path.name.removeprefix(plain_name(path).name)


def writable(path: Path) -> Format:
    if (suffix := plain_name(path).suffix.lower()) not in WRITABLE:
        raise InputError(f"cannot write {path.name}; end the name in one of {' '.join(WRITABLE)}, with or without .gz")
    return FORMATS[suffix]
