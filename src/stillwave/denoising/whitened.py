"""Lets a method that is written for white noise of unit variance work under any noise floor."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.fft import dct

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads, thread_count
from stillwave.core.pieces import cut, join
from stillwave.denoising.method import Estimate, Trace
from stillwave.noise.floor import SECTION, SHORTEST, Floor, live_samples

_OVERLAP = 1024


@dataclass(frozen=True, eq=False)
class _Section:
    noise: Array
    floor: Floor
    settings: dict[str, Any]
    has_signal: bool


class WhiteNoiseMethod(ABC):
    """Measures the floor, whitens the record section by section, and leaves the rest to `filter`."""

    @abstractmethod
    def filter(self, y: Array) -> tuple[Array, dict[str, Any]]:
        """The signal in `y`, which is float32 and has white noise of unit variance, and what was chosen."""

    def estimate(self, trace: Trace) -> Estimate:
        live = live_samples(trace.samples, trace.missing)
        x = trace.samples[live]
        if len(x) < SHORTEST or not np.ptp(x):
            return Estimate(trace.samples, {"noise": 0.0}, ("No noise was found, so the signal was left as it is.",))
        missing = None if trace.missing is None else trace.missing[live]
        given = None if trace.noise is None else Floor.from_sample(trace.noise)
        pieces, sections = cut(len(x), SECTION, _OVERLAP), list[_Section]()
        while left := pieces[len(sections) :]:
            # A section for each core is the best balance. Those left over spread their own work over the cores.
            batch = left[: thread_count() if len(left) >= thread_count() else 1]
            sections += in_threads(
                lambda p: self._section(x[p], None if missing is None else missing[p], given, trace), batch
            )
            progress.report("Denoising", len(sections) / len(pieces))
        cleaned = trace.samples.copy()
        cleaned[live] -= join(pieces, [section.noise for section in sections])
        return _verdict(cleaned, sections, trace)

    def _section(self, x: Array, missing: Array | None, given: Floor | None, trace: Trace) -> _Section:
        measured = x if missing is None or missing.mean() > 0.9 else x[~missing]
        floor = given or Floor.measure(measured, trace.flat_floor)
        if not floor.deviation:
            return _Section(np.zeros(len(x), np.float32), floor, {}, True)
        if missing is not None and len(measured) < len(x):
            floor = floor.placed_at(np.flatnonzero(~missing))
            # A bridge has no noise of its own, and would pass for a stretch of perfectly known signal.
            x = x + 0.8 * missing * floor.restore(np.random.default_rng(0).standard_normal(len(x)))
        y = floor.whiten(x)
        signal, settings = self.filter(y)
        return _Section(floor.restore(y - signal).astype(np.float32), floor, settings, _has_signal(y))


def _has_signal(y: Array) -> bool:
    """False if, at every resolution in time and frequency, `y` could be white noise of about unit variance."""
    if y.var() > 1.15 + 4 / np.sqrt(len(y)):
        return True
    y = (y - y.mean()) / y.std()

    def stands_out(frame: int) -> bool:
        power = np.square(dct(y[: len(y) // frame * frame].reshape(-1, frame), norm="ortho"))
        groups = [power, power.mean(axis=0), power.mean(axis=1)]
        # Wilson and Hilferty's cube root makes each mean of squares about normal.
        scores = [
            (np.cbrt(g.max()) - 1 + 2 / 9 * g.size / power.size) / np.sqrt(2 / 9 * g.size / power.size) for g in groups
        ]
        return any(score > np.sqrt(2 * np.log(300 * g.size)) for score, g in zip(scores, groups, strict=True))

    return any(in_threads(stands_out, [frame for frame in (1, 4, 16, 64, 256, 2048) if frame < len(y)] + [len(y)]))


def _verdict(cleaned: Array, sections: list[_Section], trace: Trace) -> Estimate:
    noise = float(np.sqrt(np.mean([section.floor.deviation**2 for section in sections])))
    floor = Floor.typical([section.floor for section in sections])
    settings = {
        "noise": noise * trace.scale.spread,
        "noise_colour": floor.colour,
        "noise_steady": all(section.floor.steady for section in sections),
        "noise_from": "the record" if trace.noise is None else "the sample",
        "sections": len(sections),
        **next(section.settings for section in sections if section.floor is floor),
    }
    if not any(section.has_signal for section in sections):
        return Estimate(trace.samples, settings, ("No signal was found: the record looks like noise alone.",), ok=False)
    notes = []
    if not noise:
        notes.append("No noise was found, so the signal was left as it is.")
    elif noise**2 < 1e-3 * trace.samples.var():
        notes.append("The record is already clean: its noise is over 30 dB below the signal, and little was removed.")
    if floor.kept > 0.4 and not trace.flat_floor:
        notes.append(
            "A steady coloured floor was kept, as it may be the signal (EEG, vibration). "
            "If it is noise, give a noise-only sample with noise= (--noise)."
        )
    return Estimate(cleaned, settings, tuple(notes))
