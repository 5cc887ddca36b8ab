"""Runs a verb on many files, does only what earlier runs left to do, and says what happened."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path

from stillwave.cli import terminal
from stillwave.cli.events import join_events
from stillwave.cli.job import FileOutcome, Job, outcome_of
from stillwave.cli.ledger import Claim, Ledger
from stillwave.cli.planning import find_inputs, is_folder, place_outputs
from stillwave.cli.verb import Verb
from stillwave.cli.workers import in_processes, on_cluster
from stillwave.core import progress
from stillwave.core.atomic import Draft, sweep
from stillwave.core.errors import InputError
from stillwave.io.files import check_target

_MOST_NOTES = 8


def run_many(task: Verb, command: str) -> int:
    if task.output and not is_folder(task.output):
        raise InputError(f"-o is {task.output}, a file, but the input is several; give a folder, ending in /")
    folder, ledger = Path(task.output) if task.output else None, Ledger()
    sources, root = find_inputs(task.inputs, folder)
    placed, outcomes = place_outputs(task, sources, root, folder, ledger)
    jobs = _jobs(task, command, placed, [*placed, *outcomes], ledger)
    _check_overviews(task, [*placed, *outcomes, *task.files()], jobs)
    outcomes |= {job.source: outcome for job in jobs if (outcome := _already_done(job, ledger))}
    waiting = [job for job in jobs if job.source not in outcomes]
    finished = on_cluster(waiting, task.scheduler) if task.scheduler else in_processes(waiting, task.jobs)
    try:
        with terminal.showing_progress(), closing(finished):
            for count, (job, outcome) in enumerate(finished, 1):
                outcomes[job.source] = outcome
                progress.report("Files", count / len(waiting))
    finally:
        for place in {path.parent for path in (task.report, task.events, *placed.values()) if path}:
            sweep(place)
    listed = [outcomes[source] for source in sources if source in outcomes]
    _write_overviews(task, command, listed)
    return _conclude(listed, task.json)


def _jobs(task: Verb, command: str, placed: dict[Path, Path], inputs: Iterable[Path], ledger: Ledger) -> list[Job]:
    """Each file's page and table of events lie beside its output."""
    namesakes = defaultdict(list)
    for path in inputs:
        namesakes[path.resolve().with_suffix("")].append(path.absolute())
    return [
        Job(
            task,
            source,
            target,
            command=command,
            page=task.report and Path(f"{target}.html"),
            events=task.events and Path(f"{target}.events.csv"),
            index=task.report and Path(os.path.relpath(task.report, target.parent)),
            claim=ledger.claim(target, task.verb, str(source.resolve())),
            protected=tuple(namesakes[target.resolve().with_suffix("")]),
        )
        for source, target in placed.items()
    ]


def _already_done(job: Job, ledger: Ledger) -> FileOutcome | None:
    facts = job.claim and not job.task.force and ledger.current(job.claim, job.task.fingerprint, job.outputs)
    if not facts or (job.page and facts.get("index") != str(job.index)):
        return None
    with suppress(KeyError, TypeError):  # the ledger's line may be damaged
        return outcome_of(job, "skipped", reason="its output is up to date", **facts["said"])
    return None


def _check_overviews(task: Verb, inputs: list[Path], jobs: Sequence[Job]) -> None:
    """The index and the table of all events replace only their own kind, unless forced."""
    outputs = {path.resolve() for job in jobs for path in job.outputs}
    for path in (task.report, task.events):
        if path and path.resolve() in outputs:
            raise InputError(f"{path} is also the name of one file's output; choose another")
    if task.report:
        from stillwave.report.page import is_index

        check_target(task.report, inputs, task.force or is_index(task.report))
    if table := task.events:
        check_target(table, inputs, task.force or not Claim(table, "events", "").foreign([table]))


def _write_overviews(task: Verb, command: str, outcomes: Sequence[FileOutcome]) -> None:
    if task.report:
        from stillwave.report.page import save_index

        save_index(task.report, command, [(o.input, o.status, _result(o), o.report) for o in outcomes])
    if table := task.events:
        table.parent.mkdir(parents=True, exist_ok=True)
        with Draft() as draft:
            join_events(draft.path_for(table), {o.input: Path(o.events) for o in outcomes if o.events})
            Claim(table, "events", "").publish(draft, {})


def _result(outcome: FileOutcome) -> str:
    """Why a file failed or was skipped, what was achieved, and where it is."""
    reason = outcome.reason and f"{outcome.reason[0].upper()}{outcome.reason[1:]}."
    return outcome.error or " ".join(filter(None, [reason, outcome.summary, outcome.output and f"-> {outcome.output}"]))


def _conclude(outcomes: Sequence[FileOutcome], as_json: bool) -> int:
    counts = Counter(outcome.status for outcome in outcomes)
    if as_json:
        terminal.print_json([asdict(outcome) for outcome in outcomes])
    else:
        terminal.print_table(("input", "status", "result"), [(o.input, o.status, _result(o)) for o in outcomes])
        notes = Counter(note for outcome in outcomes for note in dict.fromkeys(outcome.notes))
        for note, count in notes.most_common(_MOST_NOTES):
            print(f"note ({count} of {len(outcomes)}): {terminal.printable(note)}")
        print(", ".join(f"{count} {status}" for status, count in sorted(counts.items())))
    return terminal.fail(f"{counts['failed']} of {len(outcomes)} files failed", 2) if counts["failed"] else 0
