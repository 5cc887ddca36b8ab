"""Fits signals of any length into a page: all samples where they fit, else an envelope and stretches of samples."""

import base64
import io
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.io.steps import extent
from stillwave.report.numbers import envelope
from stillwave.report.panels import Panel

_GAP = -(2**15)
_STRETCH = 4096
_SOUND_RATES = (8000, 192_000)


def packed(values: Array) -> dict[str, Any]:
    """Sixteen bits a value, which is finer than any screen."""
    low, high = extent(values)
    step, middle = (high - low) / 65_534 or 1.0, low / 2 + high / 2
    counts = np.nan_to_num(np.rint((values.astype(float) - middle) / step), nan=_GAP).astype("<i2")
    return {"step": step, "middle": middle, "counts": base64.b64encode(counts.tobytes()).decode()}


def stored_traces(panel: Panel) -> list[str]:
    """The page adds "after" and "removed" to get "before"."""
    return [name for name in panel.names if name != "before"]


def pack(panel: Panel, room: int) -> dict[str, Any]:
    """A panel in about `room` values."""
    length, names = len(panel.samples), stored_traces(panel)
    outline = None
    if length * len(names) <= room:
        spans = [slice(0, length)]
    else:
        width = -(-length * 2 * len(panel.names) // (room // 2))
        outline = {"width": width, "traces": [packed(envelope(panel.trace(name), width)) for name in panel.names]}
        spans = _stretches(panel, max(room // 2 // len(names) // _STRETCH, 1))
    knots = np.unique(np.linspace(0, length - 1, 2 if panel.positions is None else min(length, 4096)).astype(int))
    return {
        "length": length,
        "knots": [knots.tolist(), panel.x(knots).tolist()],
        "outline": outline,
        "stretches": [{"first": s.start, "traces": [packed(panel.trace(name, s)) for name in names]} for s in spans],
    }


def _stretches(panel: Panel, count: int) -> list[slice]:
    """Half are spread evenly. The others lie where most was removed, which is where a user will look."""
    starts = np.arange(0, len(panel.samples), _STRETCH)
    peaks = np.abs(envelope(panel.trace(panel.names[-1]), _STRETCH)).reshape(-1, 2).max(axis=1)
    spread = np.linspace(0, len(starts) - 1, (count + 1) // 2).astype(int)
    chosen = np.union1d(spread, np.argsort(-np.nan_to_num(peaks), kind="stable")[: count // 2])
    groups = np.split(chosen, np.flatnonzero(np.diff(chosen) > 1) + 1)
    return [slice(int(starts[group[0]]), int(starts[group[-1]]) + _STRETCH) for group in groups]


def is_sound(panel: Panel) -> bool:
    return bool(panel.fs and _SOUND_RATES[0] <= panel.fs <= _SOUND_RATES[1] and len(panel.samples) >= panel.fs / 4)


def sounds(panel: Panel, seconds: float) -> dict[str, str]:
    """The start of each trace as an Ogg Vorbis address. One gain serves all, so that their levels compare."""
    import soundfile

    fs = round(panel.fs or 0)
    rows = {name: panel.trace(name, slice(round(seconds * fs))).astype(float) for name in panel.names}
    rows = {
        name: np.nan_to_num(row - np.nan_to_num(row).sum() / max((~np.isnan(row)).sum(), 1))
        for name, row in rows.items()
    }
    peak = max(np.abs(row).max() for row in rows.values()) or 1.0
    addresses = {}
    for name, row in rows.items():
        buffer = io.BytesIO()
        with soundfile.SoundFile(buffer, "w", fs, 1, "VORBIS", format="OGG") as file:
            for start in range(0, len(row), 2**14):  # the encoder puts a whole block on the stack
                file.write(0.9 / peak * row[start : start + 2**14])
        addresses[name] = "data:audio/ogg;base64," + base64.b64encode(buffer.getvalue()).decode()
    return addresses
