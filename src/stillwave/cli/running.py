"""Runs a verb as the options that all verbs share ask, and says what happened to a single file."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stillwave.cli import terminal
from stillwave.cli.events import SEPARATORS
from stillwave.cli.job import FileOutcome, Job, run
from stillwave.cli.planning import default_name, is_folder, is_many
from stillwave.cli.verb import Verb
from stillwave.core.atomic import sweep
from stillwave.core.errors import InputError
from stillwave.data.units import in_hertz
from stillwave.io.formats import header_for, writable


def start(task: Verb, words: list[str]) -> int:
    """Run `task`, which was typed as these `words`, and give the exit status."""
    for flag, path, suffixes in (
        ("--report", task.report, [".html", ".htm"]),
        ("--events", task.events, [*SEPARATORS]),
    ):
        if path and path.suffix.lower() not in suffixes:
            raise InputError(f"{flag} is {path}; give a name that ends in {' or '.join(suffixes)}")
    if is_many(task.inputs):
        from stillwave.cli.batch import run_many

        return run_many(task, shlex.join(["stillwave", *words]))
    job = _single_job(task, shlex.join(["stillwave", words[0], *["--force"] * (not task.force), *words[1:]]))
    with terminal.showing_progress():
        outcome = _remote(job, task.scheduler) if task.scheduler else run(job)
    if task.json:
        terminal.print_json(asdict(outcome))
    else:
        _print_one(outcome)
    return 0


def _single_job(task: Verb, command: str) -> Job:
    source = header_for(Path(task.inputs[0]))
    if task.output is None or is_folder(task.output):
        target = Path(task.output or source.parent, default_name(source, task.suffix))
    else:
        target = Path(task.output)
    writable(target)
    job = Job(task, source, target, task.report, task.events, command)
    if job.events and job.events.resolve() == target.resolve():
        raise InputError(f"--events is {job.events}, and so is the output; give them different names")
    job.check(job.outputs)
    task.check()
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
