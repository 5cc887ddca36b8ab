"""One file, from reading to writing. The same function runs here, in a local process or on a cluster."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stillwave.cli import ledger, terminal
from stillwave.cli.events import write_events
from stillwave.cli.verb import Verb
from stillwave.core import progress
from stillwave.core.atomic import Draft
from stillwave.io.files import check_target, draft_recording, open_recording


@dataclass(frozen=True)
class FileOutcome:
    """What happened to one file. `status` is "done", "unchanged" (the verb could not help), "skipped" or "failed"."""

    input: str
    status: str
    output: str | None = None
    report: str | None = None
    events: str | None = None
    error: str | None = None
    reason: str | None = None
    """Why it was skipped."""
    ok: bool | None = None
    summary: str | None = None
    method: str | None = None
    notes: list[str] = field(default_factory=list)
    figures: list[dict[str, Any]] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    read: list[str] = field(default_factory=list)
    """Every file that the result depends on."""


def failure(source: Path, message: str) -> FileOutcome:
    return FileOutcome(str(source), "failed", error=message)


@dataclass(frozen=True)
class Job:
    task: Verb
    command: str
    source: Path
    target: Path
    page: Path | None
    events: Path | None
    index: Path | None = None
    """The page that lists all files of a batch, seen from this one's page."""
    namesakes: Sequence[Path] | None = None
    """In a batch, the other inputs whose names this job's files could have. None for a single file."""

    @property
    def outputs(self) -> list[Path]:
        return [path for path in (self.target, self.page, self.events) if path]

    def outcome(self, status: str, **facts: Any) -> FileOutcome:
        page, events = (str(path) if path else None for path in (self.page, self.events))
        return FileOutcome(str(self.source), status, str(self.target), page, events, **facts)

    def check(self, paths: Iterable[Path], read: Iterable[Path] = ()) -> None:
        """Refuse to touch an input, or a file that the user has not given up. A batch may replace what it made."""
        inputs = [self.source, *self.task.files(), *(self.namesakes or ()), *read]
        made = ledger.Ledger(about=self.target.name)
        for path in paths:
            own = self.namesakes is not None and made.has_made(path, self.task.verb, str(self.source.resolve()))
            check_target(path, inputs, self.task.force or own)

    def run(self) -> FileOutcome:
        began, task = time.perf_counter(), self.task
        self.check(self.outputs)
        as_read = ledger.stamp(self.source)  # an instrument may still be adding to it
        treated = task.apply(open_recording(self.source, task.hints), self.target)
        output, result = treated.recording, treated.result
        sources = [path.resolve() for path in (*output.details["sources"], *treated.sources, *task.files())]
        summary, notes = terminal.in_flags(result.summary), [*map(terminal.in_flags, (*output.notes, *result.notes))]
        said = {"ok": bool(result.ok), "summary": summary, "method": result.method, "notes": notes}
        details = terminal.plain({"figures": treated.figures, "settings": result.settings, "read": sources})
        progress.report("Writing", 1)
        for path in self.outputs:
            path.parent.mkdir(parents=True, exist_ok=True)
        with Draft() as draft:
            if self.events:
                timed = bool(result.fs) or len({channel.fs for channel in output.channels}) > 1
                write_events(draft.path_for(self.events), result.events, "s" if timed else "samples")
            shown = self.page and result
            del treated, result  # a long recording needs the room for writing
            notes += map(terminal.in_flags, draft_recording(draft, self.target, output))
            if self.page and shown:
                from stillwave.report import save

                page = {"title": self.source.name, "command": self.command, "index": self.index}
                more = task.on_page(shown, self.source, self.target, self.page)
                save(draft.path_for(self.page), shown, summary=summary, notes=notes, **page, **more)
            self.check(draft.affected(), sources)
            if self.namesakes is None:
                draft.publish()
            else:
                origin = str(self.source.resolve())
                read = {str(path): ledger.stamp(path) for path in sources} | {origin: as_read}
                made = {"verb": task.verb, "input": origin, "settings": task.fingerprint}
                ledger.publish(draft, self.target, **made, read=read, said=said)
        seconds = round(time.perf_counter() - began, 3)
        return self.outcome("done" if said["ok"] else "unchanged", **said, **details, seconds=seconds)
