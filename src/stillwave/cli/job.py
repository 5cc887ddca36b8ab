"""One file, from reading to writing. The same function runs here, in a local process or on a cluster."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from stillwave.cli import terminal
from stillwave.core import progress

if TYPE_CHECKING:
    from stillwave.core.recording import Recording
    from stillwave.core.results import Result
    from stillwave.io.formats import Hints

_BYTES_PER_SAMPLE = 36


@dataclass(frozen=True, eq=False)
class Treated:
    """The whole recording to write, the verb's result, and a few figures for each channel or source."""

    recording: "Recording"
    result: "Result"
    figures: list[dict[str, Any]]
    notes: list[str]
    sources: list[Path] = field(default_factory=list)
    """The further files that were read."""
    without: tuple[int, ...] = ()
    """The sources that were taken out."""


class Task(Protocol):
    """A verb with its options, in plain values that can be sent to another process."""

    verb: ClassVar[str]

    def check(self) -> None:
        """Refuse options that no file could satisfy."""

    def files(self) -> list[Path]:
        """The files that the options name."""

    def apply(self, recording: "Recording", job: "Job") -> Treated: ...


def suffix_of(task: Task) -> str:
    """What ends the default name of an output. A task that writes no cleaned copy has a `suffix` of its own."""
    return getattr(task, "suffix", "clean")


@dataclass(frozen=True)
class Job:
    task: Task
    source: Path
    target: Path
    hints: "Hints"
    overwrite: bool = False
    page: Path | None = None
    command: str = ""


@dataclass(frozen=True)
class FileOutcome:
    """What happened to one file. `status` is "done", "unchanged" (the verb could not help), "skipped" or "failed"."""

    input: str
    status: str
    output: str | None = None
    report: str | None = None
    error: str | None = None
    ok: bool | None = None
    summary: str | None = None
    method: str | None = None
    notes: list[str] = field(default_factory=list)
    figures: list[dict[str, Any]] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    read: list[str] = field(default_factory=list)
    """Every file that the result depends on."""


def run(job: Job) -> FileOutcome:
    from stillwave.core.atomic import atomic_write
    from stillwave.io import read
    from stillwave.io.files import store
    from stillwave.io.limits import check_memory

    began = time.perf_counter()
    recording = read(job.source, fs=job.hints.fs, decimal=job.hints.decimal, encoding=job.hints.encoding)
    check_memory(_BYTES_PER_SAMPLE * sum(len(channel.samples) for channel in recording.channels), str(job.source))
    treated = job.task.apply(recording, job)
    output, result = treated.recording, treated.result
    notes = [terminal.in_flags(note) for note in (*output.notes, *treated.notes, *result.notes)]
    sources = [*recording.details["sources"], *treated.sources, *job.task.files()]
    summary = {
        "ok": result.ok,
        "summary": terminal.in_flags(result.summary),
        "method": result.method,
        "settings": result.settings,
        "figures": treated.figures,
    }
    page = None
    if job.page:
        from stillwave.report import render

        page = render(result, title=job.source.name, command=job.command, notes=notes, without=treated.without)
    del recording, treated, result  # a long recording needs the room for writing
    progress.report("Writing", 1)
    job.target.parent.mkdir(parents=True, exist_ok=True)
    if job.page and page:
        job.page.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(job.page) as scratch:
            scratch.write_text(page, encoding="utf-8", errors="replace")
            notes += store(job.target, output, overwrite=job.overwrite, protected=sources)
    else:
        notes += store(job.target, output, overwrite=job.overwrite, protected=sources)
    return FileOutcome(
        str(job.source),
        "done" if summary["ok"] or job.task.verb == "separate" else "unchanged",
        str(job.target),
        str(job.page) if job.page else None,
        notes=notes,
        seconds=round(time.perf_counter() - began, 3),
        read=[str(source.resolve()) for source in sources],
        **terminal.plain(summary),
    )


def attempt(job: Job, threads: int | None = None) -> FileOutcome:
    """`run` as one file of many: a failure is its outcome, and stops no other."""
    from stillwave.core.parallel import limit_threads, thread_count

    try:
        with limit_threads(threads or thread_count()), progress.listening(lambda task, done: None):
            return run(job)
    except Exception as error:
        return failure(job.source, terminal.explain(error).removeprefix(f"{job.source}: "))


def failure(source: Path, message: str) -> FileOutcome:
    return FileOutcome(str(source), "failed", error=message)


def cleaning_figures(before: "Recording", removed: "Recording") -> list[dict[str, Any]]:
    """For each channel, the deviation of what was removed, in its unit and as a share of its own."""
    from stillwave.report.numbers import deviation

    figures = []
    for channel, taken in zip(before.channels, removed.channels, strict=True):
        size, whole = deviation(taken.samples), deviation(channel.samples)
        about = {"name": channel.name, "unit": channel.unit, "fs": channel.fs, "samples": len(channel.samples)}
        figures.append({**about, "removed": size, "share": size / whole if whole else 0.0})
    return figures
