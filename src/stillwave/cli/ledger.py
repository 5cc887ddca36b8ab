"""Remembers, in each output folder, what was made from what, so that a rerun does only what has changed.

A line is added just before its files are put in place. So whenever a run is stopped, and whatever other run is at work,
each of our files in a folder is in its ledger.
"""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stillwave.core.atomic import Draft, lock

NAME = ".stillwave.jsonl"

Stamp = list[int] | None


def stamp(path: str | Path) -> Stamp:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


@dataclass(frozen=True)
class Entry:
    """One line of a ledger: a verb made `files`, of which `output` is the chief, from `input`."""

    output: str
    verb: str
    input: str
    files: dict[str, Stamp]
    read: dict[str, Stamp]
    facts: dict[str, Any]

    @classmethod
    def parse(cls, line: bytes, folder: Path) -> "Entry":
        facts = json.loads(line)

        def present(path: str) -> str:
            """Where a file is, if it has moved along with the ledger."""
            if facts.get("folder", str(folder)) == str(folder):
                return path
            moved = (folder / os.path.relpath(path, facts["folder"])).resolve()
            return str(moved) if moved.exists() else path

        files = {facts["output"]: facts["stamp"], **facts.get("beside", {})}
        read = {present(path): was for path, was in facts.get("read", {}).items()}
        return cls(facts["output"], facts["verb"], present(str(facts["input"])), files, read, facts)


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

    def publish(self, draft: Draft, facts: dict[str, Any]) -> None:
        stamps = {path.name: stamp(file) for path, file in draft.written().items()}
        entry = {"output": self.output.name, "stamp": stamps.pop(self.output.name), "beside": stamps}
        origin = {"verb": self.verb, "input": self.input, "folder": str(self.output.parent.resolve())}
        line = json.dumps(entry | origin | facts)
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
                folder = path.parent.resolve()
                for line in (folder / NAME).read_bytes().splitlines():
                    with suppress(ValueError, KeyError, TypeError, AttributeError):  # a damaged line says nothing
                        entry = Entry.parse(line, folder)
                        for name in entry.files:
                            by_name[name].append(entry)
        return self._folders[path.parent].get(path.name, [])

    def is_product(self, path: Path, verbs: Collection[str], sources: Collection[str]) -> bool:
        """Whether `path` is still as one of `verbs` wrote it, or as any made it from `sources` or beside an output."""
        return any(
            entry.output != path.name or entry.verb in verbs or entry.input in sources
            for entry in self._entries(path)
            if entry.files[path.name] == stamp(path)
        )

    def claim(self, output: Path, verb: str, source: str) -> Claim:
        own = [entry for entry in self._entries(output) if (entry.verb, entry.input) == (verb, source)]
        return Claim(output, verb, source, tuple(file for entry in own for file in entry.files.items()))

    def current(self, claim: Claim, settings: str, needed: Iterable[Path]) -> dict[str, Any] | None:
        """The facts about an output, if doing its job again would change nothing."""
        entry = next(reversed(self._entries(claim.output)), None)
        if not entry or (entry.input, entry.facts.get("settings")) != (claim.input, settings):
            return None
        stamps = {str(claim.output.parent / name): was for name, was in entry.files.items()} | entry.read
        complete = claim.input in entry.read and all(path.name in entry.files for path in needed)
        return entry.facts if complete and all(stamp(path) == was for path, was in stamps.items()) else None
