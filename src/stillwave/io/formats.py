"""The table of file formats."""

from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType

from stillwave.core.errors import InputError
from stillwave.data.declared import Declared


@dataclass(frozen=True)
class Hints:
    """What the user says about a file that cannot say it itself."""

    fs: float | None = None
    decimal: str | None = None
    encoding: str | None = None
    declared: Declared = field(default_factory=Declared)


@dataclass(frozen=True)
class Format:
    """`module` has `read(path, hints)` and, unless there is a `fallback`, `write(path, recording) -> notes`.

    It may have `companions(path)`: the files that belong to the recording at `path`, and go when that is replaced.
    """

    module: str
    fallback: str | None = None
    """The suffix that is written instead."""
    holds_complex: bool = False

    def load(self) -> ModuleType:
        return import_module(f"stillwave.io.{self.module}")


TEXT = Format("text")
FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat", ".asc", ".prn", ".tab", ".xy"), TEXT),
    ".lvm": Format("lvm", fallback=".csv"),
    ".xlsx": Format("xlsx"),
    ".parquet": Format("parquet"),
    **dict.fromkeys((".wav", ".flac", ".aif", ".aiff"), Format("audio")),
    **dict.fromkeys((".ogg", ".mp3"), Format("audio", fallback=".flac")),
    **dict.fromkeys((".edf", ".bdf"), Format("edf")),
    ".hea": Format("wfdb"),
    ".mat": Format("mat", holds_complex=True),
    ".fif": Format("eeg"),
    **dict.fromkeys((".set", ".vhdr"), Format("eeg", fallback=".fif")),
    **dict.fromkeys((".npy", ".npz"), Format("npy", holds_complex=True)),
}
WRITABLE = [suffix for suffix, form in FORMATS.items() if not form.fallback]


_HEADERS = {".hea": ("", ".dat", ".mat"), ".vhdr": (".eeg", ".dat", ".vmrk"), ".set": (".fdt",)}


def header_for(path: Path) -> Path:
    """The header, where `path` is a WFDB record's name or a file that a header speaks for. Otherwise `path` itself."""
    for suffix, parts in _HEADERS.items():
        if path.name and path.suffix in parts and (header := path.with_suffix(suffix)).is_file():
            named = suffix == ".set" or path.name.encode() in header.read_bytes()  # EEGLAB's header is compressed
            if named:
                return header
    return path


def output_suffix(path: Path) -> str:
    """The suffix under which a cleaned copy of `path` is written."""
    form = FORMATS.get(path.suffix.lower())
    return (form.fallback or path.suffix) if form else ".txt"


def writable(path: Path) -> Format:
    if path.suffix.lower() not in WRITABLE:
        raise InputError(f"cannot write {path.name}; end the name in one of {' '.join(WRITABLE)}")
    return FORMATS[path.suffix.lower()]
