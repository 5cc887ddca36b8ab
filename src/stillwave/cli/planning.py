"""Which files the arguments name, and where each one's output goes."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from stillwave.cli.job import FileOutcome, failure
from stillwave.cli.ledger import Ledger
from stillwave.cli.verb import Verb
from stillwave.core.errors import InputError
from stillwave.io.formats import FORMATS, format_suffix, header_for, output_suffix, plain_name

_SUFFIXES = ("clean", "sources")


def default_name(source: Path, suffix: str) -> str:
    return f"{plain_name(source).stem}_{suffix}{output_suffix(source)}"


def is_folder(output: str) -> bool:
    return output.endswith(("/", os.sep)) or Path(output).is_dir() or not Path(output).suffix


def _is_pattern(word: str) -> bool:
    return not Path(word).exists() and glob.escape(word) != word


def is_many(words: Sequence[str]) -> bool:
    return len(words) > 1 or Path(words[0]).is_dir() or _is_pattern(words[0])


def find_inputs(words: Sequence[str], output: Path | None) -> tuple[list[Path], Path]:
    """The files, each once, and the folder whose layout the output repeats."""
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


def _files_in(folder: Path, output: Path | None) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        own = output and output.resolve()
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


def place_outputs(
    task: Verb, sources: Sequence[Path], root: Path, folder: Path | None, ledger: Ledger
) -> tuple[dict[Path, Path], dict[Path, FileOutcome]]:
    """The output of each input that can have one, and the outcome of those that cannot.

    Outputs of earlier runs, and the files that options name (a reference, a noise sample), are not inputs. A file that
    is named outright always has an outcome, and is treated again unless its source is in the batch too.
    """
    options, named = {path.resolve() for path in task.files()}, set(map(Path, task.inputs))
    at_hand = {str(source.resolve()) for source in sources}
    inputs, outcomes = [], {}
    for source in sources:
        verbs = ["events"] if source in named else ["events", task.verb]
        if source.resolve() not in options and not ledger.is_product(source, verbs, at_hand):
            inputs.append(source)
        elif source in named:
            reason = "an option names it" if source.resolve() in options else "an earlier run made it"
            outcomes[source] = FileOutcome(str(source), "skipped", reason=reason)
    if not inputs:
        raise InputError("all these files are outputs of an earlier run, or named in options; give the recordings")
    protected = options | {source.resolve() for source in inputs}
    originals = {source.with_name(default_name(source, suffix)): source for source in inputs for suffix in _SUFFIXES}
    placed: dict[Path, Path] = {}
    taken: dict[Path, Path] = {}
    for source in inputs:
        within = Path(os.path.relpath(source.absolute().parent, root))
        target = (folder / within if folder else source.parent) / default_name(source, task.suffix)
        key = target.resolve()
        if source in originals:
            reason = f"it is named as the output of {originals[source]}"
            outcomes[source] = FileOutcome(str(source), "skipped", reason=reason)
        elif key in protected:
            outcomes[source] = failure(source, f"its output {target} is among the inputs; give -o another folder")
        elif key in taken:
            outcomes[source] = failure(source, f"{taken[key]} also gives {target}; rename one, or run it on its own")
        else:
            placed[source], taken[key] = target, source
    return placed, outcomes
