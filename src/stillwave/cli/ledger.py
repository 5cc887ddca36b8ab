"""Remembers, in each output folder, what was made from what, so that a rerun does only what has changed.

A line is added just before its files are put in place. So whenever a run is stopped, and whatever other run is at work,
each of our files in a folder is in its ledger.
"""

import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from stillwave.core.atomic import Draft, lock

NAME = ".stillwave.jsonl"

Entry = dict[str, Any]
"""One line: a "verb" made an "output", and the files "beside" it, from an "input" and whatever else it "read"."""


def stamp(path: str | Path) -> list[int]:
    """The size and time of a file. Empty if there is none."""
    with suppress(OSError):
        status = Path(path).stat()
        return [status.st_size, status.st_mtime_ns]
    return []


def publish(draft: Draft, output: Path, **facts: Any) -> None:
    """Put the files of `draft` in place, with an entry for them."""
    stamps = {path.name: stamp(file) for path, file in draft.written().items()}
    entry = {"output": output.name, "stamp": stamps.pop(output.name), "beside": stamps}
    line = json.dumps(entry | {"folder": str(output.parent.resolve())} | facts)
    with (output.parent / NAME).open("a") as file:
        lock(file)
        print(f"\n{line}", end="", file=file, flush=True)  # on a line of its own even if the last was cut short
        draft.publish()


class Ledger:
    """The ledgers of any folders, each as it was when first asked about. A job needs only lines `about` its output."""

    def __init__(self, about: str = "") -> None:
        self._about, self._in_folder = json.dumps(about)[1:-1].encode(), cache(self._read)

    def entry(self, path: Path) -> Entry:
        """How `path` was made. Empty if it is not ours, or has been changed since."""
        return self._in_folder(path.parent).get((path.name, *now), {}) if (now := stamp(path)) else {}

    def has_made(self, path: Path, verb: str, source: str) -> bool:
        return [self.entry(path).get(key) for key in ("verb", "input")] == [verb, source]

    def _read(self, folder: Path) -> dict[tuple[Any, ...], Entry]:
        """The entries by the name and the stamp of each of their files."""
        entries, folder = {}, folder.resolve()
        with suppress(OSError), (folder / NAME).open("rb") as file:
            for line in (line for line in file if self._about in line):
                with suppress(ValueError, KeyError, TypeError, AttributeError):  # a damaged line says nothing
                    entry = {"beside": {}, "read": {}, "folder": str(folder)} | json.loads(line)
                    entry["input"] = _moved(entry["input"], entry["folder"], folder)
                    entry["read"] = {_moved(path, entry["folder"], folder): was for path, was in entry["read"].items()}
                    for name, was in {entry["output"]: entry["stamp"], **entry["beside"]}.items():
                        entries[name, *was] = entry
        return entries


def _moved(path: str, old: str, new: Path) -> str:
    """Where a file is, if it has moved along with its ledger from the `old` folder."""
    if not path or old == str(new):
        return path
    moved = (new / os.path.relpath(path, old)).resolve()
    return str(moved) if moved.exists() else path
