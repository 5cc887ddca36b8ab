"""EEGLAB, BrainVision and FIF, through MNE. FIF is written, as MNE alone cannot write the other two."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from datetime import UTC, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.containers import unpack
from stillwave.data.containers.recordings import MNE_UNITS, mne_annotations, mne_aside, with_true_projectors
from stillwave.data.declared import Hints
from stillwave.data.recording import Annotation, Channel, Recording
from stillwave.io import steps
from stillwave.io.description import decoded, known_rates, left_out, library_notes, quoted
from stillwave.io.formats import optional
from stillwave.io.limits import check_memory

_FORMATS = {".set": ("EEGLAB", "eeglab"), ".vhdr": ("BrainVision", "brainvision"), ".fif": ("FIF", "fif")}
_UNITS = MNE_UNITS | {110: "S", 114: "°C"}  # by their numbers in the FIF format
_CODES = {unit: code for code, unit in _UNITS.items()}
_PREFIXES = {"": 1.0, "m": 1e-3, "µ": 1e-6, "\u03bc": 1e-6, "u": 1e-6, "n": 1e-9}
_IN_SI = {prefix + unit: size for prefix, size in _PREFIXES.items() for unit in "VS"}
_ELECTRODES = ("eeg", "eog", "ecg", "emg", "seeg", "ecog", "dbs")
_ONLY_FOR_MNE = re.compile("naming conventions|montage|coordinate information")


@dataclass(frozen=True, eq=False)
class _Source:
    """What a file that is written back keeps."""

    info: Any
    first_sample: int
    annotations: dict[Annotation, list[tuple[str, ...]]]
    """The channels that each annotation is about, and likewise for each that is equal to it."""


@contextmanager
def _quiet(mne: Any) -> Iterator[list[str]]:
    """MNE's warnings become notes. It logs to standard output, which is for results."""
    with mne.use_log_level("WARNING"), redirect_stdout(sys.stderr), library_notes() as warned:
        yield warned


def read(path: Path, hints: Hints) -> Recording:
    name, reader = _FORMATS[path.suffix.lower()]
    mne = optional("mne", "eeg")
    with _quiet(mne) as warned:
        try:
            raw = getattr(mne.io, f"read_raw_{reader}")(path, **({"allow_maxshield": "yes"} if reader == "fif" else {}))
        except FileNotFoundError as error:
            raise InputError(f"a part of it is missing ({error}); put its files in one folder") from None
        except (TypeError, ValueError) as error:
            if not re.search("number of trials|No raw data", str(error)):
                raise
            raise InputError(f"it is {name}, but no continuous recording; give the one from before epoching") from None
        check_memory(16 * raw.n_times * len(raw.ch_names), "reading it")
        rows = raw.get_data()
    units = _apply_header(path.read_bytes(), raw) if reader == "brainvision" else {}
    if any("Invalid tag" in note for note in warned):
        raise InputError(f"it is cut short after {raw.n_times:,} samples; copy it again")
    annotations, about = mne_annotations(raw), defaultdict(list)
    for annotation, names in zip(annotations, raw.annotations.ch_names, strict=True):
        about[annotation].append(names)
    start = raw.info["meas_date"] and raw.info["meas_date"] + timedelta(seconds=raw.first_time)
    details = {
        "sources": [Path(file).resolve() for file in (*raw.filenames, path.with_suffix(".vmrk")) if file],
        "mne": _Source(raw.info, raw.first_samp, about),
        "extras": (".fif", "the sensors' positions" if raw.info["dig"] else ""),
    }
    notes = [note for note in warned if not _ONLY_FOR_MNE.search(note)]
    return Recording(_channels(raw.info, rows, units), start, annotations, notes, details)


def _apply_header(header: bytes, raw: Any) -> dict[int, str]:
    """What MNE overlooks in a BrainVision header: the length, and units. Gives those that FIF has no code for."""
    if (stated := re.search(rb"(?m)^DataPoints=(\d+)", header)) and int(stated[1]) > raw.n_times:
        raise InputError(f"it is cut short: {raw.n_times:,} of {int(stated[1]):,} samples are there; copy it again")
    listed, units = decoded(header.partition(b"[Channel Infos]")[2].partition(b"\n[")[0]), {}
    for number, unit in re.findall(r"(?m)^Ch(\d+)=[^,]*,[^,]*,[^,\r\n]*,?([^,\r\n]*)", listed):
        if (unit := unit or "µV") in _IN_SI:
            raw.info["chs"][int(number) - 1]["unit"] = _CODES[unit[-1]]
        else:
            units[int(number) - 1] = unit
    return units


def _channels(info: Any, rows: Array, units: dict[int, str]) -> list[Channel]:
    channels, aside = [], mne_aside(info)
    for i, (described, kind, samples) in enumerate(zip(info["chs"], info.get_channel_types(), rows, strict=True)):
        unit = "" if kind == "stim" else _UNITS.get(described["unit"], units.get(i, ""))
        if unit in _IN_SI:
            samples *= 1e6
            unit = f"µ{unit}"
        details = {"mne type": kind} | ({"aside": aside[i]} if i in aside else {})
        channels.append(Channel(described["ch_name"], samples, float(info["sfreq"]), unit, details))
    return channels


def write(path: Path, recording: Recording) -> list[str]:
    mne, source = optional("mne", "eeg"), recording.details.get("mne")
    fs, notes = known_rates(recording, path.suffix)[0], left_out(recording, path.suffix)
    rows, _ = unpack(recording).matrix()
    rows *= np.array([[_IN_SI.get(channel.unit, 1)] for channel in recording.channels])
    single = all(max(map(abs, steps.extent(row))) * 2**-23 <= (steps.fine_step(row) or np.inf) for row in rows)
    with _quiet(mne) as warned:
        info, first = _info(mne, recording, fs, notes), source.first_sample if source else 0
        raw = mne.io.RawArray(rows, info, first)
        start = recording.start and recording.start.replace(tzinfo=recording.start.tzinfo or UTC).astimezone(UTC)
        raw.set_meas_date(start and start - timedelta(seconds=raw.first_time))
        listed = recording.annotations
        about = {key: iter(each) for key, each in source.annotations.items()} if source else {}
        names = [[name for name in next(about.get(each, iter(())), ()) if name in raw.ch_names] for each in listed]
        onsets, durations = [each.onset for each in listed], [each.duration or 0 for each in listed]
        raw.set_annotations(mne.Annotations(onsets, durations, [each.text for each in listed], ch_names=names))
        with_true_projectors(raw).save(path, fmt="single" if single else "double")
    return notes + [note for note in warned if not _ONLY_FOR_MNE.search(note)]


def _info(mne: Any, recording: Recording, fs: float, notes: list[str]) -> Any:
    """The source's own description of the channels where they are still its own, and otherwise a plain one."""
    names, source = [channel.name for channel in recording.channels], recording.details.get("mne")
    if source and source.info["sfreq"] == fs and set(names) <= set(source.info["ch_names"]):
        return mne.pick_info(source.info, [source.info["ch_names"].index(name) for name in names])
    if source and source.info["dig"]:
        notes.append("The channels or their rate have changed, so the sensors' positions are left out.")
    kinds = [channel.details.get("mne type") or _kind(channel) for channel in recording.channels]
    info, codes = mne.create_info(names, fs, kinds), _CODES | {unit: _CODES[unit[-1]] for unit in _IN_SI}
    for described, channel in zip(info["chs"], recording.channels, strict=True):
        described["unit"] = codes.get(channel.unit, described["unit"])
    if lost := [channel.name for channel in recording.channels if channel.unit and channel.unit not in codes]:
        notes.append(f"FIF has no place for the units of {quoted(lost)}; .edf keeps them.")
    info["bads"] = [name for name in (source.info["bads"] if source else ()) if name in names]
    return info


def _kind(channel: Channel) -> str:
    """MNE's type for a channel from another format."""
    if channel.unit not in _IN_SI or not channel.unit.endswith("V"):
        return "misc"
    return next((kind for kind in _ELECTRODES if channel.name.casefold().startswith(kind)), "eeg")
