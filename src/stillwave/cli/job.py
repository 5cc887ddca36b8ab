"""One file, from reading to writing. The same function runs here, in a local process or on a cluster."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from stillwave.cli import terminal
from stillwave.cli.events import write_events
from stillwave.cli.ledger import Claim, stamp
from stillwave.cli.verb import Treated, Verb
from stillwave.core import progress
from stillwave.core.atomic import Draft
from stillwave.io.files import check_target, draft_recording, open_recording


@dataclass(frozen=True)
class Job:
    task: Verb
    source: Path
    target: Path
    page: Path | None = None
    events: Path | None = None
    command: str = ""
    index: Path | None = None
    """The page that lists all files of a batch, seen from this one's page."""
    claim: Claim | None = None
    """In a batch, the right to replace what earlier runs made."""
    protected: tuple[Path, ...] = ()
    """Other inputs of the batch, whose names this job's files could have."""

    @property
    def outputs(self) -> list[Path]:
        return [path for path in (self.target, self.page, self.events) if path]

    def check(self, paths: Iterable[Path], read: Iterable[Path] = ()) -> None:
        """Refuse to touch any of `paths` that is an input, or that the user has not given up."""
        paths, inputs = list(paths), [self.source, *self.task.files(), *self.protected, *read]
        for path in paths:
            check_target(path, inputs, overwrite=True)
        for path in self.claim.foreign(paths) if self.claim and not self.task.force else paths:
            check_target(path, [], self.task.force)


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


_REMEMBERED = ("ok", "summary", "method", "notes")


def run(job: Job) -> FileOutcome:
    began = time.perf_counter()
    job.check(job.outputs)
    as_read = stamp(job.source)  # an instrument may still be adding to it
    treated = job.task.apply(open_recording(job.source, job.task.hints), job.target)
    sources = [*treated.recording.details["sources"], *treated.sources, *job.task.files()]
    outcome, output = _outcome(job, treated, sources), treated.recording
    progress.report("Writing", 1)
    for path in job.outputs:
        path.parent.mkdir(parents=True, exist_ok=True)
    with Draft() as draft:
        if job.events:
            timed = bool(treated.result.fs) or len({channel.fs for channel in output.channels}) > 1
            write_events(draft.path_for(job.events), treated.result.events, "s" if timed else "samples")
        shown = treated if job.page else None
        del treated  # a long recording needs the room for writing
        outcome.notes.extend(map(terminal.in_flags, draft_recording(draft, job.target, output)))
        if job.page and shown:
            draft.path_for(job.page).write_text(_page(job, shown, outcome), encoding="utf-8", errors="replace")
        job.check(draft.affected(), sources)
        if job.claim:
            read = {path: stamp(path) for path in outcome.read} | {job.claim.input: as_read}
            said = {name: getattr(outcome, name) for name in _REMEMBERED}
            job.claim.publish(
                draft, {"read": read, "settings": job.task.fingerprint, "index": str(job.index), "said": said}
            )
        else:
            draft.publish()
    return replace(outcome, seconds=round(time.perf_counter() - began, 3))


def _outcome(job: Job, treated: Treated, sources: list[Path]) -> FileOutcome:
    result = treated.result
    return outcome_of(
        job,
        "done" if result.ok else "unchanged",
        ok=bool(result.ok),
        summary=terminal.in_flags(result.summary),
        method=result.method,
        notes=[terminal.in_flags(note) for note in (*treated.recording.notes, *treated.notes, *result.notes)],
        figures=terminal.plain(treated.figures),
        settings=terminal.plain(result.settings),
        read=[str(source.resolve()) for source in sources],
    )


def outcome_of(job: Job, status: str, **facts: Any) -> FileOutcome:
    page, events = (str(path) if path else None for path in (job.page, job.events))
    return FileOutcome(str(job.source), status, str(job.target), page, events, **facts)


def _page(job: Job, treated: Treated, outcome: FileOutcome) -> str:
    from stillwave.report import render

    return render(
        treated.result,
        title=job.source.name,
        command=job.command,
        summary=outcome.summary,
        notes=outcome.notes,
        without=treated.without,
        index=job.index,
        output=job.target,
        page=job.page,
    )


def failure(source: Path, message: str) -> FileOutcome:
    return FileOutcome(str(source), "failed", error=message)
