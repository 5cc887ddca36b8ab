"""Runs a verb as the options that all verbs share ask, and says what happened to a single file."""

import shlex
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import typer

from stillwave.cli import terminal
from stillwave.cli.events import SEPARATORS
from stillwave.cli.job import FileOutcome, Job, Task, run, suffix_of
from stillwave.cli.planning import default_name, is_folder, is_many
from stillwave.core.atomic import sweep
from stillwave.core.errors import InputError, check_count, check_positive
from stillwave.data.declared import Declared
from stillwave.data.units import in_hertz
from stillwave.io.formats import Hints, header_for, writable

Request = SimpleNamespace
"""The command's options. All three verbs have those that are used here."""


def start(task: Task, context: typer.Context) -> int:
    """Run `task` as the command's other options ask, and give the exit status."""
    request = Request(**context.params)
    check_count("--jobs", request.jobs, 1, 1024)
    if request.fs is not None:
        check_positive("--fs", request.fs)
    many = is_many(request.inputs)
    template = Job(
        task,
        Path(),
        Path(),
        Hints(
            request.fs,
            request.decimal,
            request.encoding,
            Declared.from_flags(request.time, request.by, request.na_values),
        ),
        request.force,
        page=_path("--report", request.report, [".html", ".htm"]),
        events=_path("--events", request.events, list(SEPARATORS)),
        command=shlex.join(
            ["stillwave", *context.obj[:1], *["--force"] * (not request.force and not many), *context.obj[1:]]
        ),
    )
    if many:
        from stillwave.cli.batch import run_many

        return run_many(template, request)
    job = _single_job(template, request)
    with terminal.showing_progress():
        outcome = _remote(job, request.scheduler) if request.scheduler else run(job)
    if request.json:
        terminal.print_json(asdict(outcome))
    else:
        _print_one(outcome)
    return 0


def _path(flag: str, name: str | None, suffixes: list[str]) -> Path | None:
    if name and Path(name).suffix.lower() not in suffixes:
        raise InputError(f"{flag} is {name}; give a name that ends in {' or '.join(suffixes)}")
    return Path(name) if name else None


def _single_job(template: Job, request: Request) -> Job:
    source = header_for(Path(request.inputs[0]))
    if request.output is None or is_folder(request.output):
        target = Path(request.output or source.parent, default_name(source, suffix_of(template.task)))
    else:
        target = Path(request.output)
    writable(target)
    job = replace(template, source=source, target=target)
    if job.events and job.events.resolve() == target.resolve():
        raise InputError(f"--events is {job.events}, and so is the output; give them different names")
    job.check(job.outputs)
    job.task.check()
    for folder in {path.parent for path in job.outputs}:
        sweep(folder)
    return job


def _remote(job: Job, scheduler: str) -> FileOutcome:
    from stillwave.cli.workers import on_cluster

    [(_, outcome)] = on_cluster([job], scheduler)
    if outcome.error:
        raise InputError(f"{job.source}: {outcome.error}")
    return outcome


def _print_one(outcome: FileOutcome) -> None:
    print(terminal.printable(outcome.summary))
    print(terminal.printable(f"{outcome.input} -> {outcome.output}, by {outcome.method}"))
    rows = [_row(figures) for figures in outcome.figures]
    terminal.print_table(list(rows[0]), [list(row.values()) for row in rows])
    for note in outcome.notes:
        print(f"note: {terminal.printable(note)}")
    for name, path in (("events", outcome.events), ("report", outcome.report)):
        if path:
            print(f"{name}: {terminal.printable(path)}")


def _row(figures: dict[str, Any]) -> dict[str, str]:
    if "reliability" in figures:
        removed = "removed" * figures["removed"]
        shown = {"source": figures["source"], "reliability": f"{figures['reliability']:.2f}"}
        shown |= {"label": figures["label"] or "-"} if "label" in figures else {}
        return {**shown, "strongest in": figures["strongest_in"], "": removed}
    return {
        "channel": figures["name"],
        "samples": f"{figures['samples']:,}",
        "rate": in_hertz(figures["fs"]) if figures["fs"] else "-",
        "removed (RMS)": f"{figures['removed']:.3g} {figures['unit']}".strip(),
        "of the power": f"{figures['share'] ** 2:.1%}",
    }
