"""Which files the arguments name, and what their outputs are called."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from stillwave.core.errors import InputError
from stillwave.io.formats import FORMATS, format_suffix, header_for, output_suffix, plain_name


def default_name(source: Path, suffix: str) -> str:
    return f"{plain_name(source).stem}_{suffix}{output_suffix(source)}"


def is_folder(output: str) -> bool:
    return output.endswith(("/", os.sep)) or Path(output).is_dir() or not Path(output).suffix


def _is_pattern(word: str) -> bool:
    return not Path(word).exists() and glob.escape(word) != word


def is_many(words: Sequence[str]) -> bool:
    return len(words) > 1 or Path(words[0]).is_dir() or _is_pattern(words[0])


def find_inputs(words: Sequence[str], output: str | None = None) -> tuple[list[Path], Path]:
    """The files, each once, and the folder whose layout the `output` folder repeats."""
    found: dict[Path, Path] = {}
    anchors = []
    parts = cache(_wfdb_parts)
    for word in words:
        matches = sorted(glob.glob(word, recursive=True)) if _is_pattern(word) else [word]  # noqa: PTH207
        if not matches:
            raise InputError(f"no file matches {word}; check the pattern")
        for path in map(Path, matches):
            anchors.append(path.absolute() if path.is_dir() else path.absolute().parent)
            for file in _files_in(path, output) if path.is_dir() else [path]:
                if file.name not in parts(file.parent) or header_for(file) != file:
                    found.setdefault(header_for(file).resolve(), header_for(file))
    if not found:
        raise InputError(f"{' '.join(words)} holds no recording; the formats are {' '.join(FORMATS)}")
    return list(found.values()), Path(os.path.commonpath([os.path.normpath(anchor) for anchor in anchors]))


def _files_in(folder: Path, output: str | None) -> Iterator[Path]:
    own = output and Path(output).resolve()
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name[0] != "." and Path(parent, name).resolve() != own)
        visible = (Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$")))
        yield from (file for file in visible if format_suffix(file).lower() in FORMATS)


def _wfdb_parts(folder: Path) -> set[str]:
    """The signal files and segments that the headers in a folder claim."""
    parts = set()
    for header in folder.glob("*.hea"):
        with suppress(OSError):  # reading the record will say what is wrong
            names = re.findall(r"(?m)^ *([^#\s]\S*)", header.read_text("latin-1"))[1:]
            parts |= {name if "." in name else f"{name}.hea" for name in names}
    return parts
