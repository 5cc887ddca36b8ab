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
from stillwave.core.scaling import long_runs
from stillwave.denoising.method import Estimate, Trace
from stillwave.noise.autoregression import fill_gaps
from stillwave.noise.flicker import flicker_sample
from stillwave.noise.floor import SECTION, SHORTEST, Floor, dead_samples

_OVERLAP = 1024
_LONGEST_FILL = 1024
_NO_NOISE = "No noise was found, so the signal was left as it is."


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
        x, flicker = trace.samples, flicker_sample(trace.samples)
        dead = dead_samples(x, trace.missing, flat=flicker is None)
        # Short dead stretches are filled in, to keep the signal's timing. Long ones are cut out.
        kept = ~long_runs(dead, _LONGEST_FILL) if dead.any() else slice(None)
        x, dead = x[kept], dead[kept]
        if len(x) < SHORTEST:
            return Estimate(trace.samples, {"noise": 0.0}, (_NO_NOISE,))
        sample = flicker if trace.noise is None else trace.noise
        given = None if sample is None else Floor.from_sample(sample)
        pieces, sections = cut(len(x), SECTION, _OVERLAP), list[_Section]()
        while left := pieces[len(sections) :]:
            # A section for each core is the best balance. Those left over spread their own work over the cores.
            batch = left[: thread_count() if len(left) >= thread_count() else 1]
            sections += in_threads(lambda p: self._section(x[p], dead[p], given, trace.flat_floor), batch)
            progress.report("Denoising", len(sections) / len(pieces))
        cleaned = trace.samples.copy()
        cleaned[kept] -= join(pieces, [section.noise for section in sections])
        return _verdict(cleaned, sections, trace)

    def _section(self, x: Array, dead: Array, given: Floor | None, flat: bool) -> _Section:
        live = x[~dead] if dead.any() else x
        floor = given or Floor.measure(live, flat)
        if len(live) < SHORTEST or floor.deviation <= 1e-9 * np.ptp(x):  # below that, float32 sees no noise
            return _Section(np.zeros(len(x), np.float32), floor, {}, True)
        if len(live) < len(x):
            floor = floor.placed_at(np.flatnonzero(~dead))
            # A filled stretch has no noise of its own, and would pass for perfectly known signal.
            made_up = floor.restore(np.random.default_rng(0).standard_normal(len(x)))
            x = fill_gaps(x, dead) + 0.8 * dead * made_up
        y = floor.whiten(x)
        signal, settings = self.filter(y)
        noise = floor.restore(y - signal).astype(np.float32, copy=False)
        noise[dead] = 0
        return _Section(noise, floor, settings, _has_signal(y[~dead] if len(live) < len(x) else y))


def _has_signal(y: Array) -> bool:
    """False if, at every resolution in time and frequency, `y` could be white noise of about unit variance."""
    if not y.var() or y.var() > 1.15 + 4 / np.sqrt(len(y)):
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
    ok, notes = any(section.has_signal for section in sections), []
    if not ok:
        notes.append("No signal was found: the record looks like noise alone.")
    elif not noise:
        notes.append(_NO_NOISE)
    elif noise**2 < 1e-3 * trace.samples.var():
        notes.append("The record is already clean: its noise is over 30 dB below the signal, and little was removed.")
    if trace.noise is None and not trace.flat_floor and (floor.kept and noise if ok else floor.colour != "white"):
        notes.append(
            "A steady coloured floor was kept, as it may be the signal (EEG, vibration). "
            "If it is noise, give a noise-only sample with noise= (--noise)."
        )
    return Estimate(cleaned if ok and noise else trace.samples, settings, tuple(notes), ok)
