"""`stillwave inspect`."""

import os
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stillwave.cli import options as o
from stillwave.cli import terminal
from stillwave.core.errors import InputError
from stillwave.core.notes import Note, Option

_FINDINGS = ("noise", "colour", "snr", "hum", "drift", "spikes", "gaps", "clipped")
_RARE_FINDINGS = ("wide_spikes", "bursts", "codes")


def inspect(
    inputs: o.Inputs,
    fs: o.Rate = None,
    channels: o.Channels = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    time: o.Time = None,
    by: o.By = None,
    na_values: o.NaValues = None,
    json: o.Json = False,
) -> int:
    """Measure the noise, and give the command that would treat it."""
    from stillwave.cli.planning import find_inputs, is_many

    many = is_many(inputs)
    given = {"fs": fs, "decimal": decimal, "encoding": encoding, "time": time, "by": by, "na_values": na_values}
    found = []
    for source in find_inputs(inputs, None)[0] if many else [Path(inputs[0])]:
        try:
            with terminal.showing_progress():
                found.append(_examine(source, channels, given))
        except InputError as error:
            if not many:
                raise
            found.append({"input": str(source), "error": terminal.explain(error)})
        if not json:
            _print(found[-1])
    if json:
        terminal.print_json(found if many else found[0])
    failed = sum("error" in entry for entry in found)
    return terminal.fail(f"{failed} of {len(found)} files failed", 2) if failed else 0


def _examine(source: Path, listed: str | None, given: dict[str, Any]) -> dict[str, Any]:
    from stillwave.cli import choices
    from stillwave.data.declared import Declared
    from stillwave.io import read
    from stillwave.noise.inspection import inspect

    declared = Declared.from_flags(given["time"], given["by"], given["na_values"])
    recording = read(source, **given | vars(declared))
    positions, notes = choices.chosen(recording, listed)
    chosen = recording.select(*positions)
    left = {channel.name: "left as it is" for i, channel in enumerate(recording.channels) if i not in positions}
    schema = {name: left.get(name, role) for name, role in recording.details.get("schema", {}).items()}
    units = {channel.name: channel.unit for channel in chosen.channels}
    measured = [
        {**asdict(found), "unit": units.get(found.name, "")}
        for found in inspect(chosen, channels=range(len(positions))).channels
    ]
    # One command writes one file, so it takes all that any channel needs.
    wanted = {key: value for channel in measured for key, value in channel["options"].items()}
    if "noise" in wanted:
        doubt = "The coloured floor or the bursts may be the signal (EEG, vibration, events). If so, leave out "
        notes = [*notes, Note(doubt, Option("noise"), ".")]
    # With "=", and a path that starts with a dot, nothing that starts with a dash is taken for an option.
    typed = {"channels": listed, **given}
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
