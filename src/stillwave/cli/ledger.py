"""Remembers, in each output folder, what was made from what, so that a rerun does only what has changed.

A line is added just before its files are put in place. So whenever a run is stopped, and whatever other run is at work,
each of our files in a folder is in its ledger.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stillwave.core.atomic import Draft, lock

NAME = ".stillwave.jsonl"

Entry = dict[str, Any]
Stamp = list[int] | None


def stamp(path: str | Path) -> Stamp:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


def _files(entry: Entry) -> dict[str, Stamp]:
    return {entry["output"]: entry["stamp"], **entry.get("beside", {})}


@dataclass(frozen=True)
class Claim:
    """The right of a verb to replace what it made from `input`, as long as nobody else has changed that."""

    output: Path
    verb: str
    input: str
    known: tuple[tuple[str, Stamp], ...] = ()
    """Such files as were known when the run began. They spare each job a reading of the ledger."""

    def foreign(self, paths: Iterable[Path]) -> list[Path]:
        """Those of `paths` that exist and are not covered."""
        found = [(path, stamp(path)) for path in paths]
        unknown = [(path, now) for path, now in found if now and (path.name, now) not in self.known]
        known = Ledger().claim(self.output, self.verb, self.input).known if unknown else ()
        return [path for path, now in unknown if (path.name, now) not in known]

    def publish(self, draft: Draft, facts: Entry) -> None:
        stamps = {path.name: stamp(file) for path, file in draft.written().items()}
        entry = {"output": self.output.name, "stamp": stamps.pop(self.output.name), "beside": stamps}
        line = json.dumps(entry | {"verb": self.verb, "input": self.input} | facts)
        with (self.output.parent / NAME).open("a") as file:
            lock(file)
            print(f"\n{line}", end="", file=file, flush=True)  # on a line of its own even if the last was cut short
            draft.publish()


class Ledger:
    """The ledgers of any folders, each as it was when first asked about."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, list[Entry]]] = {}

    def _entries(self, path: Path) -> list[Entry]:
        """Those that list `path`, the latest last."""
        if path.parent not in self._folders:
            by_name = self._folders[path.parent] = defaultdict(list)
            with suppress(OSError):
                for line in (path.parent / NAME).read_bytes().splitlines():
                    with suppress(ValueError, KeyError, TypeError):
                        entry = json.loads(line)
                        for name in _files(entry):
                            by_name[name].append(entry)
        return self._folders[path.parent].get(path.name, [])

    def is_product(self, path: Path, verb: str, sources: Collection[str]) -> bool:
        """Whether `path` is no input for `verb`. What another verb made is one, unless its source is at hand too."""
        return any(
            entry["output"] != path.name or entry["verb"] in (verb, "events") or entry["input"] in sources
            for entry in self._entries(path)
        )

    def claim(self, output: Path, verb: str, source: str) -> Claim:
        own = [entry for entry in self._entries(output) if (entry["verb"], entry["input"]) == (verb, source)]
        return Claim(output, verb, source, tuple(file for entry in own for file in _files(entry).items()))

    def current(self, claim: Claim, settings: str, needed: Iterable[Path]) -> Entry | None:
        """The entry for an output, if doing its job again would change nothing."""
        entries = self._entries(claim.output)
        if not entries or (entries[-1]["input"], entries[-1].get("settings")) != (claim.input, settings):
            return None
        entry, made = entries[-1], _files(entries[-1])
        stamps = {claim.output.parent / name: was for name, was in made.items()} | entry["read"]
        complete = all(path.name in made for path in needed)
        return entry if complete and all(stamp(path) == was for path, was in stamps.items()) else None
