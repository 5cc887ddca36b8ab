"""Lets a method that is written for white noise of unit variance work under any noise floor."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.notes import Note, Option
from stillwave.core.parallel import in_threads, thread_count
from stillwave.denoising.audit import lost_signal
from stillwave.denoising.fault_lines import with_fault_lines
from stillwave.denoising.method import DenoiseMethod, Estimate, Trace
from stillwave.denoising.onsets import with_sharp_onsets
from stillwave.dsp.filling import fill_gaps
from stillwave.dsp.pieces import join
from stillwave.noise.floor import SHORTEST, Floor
from stillwave.noise.measurement import Noise
from stillwave.noise.whiteness import has_signal

_NO_NOISE = "No noise was found that could be told from the signal, so none was removed."


@dataclass(frozen=True, eq=False)
class _Section:
    noise: Array
    settings: dict[str, Any]
    has_signal: bool


class WhiteNoiseMethod(DenoiseMethod):
    """Measures the floor, whitens the record section by section, and leaves the rest to `filter`."""

    takes_noise_sample = True
    audited: ClassVar[bool] = False
    """Whether signal that is found in what it removed goes back."""

    @abstractmethod
    def filter(self, y: Array) -> tuple[Array, dict[str, Any]]:
        """The signal in `y`, which is float32 and has white noise of unit variance, and what was chosen."""

    def estimate(self, trace: Trace) -> Estimate:
        noise = Noise.measure(trace.samples, trace.missing, trace.noise, trace.named_noise)
        x, pieces, sections = trace.samples[noise.kept], noise.sections, list[_Section]()
        if len(x) < SHORTEST:
            return Estimate(trace.samples, {"noise": 0.0}, (_NO_NOISE,))
        while left := range(len(sections), len(pieces)):
            # A section for each core is the best balance. Those left over spread their own work over the cores.
            batch = left[: thread_count() if len(left) >= thread_count() else 1]
            sections += in_threads(
                lambda i: self._section(x[pieces[i]], noise.dead[pieces[i]], noise.floors[i], trace), batch
            )
            progress.report("Denoising", len(sections) / len(pieces))
        cleaned = trace.samples.copy()
        cleaned[noise.kept] -= join(pieces, [section.noise for section in sections])
        return _verdict(cleaned, sections, noise, trace)

    def _section(self, x: Array, dead: Array, floor: Floor, trace: Trace) -> _Section:
        live = x[~dead] if dead.any() else x
        if len(live) < SHORTEST or floor.deviation <= 1e-9 * np.ptp(x):  # below that, float32 sees no noise
            return _Section(np.zeros(len(x), np.float32), {}, True)
        if len(live) < len(x):
            floor = floor.placed_at(np.flatnonzero(~dead))
            # A filled stretch has no noise of its own, and would pass for perfectly known signal.
            made_up = floor.restore(np.random.default_rng(0).standard_normal(len(x)))
            x = fill_gaps(x, dead) + 0.8 * dead * made_up
        y = floor.whiten(x)
        signal, settings = self.filter(y)
        if self.audited:
            signal = signal + lost_signal((y - signal) * ~dead)
        signal = with_fault_lines(y, signal) if trace.kind.fault_lines else with_sharp_onsets(y, signal)
        noise = floor.restore(y - signal).astype(np.float32, copy=False)
        noise[dead] = 0
        return _Section(noise, settings, has_signal(y[~dead] if len(live) < len(x) else y))


def _verdict(cleaned: Array, sections: list[_Section], measured: Noise, trace: Trace) -> Estimate:
    noise, floor = measured.deviation, measured.typical
    settings = {
        "noise": noise * trace.scale.spread,
        "noise_colour": floor.colour,
        "noise_steady": measured.steady,
        "noise_from": "the record" if trace.noise is None else "the sample",
        "sections": len(sections),
        **sections[measured.floors.index(floor)].settings,
    }
    ok, notes = any(section.has_signal for section in sections), []
    if not ok:
        notes.append("No signal was found: the record looks like noise alone.")
    if floor.kept and not (trace.kind.continuum or trace.named_noise):
        kept = "A coloured floor was kept, as it may be the signal (EEG, vibration). If it is noise, "
        notes.append(Note(kept, Option("noise", "coloured"), " removes it."))
    elif ok and not noise:
        notes.append(_NO_NOISE)
    return Estimate(cleaned if ok and noise else trace.samples, settings, tuple(notes), ok)
