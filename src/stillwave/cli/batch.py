"""Runs a verb on many files, does only what earlier runs left to do, and says what happened."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from stillwave.cli import terminal
from stillwave.cli.events import join_events
from stillwave.cli.job import FileOutcome, Job, failure
from stillwave.cli.ledger import Ledger, publish, stamp
from stillwave.cli.planning import default_name, find_inputs, is_folder
from stillwave.cli.verb import Verb
from stillwave.cli.workers import run_apart
from stillwave.core.atomic import Draft, sweep
from stillwave.core.errors import InputError
from stillwave.io.files import check_target

_MOST_NOTES = 8


def run_many(task: Verb, command: str) -> int:
    if task.output and not is_folder(task.output):
        raise InputError(f"-o is {task.output}, a file, but the input is several; give a folder, ending in /")
    ledger, (sources, root) = Ledger(), find_inputs(task.inputs, task.output)
    inputs, outcomes = _true_inputs(task, sources, ledger)
    jobs, clashes = _jobs(task, command, inputs, root)
    _check_overviews(task, [*inputs, *outcomes, *task.files()], jobs, ledger)
    outcomes |= clashes | {job.source: outcome for job in jobs if (outcome := _already_done(job, ledger))}
    try:
        with terminal.showing_progress():
            outcomes |= run_apart([job for job in jobs if job.source not in outcomes], task.jobs, task.scheduler)
    finally:
        for place in {path.parent for path in (task.report, task.events, *(job.target for job in jobs)) if path}:
            sweep(place)
    listed = [outcomes[source] for source in sources if source in outcomes]
    _write_overviews(task, command, listed)
    return _conclude(listed, task.json)


def _true_inputs(task: Verb, sources: Sequence[Path], ledger: Ledger) -> tuple[list[Path], dict[Path, FileOutcome]]:
    """Without the outputs of earlier runs, and the files that options name, such as a reference.

    A file that is named outright always has an outcome, and is treated again unless its source is in the batch too.
    """
    options, named = {path.resolve() for path in task.files()}, set(map(Path, task.inputs))
    at_hand, inputs, skipped = {str(source.resolve()) for source in sources}, [], {}
    for source in sources:
        made, verbs = ledger.entry(source), ["events"] if source in named else ["events", task.verb]
        is_product = made and (made["output"] != source.name or made.get("verb") in verbs or made["input"] in at_hand)
        if source.resolve() not in options and not is_product:
            inputs.append(source)
        elif source in named:
            reason = "an earlier run made it" if is_product else "an option names it"
            skipped[source] = FileOutcome(str(source), "skipped", reason=reason)
    if not inputs:
        raise InputError("all these files are outputs of an earlier run, or named in options; give the recordings")
    return inputs, skipped


def _jobs(task: Verb, command: str, inputs: Sequence[Path], root: Path) -> tuple[list[Job], dict[Path, FileOutcome]]:
    """A job for each input whose output has a name of its own, and the outcome of the others."""
    originals = {path.with_name(default_name(path, end)): path for path in inputs for end in ("clean", "sources")}
    jobs, clashes, namesakes = dict[Path, Job](), {}, defaultdict(list)
    for source in inputs:
        namesakes[source.resolve().with_suffix("")].append(source.absolute())
    for source in inputs:
        folder = Path(task.output, os.path.relpath(source.absolute().parent, root)) if task.output else source.parent
        key = (target := folder / default_name(source, task.suffix)).resolve()
        if source in originals:
            reason = f"it is named as the output of {originals[source]}"
            clashes[source] = FileOutcome(str(source), "skipped", reason=reason)
        elif key in jobs:
            clashes[source] = failure(source, f"{jobs[key].source} also gives {target}; rename one, or run it alone")
        else:
            page, events = task.report and Path(f"{target}.html"), task.events and Path(f"{target}.events.csv")
            index = task.report and Path(os.path.relpath(task.report, folder))
            jobs[key] = Job(task, command, source, target, page, events, index, namesakes[key.with_suffix("")])
    return [*jobs.values()], clashes


def _already_done(job: Job, ledger: Ledger) -> FileOutcome | None:
    """The outcome of a job that would change nothing."""
    made = ledger.entry(job.target)
    with suppress(KeyError, TypeError):  # there may be no entry, or a damaged one
        files = [*job.outputs, *(job.target.parent / name for name in made["beside"])]
        alike = made["settings"] == job.task.fingerprint and str(job.source.resolve()) in made["read"]
        unchanged = all(stamp(path) == was for path, was in made["read"].items())
        if alike and unchanged and all(ledger.entry(path) is made for path in files) and not job.task.force:
            return job.outcome("skipped", reason="its output is up to date", **made["said"])
    return None


def _check_overviews(task: Verb, inputs: list[Path], jobs: Sequence[Job], ledger: Ledger) -> None:
    """The index and the table of all events replace only their own kind, unless forced."""
    outputs = {path.resolve() for job in jobs for path in job.outputs}
    for path in (task.report, task.events):
        if path and path.resolve() in outputs:
            raise InputError(f"{path} is also the name of one file's output; choose another")
    if task.report:
        from stillwave.report.page import is_index

        check_target(task.report, inputs, task.force or is_index(task.report))
    if task.events:
        check_target(task.events, inputs, task.force or ledger.has_made(task.events, "events", ""))


def _write_overviews(task: Verb, command: str, outcomes: Sequence[FileOutcome]) -> None:
    if task.report:
        from stillwave.report.page import save_index

        save_index(task.report, command, [(o.input, o.status, _result(o), o.report) for o in outcomes])
    if table := task.events:
        table.parent.mkdir(parents=True, exist_ok=True)
        with Draft() as draft:
            join_events(draft.path_for(table), {o.input: Path(o.events) for o in outcomes if o.events})
            publish(draft, table, verb="events", input="")


def _result(outcome: FileOutcome) -> str:
    """Why a file failed or was skipped, what was achieved, and where it is."""
    reason = outcome.reason and f"{outcome.reason[0].upper()}{outcome.reason[1:]}."
    return outcome.error or " ".join(filter(None, [reason, outcome.summary, outcome.output and f"-> {outcome.output}"]))


def _conclude(outcomes: Sequence[FileOutcome], as_json: bool) -> int:
    counts = Counter(outcome.status for outcome in outcomes)
    if as_json:
        terminal.print_json([asdict(outcome) for outcome in outcomes])
    else:
        terminal.print_table([{"input": o.input, "status": o.status, "result": _result(o)} for o in outcomes])
        notes = Counter(note for outcome in outcomes for note in dict.fromkeys(outcome.notes))
        terminal.say(*(f"note ({count} of {len(outcomes)}): {note}" for note, count in notes.most_common(_MOST_NOTES)))
        print(", ".join(f"{count} {status}" for status, count in sorted(counts.items())))
    return terminal.fail(f"{counts['failed']} of {len(outcomes)} files failed", 2) if counts["failed"] else 0
