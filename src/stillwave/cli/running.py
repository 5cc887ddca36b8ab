"""Runs a verb on one file or on many, and says what happened."""

import shlex
from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import typer

from stillwave.cli import terminal
from stillwave.cli.job import FileOutcome, Job, Task, failure, run, suffix_of
from stillwave.cli.ledger import Ledger
from stillwave.cli.planning import default_name, find_inputs, is_folder, is_many, place_outputs
from stillwave.core import progress
from stillwave.core.errors import InputError, check_count, check_positive
from stillwave.io.files import check_target
from stillwave.io.formats import Hints, header_for, writable


@dataclass(frozen=True)
class Request:
    """The options that all three verbs have."""

    inputs: list[str]
    output: str | None
    fs: float | None
    decimal: str | None
    encoding: str | None
    report: str | None
    json: bool
    force: bool
    jobs: int
    scheduler: str | None


def start(task: Task, context: typer.Context) -> int:
    """Run `task` as the command's other options ask, and give the exit status."""
    request = Request(**{name: context.params[name] for name in Request.__dataclass_fields__})
    check_count("--jobs", request.jobs, 1, 1024)
    if request.fs is not None:
        check_positive("--fs", request.fs)
    if request.report and Path(request.report).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report is {request.report}; give a name that ends in .html")
    many = is_many(request.inputs)
    command = shlex.join(["stillwave", *context.obj, *["--force"] * (not request.force and not many)])
    hints = Hints(request.fs, request.decimal, request.encoding)
    template = Job(
        task, Path(), Path(), hints, request.force, Path(request.report) if request.report else None, command
    )
    if template.page:
        from stillwave.report.page import is_index

        replaceable = request.force or (many and is_index(template.page))
        check_target(template.page, [*map(Path, request.inputs), *task.files()], replaceable)
    if many:
        return _run_many(template, request)
    job = _single_job(template, request)
    with terminal.showing_progress():
        outcome = _remote(job, request.scheduler) if request.scheduler else run(job)
    if request.json:
        terminal.print_json(asdict(outcome))
    else:
        _print_one(outcome)
    return 0


def _single_job(template: Job, request: Request) -> Job:
    source = header_for(Path(request.inputs[0]))
    if request.output is None or is_folder(request.output):
        target = Path(request.output or source.parent, default_name(source, suffix_of(template.task)))
    else:
        target = Path(request.output)
    writable(target)
    check_target(target, [source, *template.task.files()], request.force)
    template.task.check()
    return replace(template, source=source, target=target)


def _remote(job: Job, scheduler: str) -> FileOutcome:
    from stillwave.cli.workers import on_cluster

    [(_, outcome)] = on_cluster([job], scheduler)
    if outcome.error:
        raise InputError(f"{job.source}: {outcome.error}")
    return outcome


def _run_many(template: Job, request: Request) -> int:
    from stillwave.cli.workers import in_processes, on_cluster

    if request.output and not is_folder(request.output):
        raise InputError(f"-o is {request.output}, a file, but the input is several; give a folder, ending in /")
    folder = Path(request.output) if request.output else None
    ledger = Ledger(template)
    sources, root = find_inputs(request.inputs, folder)
    placed, outcomes = place_outputs(sources, root, folder, ledger, template.task)
    jobs = []
    for source, target in placed.items():
        job = replace(template, source=source, target=target, page=template.page and Path(f"{target}.html"))
        if not request.force and ledger.is_current(job):
            outcomes[source] = FileOutcome(str(source), "skipped", str(target), str(job.page) if job.page else None)
            continue
        job = replace(job, overwrite=request.force or ledger.may_replace(job))
        try:
            for path in filter(None, (target, job.page)):
                check_target(path, [], job.overwrite)
            ledger.expect(job)
            jobs.append(job)
        except InputError as error:
            outcomes[source] = failure(source, terminal.explain(error))
    if jobs and not request.scheduler and request.jobs == 1:
        template.task.check()
    with terminal.showing_progress():
        finished = on_cluster(jobs, request.scheduler) if request.scheduler else in_processes(jobs, request.jobs)
        for count, (job, outcome) in enumerate(finished, 1):
            outcomes[job.source] = outcome
            ledger.record(job, outcome)
            progress.report("Files", count / len(jobs))
    return _conclude([outcomes[source] for source in sources if source in outcomes], template, request.json)


def _conclude(outcomes: list[FileOutcome], template: Job, as_json: bool) -> int:
    rows = [(o.input, o.status, o.error or o.output or "") for o in outcomes]
    if template.page:
        from stillwave.report.page import save_index

        save_index(template.page, template.command, [(*row, o.report) for row, o in zip(rows, outcomes, strict=True)])
    counts = Counter(outcome.status for outcome in outcomes)
    if as_json:
        terminal.print_json([asdict(outcome) for outcome in outcomes])
    else:
        terminal.print_table(("input", "status", "output or reason"), rows)
        for note, count in Counter(note for outcome in outcomes for note in set(outcome.notes)).most_common(8):
            print(f"note ({count} of {len(outcomes)}): {terminal.printable(note)}")
        print(", ".join(f"{count} {status}" for status, count in sorted(counts.items())))
    return terminal.fail(f"{counts['failed']} of {len(outcomes)} files failed", 2) if counts["failed"] else 0


def _print_one(outcome: FileOutcome) -> None:
    print(terminal.printable(outcome.summary))
    print(terminal.printable(f"{outcome.input} -> {outcome.output}, by {outcome.method}"))
    rows = [_row(figures) for figures in outcome.figures]
    terminal.print_table(list(rows[0]), [list(row.values()) for row in rows])
    for note in outcome.notes:
        print(f"note: {terminal.printable(note)}")
    if outcome.report:
        print(f"report: {terminal.printable(outcome.report)}")


def _row(figures: dict[str, Any]) -> dict[str, str]:
    if "reliability" in figures:
        removed = "removed" * figures["removed"]
        shown = {"source": figures["source"], "reliability": f"{figures['reliability']:.2f}"}
        return {**shown, "strongest in": figures["strongest_in"], "": removed}
    return {
        "channel": figures["name"],
        "samples": f"{figures['samples']:,}",
        "rate": f"{figures['fs']:g} Hz" if figures["fs"] else "-",
        "removed (RMS)": f"{figures['removed']:.3g} {figures['unit']}".strip(),
        "of the input": f"{figures['share']:.1%}",
    }
