"""Remembers, in each output folder, what was made from what, so that a rerun does only what has changed."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from stillwave.cli import terminal
from stillwave.cli.job import FileOutcome, Job

NAME = ".stillwave.jsonl"


def _stamp(path: str | Path) -> list[int] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


class Ledger:
    """One line is added as each file ends, so a run that is stopped loses nothing."""

    def __init__(self, template: Job) -> None:
        self._verb = template.task.verb
        self._settings = f"{terminal.version()} {template.task!r} {template.hints!r}"
        self._folders: dict[Path, dict[str, Any]] = {}
        self._before: dict[Path, list[int] | None] = {}

    def _entry(self, output: Path) -> dict[str, Any]:
        if output.parent not in self._folders:
            entries = self._folders[output.parent] = {}
            with suppress(OSError):
                for line in (output.parent / NAME).read_bytes().splitlines():
                    with suppress(ValueError, KeyError, TypeError):
                        entry = json.loads(line)
                        entries[entry["output"]] = entry
        return self._folders[output.parent].get(output.name, {})

    def made(self, path: Path) -> bool:
        return self._entry(path).get("verb") == self._verb

    def may_replace(self, job: Job) -> bool:
        """Whether the output came from this input, and nobody has changed it since."""
        entry = self._entry(job.target)
        same = self.made(job.target) and entry.get("input") == str(job.source.resolve())
        return same and entry.get("stamp") == _stamp(job.target)

    def is_current(self, job: Job) -> bool:
        entry = self._entry(job.target)
        if not self.may_replace(job) or entry.get("settings") != self._settings or (job.page and not job.page.exists()):
            return False
        return all(_stamp(path) == stamp for path, stamp in entry["read"].items())

    def expect(self, job: Job) -> None:
        """Note the input's state before it is read, in case an instrument is still adding to it."""
        self._before[job.source] = _stamp(job.source)

    def record(self, job: Job, outcome: FileOutcome) -> None:
        if outcome.error:
            return
        source = str(job.source.resolve())
        entry = {
            "output": job.target.name,
            "stamp": _stamp(job.target),
            "verb": self._verb,
            "input": source,
            "read": {path: _stamp(path) for path in outcome.read} | {source: self._before[job.source]},
            "settings": self._settings,
        }
        with (job.target.parent / NAME).open("a") as file:
            file.write(json.dumps(entry) + "\n")
