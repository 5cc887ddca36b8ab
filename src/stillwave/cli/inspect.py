"""`stillwave inspect`."""

import os
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import stillwave as sw
from stillwave.cli import choices, terminal
from stillwave.cli.options import ReadingFiles
from stillwave.core.errors import InputError
from stillwave.core.notes import Note, Option

_FINDINGS = ("noise", "colour", "snr", "hum", "drift", "spikes", "gaps", "clipped")
_RARE_FINDINGS = ("wide_spikes", "bursts", "codes")


@dataclass(kw_only=True)
class Inspect(ReadingFiles):
    """Measure the noise, and give the command that would treat it."""

    def run(self, words: list[str]) -> int:
        from stillwave.cli.planning import find_inputs, is_many

        many, found = is_many(self.inputs), []
        for source in find_inputs(self.inputs, None)[0] if many else [Path(self.inputs[0])]:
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
    positions, notes = choices.chosen(recording, options.channels)
    chosen = recording.select(*positions)
    left = {channel.name: "left as it is" for i, channel in enumerate(recording.channels) if i not in positions}
    schema = {name: left.get(name, role) for name, role in recording.details.get("schema", {}).items()}
    units = {channel.name: channel.unit for channel in chosen.channels}
    measured = [
        {**asdict(found), "unit": units.get(found.name, "")}
        for found in sw.inspect(chosen, channels=range(len(positions))).channels
    ]
    # One command writes one file, so it takes all that any channel needs.
    wanted = {key: value for channel in measured for key, value in channel["options"].items()}
    if "noise" in wanted:
        doubt = "The coloured floor or the bursts may be the signal (EEG, vibration, events). If so, leave out "
        notes = [*notes, Note(doubt, Option("noise"), ".")]
    # With "=", and a path that starts with a dot, nothing that starts with a dash is taken for an option.
    typed = {key: value for key, value in vars(options).items() if key not in ("inputs", "json")}
    words = [f"--{key.replace('_', '-')}={value}" for key, value in typed.items() if value is not None]
    path = f"{os.curdir}{os.sep}{source}" if str(source).startswith("-") else str(source)
    command = shlex.join(["stillwave", "denoise", path, *words])
    flags = [terminal.flag(Option(key, value)) for key, value in wanted.items()]
    return {
        "input": str(source),
        "start": recording.start,
        "annotations": len(recording.annotations),
        "schema": schema,
        "channels": measured,
        "notes": [terminal.in_flags(note) for note in (*recording.notes, *notes)],
        "command": " ".join([command, *flags]),
    }


def _print(entry: dict[str, Any]) -> None:
    print(terminal.printable(entry.get("error", entry["input"])))
    if "error" not in entry:
        if columns := ", ".join(f"{name} ({role})" for name, role in entry["schema"].items()):
            print(f"columns: {terminal.printable(columns)}")
        findings = [*_FINDINGS, *(key for key in _RARE_FINDINGS if any(each[key] for each in entry["channels"]))]
        header = ("channel", "samples", "rate", *(key.replace("_", " ") for key in findings))
        terminal.print_table(header, (_row(channel, findings) for channel in entry["channels"]))
        for note in entry["notes"]:
            print(f"note: {terminal.printable(note)}")
        print(f"to treat it: {terminal.printable(entry['command'])}")
    print()


def _row(channel: dict[str, Any], findings: list[str]) -> list[str]:
    units = {"fs": "Hz", "noise": channel["unit"], "snr": "dB", "hum": "Hz"}

    def shown(key: str) -> str:
        value = channel[key]
        if value is None or isinstance(value, bool):
            return "yes" if value else "-"
        if key == "drift":
            return f"{value:.0%}"
        text = f"{value:.{6 if key == 'fs' else 3}g}" if isinstance(value, float) else str(value)
        return f"{text} {units.get(key, '')}".strip()

    return [shown(key) for key in ("name", "samples", "fs", *findings)]
