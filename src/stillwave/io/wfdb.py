"""PhysioNet's WFDB: a header, its signal files, and annotation files of the same name.

The header and signal file are written here: wfdb's writer refuses gaps at several rates, and many names and units.
"""

import math
import re
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.declared import Hints
from stillwave.data.recording import Channel, Recording, deferred
from stillwave.io import steps, wfdb_annotations
from stillwave.io.description import describe, is_description, known_rates, left_out, library_notes, quoted, restore
from stillwave.io.limits import check_memory

_IN_16_BITS = ("16", "61", "160", "212", "310", "311")


def companions(path: Path) -> list[Path]:
    return wfdb_annotations.files_of(path) if path.exists() else []


def read(path: Path, hints: Hints) -> Recording:
    import wfdb

    path = path.absolute()
    with library_notes() as notes:
        header = wfdb.read_header(path)
        check_memory(24 * (header.n_frames or 0) * header.n_signals, "reading it")
        for issue in wfdb.check_record(path):
            if issue.code.startswith(("missing", "short")):
                raise InputError(f"{Path(issue.path).name} is missing or cut short ({issue.message}); copy it again")
        names = dict.fromkeys(segment.name for segment in getattr(header, "segments", ()) if segment.name != "~")
        segments = [path.with_name(f"{name}.hea") for name in names] or [path]
        sources = [*segments, *(file for segment in segments for file in _checked_files(segment, notes))]
        stored = _as_stored(header) if segments == [path] else {}  # segments may differ in gain
        record = wfdb.read_record(path, layout="expanded", **stored)
    about, channels = record.metadata, []
    for i, samples in enumerate(record.signals.values):
        signal, fs = about.signals[i], float(about.fs * record.signals.samples_per_frame[i])
        details = {"gain": signal.adc_gain, "baseline": signal.baseline}
        row = deferred(len(samples), _physical, samples, details) if stored else np.array(samples)
        channels.append(Channel(signal.name or f"ch{i}", row, fs, signal.units or "", details))
    files = [file for file in wfdb_annotations.files_of(path) if file not in sources]
    labelled = wfdb_annotations.read(files, about.fs)
    others = (path.with_suffix(suffix) for suffix in wfdb_annotations.USUAL)
    unread = [file for file in others if file.is_file() and file not in sources + files]
    notes += [f"{file.name} is no whole annotation file, so it is left out." for file in unread]
    comments = [line.strip() for line in about.comments or ()]
    details = {
        "sources": [file.resolve() for file in sources + files],
        "comments": [line for line in comments if not is_description(line)],
        "time of day": about.base_time,
        "annotation files": labelled,
        "rate as read": channels[0].fs if len({channel.fs for channel in channels}) == 1 else None,
        "extras": (".hea", files[1:] and f"the annotations in {quoted(file.name for file in files[1:])}"),
    }
    start = datetime.combine(about.base_date, about.base_time) if about.base_date and about.base_time else None
    recording = Recording(channels, start, labelled.annotations, notes, details)
    return restore(recording, next(filter(is_description, comments), ""))


def _as_stored(header: Any) -> dict[str, Any]:
    narrow = all(signal.format in _IN_16_BITS for signal in header.signals)
    return {"kind": "digital", "resolution": 16 if narrow else 32}


def _physical(counts: Array, details: dict[str, float]) -> Array:
    return (np.ma.filled(counts.astype(float), np.nan) - details["baseline"]) / details["gain"]


def _checked_files(path: Path, notes: list[str]) -> list[Path]:
    """The signal files of one segment, held against the checksums in its header."""
    import wfdb

    header = wfdb.read_header(path)
    if header.n_frames and any(signal.checksum for signal in header.signals):
        stored = wfdb.read_record(path, layout="expanded", signal_alignment="raw", **_as_stored(header))
        for signal, counts in zip(header.signals, stored.signals.values, strict=True):
            if signal.checksum and (signal.checksum - _checksum(np.asarray(counts))) % 2**16:  # 0 stands for none
                notes.append(f"The checksum of {signal.name!r} in {path.name} is wrong, so it may be damaged.")
    return [path.parent / name for name in {signal.file_name for signal in header.signals} - {"~"}]


def _checksum(counts: Array) -> int:
    return (int(counts.sum(dtype=np.int64)) + 2**15) % 2**16 - 2**15


def write(path: Path, recording: Recording) -> list[str]:
    if not re.fullmatch(r"[-\w]+", path.stem, re.ASCII) or path.suffix != ".hea":
        raise InputError(f"{path.name} is no WFDB name; use only letters, digits, - and _, and end it in .hea")
    channels, notes = recording.channels, left_out(recording, path.suffix)
    fs, counts = _frame(known_rates(recording, path.suffix))
    frames = max(-(-len(c.samples) // count) for c, count in zip(channels, counts, strict=True))
    gains, baselines, sizes = zip(*(_calibration(channel, notes) for channel in channels), strict=True)
    bits = max(sizes)
    missing = -(2 ** (bits - 1))
    lines = [f"{path.stem} {len(channels)} {np.format_float_positional(fs, trim='-')} {frames}{_start(recording)}"]
    blocks, exact = [], not (recording.start and recording.start.tzinfo)
    for channel, count, gain, baseline in zip(channels, counts, gains, baselines, strict=True):
        digital = steps.to_counts(np.asarray(channel.samples), 1 / gain, -baseline / gain, missing)
        digital = np.pad(digital, (0, frames * count - len(digital)), constant_values=missing)
        blocks.append(digital.astype(f"<i{bits // 8}").reshape(frames, count))
        checksum = _checksum(digital)
        name = re.sub(r"[^ -~]", "_", channel.name).strip() or "_"
        unit = re.sub(r"[^\w^?%/-]", "_", re.sub("[µ\u03bc]", "u", channel.unit), flags=re.ASCII) or "NU"
        exact &= (name, unit, len(digital)) == (channel.name, channel.unit, len(channel.samples))
        form = f"{bits}x{count}" if count > 1 else bits
        lines.append(f"{path.stem}.dat {form} {gain!r}({baseline})/{unit} {bits} 0 {digital[0]} {checksum} 0 {name}")
    comments = [*recording.details.get("comments", ()), *([] if exact else [describe(recording, annotations=False)])]
    with path.with_suffix(".dat").open("wb") as file:
        steps.write_side_by_side(file, blocks)
    notes += wfdb_annotations.write(path, recording, fs)
    path.write_text("\n".join(lines + [f"# {line}" for line in comments]) + "\n", encoding="utf-8", errors="replace")
    return notes


def _frame(rates: list[float]) -> tuple[float, list[int]]:
    """The rate of frames, and the samples of each channel in one."""
    ratios = [Fraction(rate / min(rates)).limit_denominator(10_000) for rate in rates]
    slowest = math.lcm(*(ratio.denominator for ratio in ratios))
    if slowest > 10_000 or not np.allclose([float(ratio) * min(rates) for ratio in ratios], rates, 1e-9, 0):
        raise InputError(f"WFDB cannot hold rates of {sorted(set(rates))} Hz in one frame; write .npz or .mat")
    return min(rates) / slowest, [int(ratio * slowest) for ratio in ratios]


def _calibration(channel: Channel, notes: list[str]) -> tuple[float, int, int]:
    """The gain, the baseline and the bits. A known gain is only ever doubled, so its own values stay exact."""
    low, high = steps.extent(samples := np.asarray(channel.samples))
    own = channel.details.get("gain")
    gain, peak = own or 1.0, max(abs(low), abs(high))
    serves = steps.suffices if own else steps.on_grid
    if not serves(samples, 1 / gain) or peak * abs(gain) >= 2**30:
        wanted = max(steps.fine_step(samples), peak * 2.0**-29) if own else peak * 2.0**-29
        gain *= 2.0 ** math.ceil(-math.log2(wanted * abs(gain)))
        if not own or abs(gain) < abs(own):
            notes.append(steps.rounding_note(channel.name, 1 / gain, channel.unit))
    for baseline in (channel.details.get("baseline") or 0, -round((low + high) / 2 * gain)):
        if max(abs(low * gain + baseline), abs(high * gain + baseline)) <= 32_767:
            return float(gain), int(baseline), 16
    return float(gain), 0, 32


def _start(recording: Recording) -> str:
    clock = recording.start.time() if recording.start else recording.details.get("time of day")
    return (f" {clock.isoformat()}" if clock else "") + (f" {recording.start:%d/%m/%Y}" if recording.start else "")
