"""Runs a verb as the options that all verbs share ask, and says what happened to a single file."""

import shlex
from dataclasses import asdict
from pathlib import Path

from stillwave.cli import terminal
from stillwave.cli.events import SEPARATORS
from stillwave.cli.job import FileOutcome, Job
from stillwave.cli.planning import default_name, is_folder, is_many
from stillwave.cli.verb import Verb
from stillwave.core.atomic import sweep
from stillwave.core.errors import InputError
from stillwave.io.formats import header_for, writable


def start(task: Verb, words: list[str]) -> int:
    """Run `task`, which was typed as these `words`, and give the exit status."""
    for flag, suffixes in {"report": [".html", ".htm"], "events": [*SEPARATORS]}.items():
        if (path := getattr(task, flag)) and path.suffix.lower() not in suffixes:
            raise InputError(f"--{flag} is {path}; give a name that ends in {' or '.join(suffixes)}")
    if is_many(task.inputs):
        from stillwave.cli.batch import run_many

        return run_many(task, shlex.join(["stillwave", *words]))
    with terminal.showing_progress():
        outcome = _run_one(task, shlex.join(["stillwave", words[0], *["--force"] * (not task.force), *words[1:]]))
    if task.json:
        terminal.print_json(asdict(outcome))
    else:
        terminal.say(outcome.summary, f"{outcome.input} -> {outcome.output}, by {outcome.method}")
        terminal.print_table([task.row(figures) for figures in outcome.figures])
        terminal.say(*(f"note: {note}" for note in outcome.notes))
        terminal.say(*(f"{name}: {path}" for name in ("events", "report") if (path := getattr(outcome, name))))
    return 0


def _run_one(task: Verb, command: str) -> FileOutcome:
    source = header_for(Path(task.inputs[0]))
    if task.output is None or is_folder(task.output):
        target = Path(task.output or source.parent, default_name(source, task.suffix))
    else:
        target = Path(task.output)
    writable(target)
    if task.events and task.events.resolve() == target.resolve():
        raise InputError(f"--events is {task.events}, and so is the output; give them different names")
    job = Job(task, command, source, target, task.report, task.events)
    task.check()
    for path in job.outputs:
        sweep(path.parent)
    if not task.scheduler:
        return job.run()
    from stillwave.cli.workers import run_apart

    if (outcome := run_apart([job], 1, task.scheduler)[source]).error:
        raise InputError(f"{source}: {outcome.error}")
    return outcome
