"""PhysioNet's WFDB: a header, its signal files, and annotation files of the same name.

The header and signal file are written here: wfdb's writer refuses gaps at several rates, and many names and units.
"""

import math
import re
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from stillwave.core.errors import InputError
from stillwave.core.recording import Annotation, Channel, Recording
from stillwave.io import steps
from stillwave.io.description import annotation_at, describe, is_description, known_rates, label_at, left_out, restore
from stillwave.io.formats import Hints
from stillwave.io.limits import check_memory

ANNOTATORS = ("atr", "qrs", "fqrs", "qrsc", "ann", "ari", "ecg", "apn", "st", "pu", "pu0", "pu1", "q1c", "man", "abp")
_BYTES = {"8": 1, "80": 1, "16": 2, "61": 2, "160": 2, "24": 3, "32": 4, "212": 1.5, "310": 4 / 3, "311": 4 / 3}
_COMMENT = '"'  # the symbol of an annotation that is only text


def read(path: Path, hints: Hints) -> Recording:
    import wfdb

    name = str(path.absolute().with_suffix(""))
    header = wfdb.rdheader(name, rd_segments=True)
    check_memory(24 * (header.sig_len or 0) * header.n_sig, "reading it")
    parts = [part for part in getattr(header, "segments", [header]) if part]
    sources = [file for part in parts for file in _signal_files(part, path.parent)]
    record = wfdb.rdrecord(name, smooth_frames=False)
    channels = []
    for i, samples in enumerate(record.e_p_signal):
        details = {"gain": record.adc_gain[i], "baseline": record.baseline[i]} if record.adc_gain else {}
        fs = float(record.fs * record.samps_per_frame[i])
        channels.append(Channel(record.sig_name[i] or f"ch{i}", samples, fs, record.units[i] or "", details))
    labelled = [file for suffix in ANNOTATORS if (file := path.with_suffix(f".{suffix}")).is_file()]
    annotations = _annotations(wfdb.rdann(name, labelled[0].suffix[1:]), record.fs) if labelled else ()
    comments = [line.strip() for line in record.comments or ()]
    details = {
        "sources": [file.resolve() for file in sources + labelled],
        "comments": [line for line in comments if not is_description(line)],
        "time of day": record.base_time,
        "annotation files": (annotations, record.fs, {file.suffix: file.read_bytes() for file in labelled}),
    }
    recording = Recording(channels, record.base_datetime, annotations, details=details)
    description = next(filter(is_description, comments), None)
    return restore(recording, description) if description else recording


def _signal_files(header: Any, folder: Path) -> list[Path]:
    """The files of one segment, each checked against the length that its header claims."""
    needed: dict[str, float] = {}
    for file, form, count in zip(header.file_name or (), header.fmt or (), header.samps_per_frame or (), strict=True):
        if file != "~":
            needed[file] = needed.get(file, 0) + _BYTES.get(form, 0) * (count or 1) * (header.sig_len or 0)
    for file, size in needed.items():
        if not (folder / file).is_file():
            raise InputError(f"its signal file {file} is missing; put it beside the header")
        if (held := (folder / file).stat().st_size) < int(size):
            raise InputError(f"{file} is cut short: {held:,} of {int(size):,} bytes are there; copy it again")
    return [folder / file for file in (*needed, f"{header.record_name}.hea")]


def _annotations(found: Any, fs: float) -> tuple[Annotation, ...]:
    listed = []
    for sample, symbol, remark in zip(found.sample, found.symbol, found.aux_note, strict=True):
        remark = remark.rstrip("\0").encode("latin-1").decode(errors="replace")
        label = remark if symbol == _COMMENT else f"{symbol} {remark}".strip()
        listed.append(annotation_at(label, float(sample / (found.fs or fs))))
    return tuple(listed)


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
        digital = steps.to_counts(channel.samples, 1 / gain, -baseline / gain, missing)
        digital = np.pad(digital, (0, frames * count - len(digital)), constant_values=missing)
        blocks.append(digital.astype(f"<i{bits // 8}").reshape(frames, count))
        checksum = (int(digital.sum(dtype=np.int64)) + 2**15) % 2**16 - 2**15
        name = re.sub(r"[^ -~]", "_", channel.name).strip() or "_"
        unit = re.sub(r"[^\w^?%/-]", "_", re.sub("[µ\u03bc]", "u", channel.unit), flags=re.ASCII) or "NU"
        exact &= (name, unit, len(digital)) == (channel.name, channel.unit, len(channel.samples))
        form = f"{bits}x{count}" if count > 1 else bits
        lines.append(f"{path.stem}.dat {form} {gain!r}({baseline})/{unit} {bits} 0 {digital[0]} {checksum} 0 {name}")
    comments = [*recording.details.get("comments", ()), *([] if exact else [describe(recording, annotations=False)])]
    path.with_suffix(".dat").write_bytes(np.hstack(blocks).data)
    path.write_text("\n".join(lines + [f"# {line}" for line in comments]) + "\n", encoding="ascii", errors="replace")
    return notes + _write_annotations(path, recording, fs)


def _frame(rates: list[float]) -> tuple[float, list[int]]:
    """The rate of frames, and the samples of each channel in one."""
    ratios = [Fraction(rate / min(rates)).limit_denominator(10_000) for rate in rates]
    slowest = math.lcm(*(ratio.denominator for ratio in ratios))
    if slowest > 10_000 or not np.allclose([float(ratio) * min(rates) for ratio in ratios], rates, 1e-9, 0):
        raise InputError(f"WFDB cannot hold rates of {sorted(set(rates))} Hz in one frame; write .npz or .mat")
    return min(rates) / slowest, [int(ratio * slowest) for ratio in ratios]


def _calibration(channel: Channel, notes: list[str]) -> tuple[float, int, int]:
    """The gain, the baseline and the bits. A known gain is only ever doubled, so its own values stay exact."""
    low, high = steps.extent(channel.samples)
    own = channel.details.get("gain")
    gain, peak = own or 1.0, max(abs(low), abs(high))
    serves = steps.suffices if own else steps.on_grid
    if not serves(channel.samples, 1 / gain) or peak * abs(gain) >= 2**30:
        wanted = max(steps.fine_step(channel.samples), peak * 2.0**-29) if own else peak * 2.0**-29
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


def _write_annotations(path: Path, recording: Recording, fs: float) -> list[str]:
    before, rate, files = recording.details.get("annotation files", ((), fs, {}))
    if tuple(recording.annotations) == before and rate == fs:
        for suffix, content in files.items():
            path.with_suffix(suffix).write_bytes(content)
        return []
    if not recording.annotations:
        return []
    import wfdb
    from wfdb.io.annotation import ann_label_table

    known = set(ann_label_table["symbol"]) - {" ", _COMMENT}
    samples, symbols, remarks, notes = [], [], [], []
    for annotation in sorted(recording.annotations, key=lambda annotation: annotation.onset):
        text = re.sub(r"[\0-\x1f]", " ", annotation.text).encode()
        if len(text) > 190:
            notes = ["WFDB holds 190 bytes of an annotation; longer ones are cut."]
        annotation = replace(annotation, text=text[:190].decode(errors="ignore"))
        symbol, _, remark = annotation.text.partition(" ")
        # wfdb takes a comment at sample 0 for a definition, and drops it.
        samples.append(max(round(annotation.onset * fs), 0 if symbol in known else 1))
        label = label_at(annotation, samples[-1] / fs)
        symbol, _, remark = label.partition(" ") if symbol in known else (_COMMENT, "", label)
        symbols.append(symbol)
        remarks.append(remark.encode().decode("latin-1"))
    samples = list(np.maximum.accumulate(samples))
    wfdb.wrann(path.stem, "atr", np.array(samples), symbols, aux_note=remarks, write_dir=str(path.parent))
    return notes
