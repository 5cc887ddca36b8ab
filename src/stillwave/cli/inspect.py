"""`stillwave inspect`."""

import shlex
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import stillwave as sw
from stillwave.cli import choices, terminal
from stillwave.cli.options import ReadingFiles
from stillwave.core.errors import InputError
from stillwave.core.notes import Note, Option


@dataclass(kw_only=True)
class Inspect(ReadingFiles):
    """Measure the noise, and give the command that would treat it."""

    def run(self, words: list[str]) -> int:
        from stillwave.cli.planning import find_inputs, is_many

        many, found = is_many(self.inputs), []
        for source in find_inputs(self.inputs)[0] if many else [Path(self.inputs[0])]:
            try:
                with terminal.showing_progress():
                    found.append(_examine(source, self))
            except InputError as error:
                if not many:
                    raise
                found.append({"input": str(source), "error": terminal.explain(error)})
            if not self.json:
                _print(found[-1])
        if self.json:
            terminal.print_json(found if many else found[0])
        failed = sum("error" in entry for entry in found)
        return terminal.fail(f"{failed} of {len(found)} files failed", 2) if failed else 0


def _examine(source: Path, options: Inspect) -> dict[str, Any]:
    from stillwave.data.recording import loaded
    from stillwave.io.files import open_recording

    recording = loaded(open_recording(source, options.hints))
    inspection = sw.inspect(recording, channels=options.channels and choices.named(recording, options.channels))
    units, notes = {channel.name: channel.unit for channel in recording.channels}, [*recording.notes, *inspection.notes]
    # One command writes one file, so it takes all that any channel needs.
    wanted = {key: value for found in inspection.channels for key, value in found.options.items()}
    if "noise" in wanted:
        doubt = "The coloured floor or the bursts may be the signal (EEG, vibration, events). If so, leave out "
        notes.append(Note(doubt, Option("noise"), "."))
    flags = [terminal.flag(Option(key, value)) for key, value in wanted.items()]
    return {
        "input": str(source),
        "start": recording.start,
        "annotations": len(recording.annotations),
        "schema": inspection.schema,
        "channels": [{**asdict(c), "unit": units.get(c.name, ""), "found": c.described()} for c in inspection.channels],
        "notes": [terminal.in_flags(note) for note in notes],
        "command": " ".join([shlex.join(options.command("denoise", source)), *flags]),
    }


def _print(entry: dict[str, Any]) -> None:
    terminal.say(entry.get("error", entry["input"]))
    if "error" not in entry:
        if columns := ", ".join(f"{name} ({role})" for name, role in entry["schema"].items()):
            terminal.say(f"columns: {columns}")
        terminal.print_table(
            [{**terminal.about(c), "unit": c["unit"] or "-", "found": c["found"]} for c in entry["channels"]]
        )
        terminal.say(*(f"note: {note}" for note in entry["notes"]), f"to treat it: {entry['command']}")
    print()
