"""Lets a method that is written for white noise of unit variance work under any noise floor."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.notes import Note, Option
from stillwave.core.parallel import in_threads, thread_count
from stillwave.denoising.audit import FALSE_ALARMS, lost_signal
from stillwave.denoising.audit.bands import lost_in_bands
from stillwave.denoising.audit.fault_lines import with_fault_lines
from stillwave.denoising.audit.onsets import with_sharp_onsets
from stillwave.denoising.method import DenoiseMethod, Estimate, Trace
from stillwave.dsp.filling import fill_gaps
from stillwave.dsp.pieces import join
from stillwave.noise.floor import Floor, equal_lengths
from stillwave.noise.measurement import Noise
from stillwave.noise.whiteness import has_signal

_BATCH = 2**14  # samples of short channels that are worked on as one
_LONG = 2**15  # samples: a longer channel fills the cores by itself
_MADE_UP = 0.8  # of the noise, which a filled stretch is given, as it would else pass for perfectly known signal
_SURE = 50  # times as rare as a false alarm of the audit is one that the user is told of
_NO_NOISE = "No noise was found that could be told from the signal, so none was removed."


@dataclass(eq=False)
class _Section:
    samples: Array
    dead: Array
    floor: Floor
    noise: Array | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    has_signal: bool = True
    lost_signal: bool = False

    def has_noise(self) -> bool:
        """Whether single precision, in which the methods work, shows any."""
        return bool(not self.dead.all() and self.floor.deviation > np.finfo(np.float32).eps * np.ptp(self.samples) / 2)

    def whitened(self) -> Array:
        if not self.dead.any():
            return self.floor.whiten(self.samples)
        made_up = self.floor.restore(np.random.default_rng(0).standard_normal(len(self.dead)))
        return self.floor.whiten(fill_gaps(self.samples, self.dead) + _MADE_UP * self.dead * made_up)


class WhiteNoiseMethod(DenoiseMethod):
    """Measures the floor, whitens the record section by section, leaves the rest to `filter`, and audits that."""

    takes_noise_sample = True
    audited: ClassVar[bool] = False
    """Whether signal that is found in what it removed goes back. Otherwise the summary says that some was found."""

    @abstractmethod
    def filter(self, y: Array) -> tuple[Array, dict[str, Any]]:
        """The signal in `y`, which is float32 and has white noise of unit variance, and what was chosen."""

    def filter_rows(self, rows: Array) -> list[tuple[Array, dict[str, Any]]]:
        """`filter` for each row, for a method that is quicker on many at once."""
        return [self.filter(y) for y in rows]

    def estimate(self, trace: Trace) -> Estimate:
        return self._estimates([trace])[0]

    def run(self, group: Sequence[Trace]) -> list[Estimate]:
        """Short channels go in batches, side by side on the cores."""
        if not group or (n := len(group[0].samples)) > _LONG:
            return super().run(group)
        size = max(_BATCH // n, 1)
        starts = range(0, len(group), size)

        def batch(index: int) -> list[Estimate]:
            with progress.part(index, len(starts)):
                return self._estimates(group[starts[index] : starts[index] + size])

        return [estimate for found in in_threads(batch, range(len(starts))) for estimate in found]

    def _estimates(self, traces: Sequence[Trace]) -> list[Estimate]:
        noises = Noise.measure_each([(t.samples, t.missing, t.noise) for t in traces], traces[0].named_noise)
        sections = [_sections(trace.samples, noise) for trace, noise in zip(traces, noises, strict=True)]
        noisy = [section for own in sections for section in own if section.has_noise()]
        if len(traces) > 1:
            for same in equal_lengths([section.samples for section in noisy], range(len(noisy))):
                self._clean([noisy[i] for i in same], traces[0])
        done = 0 if len(traces) == 1 else len(noisy)
        while left := noisy[done:]:
            # A section for each core is the best balance. Those left over spread their own work over the cores.
            turn = left[: thread_count() if len(left) >= thread_count() else 1]
            done += len(in_threads(lambda section: self._clean([section], traces[0]), turn))
            progress.report("Denoising", done / len(noisy))
        return list(map(_verdict, traces, noises, sections))

    def _clean(self, sections: Sequence[_Section], trace: Trace) -> None:
        """Finds the noise in sections of one length."""
        rows = np.array([section.whitened() for section in sections])
        signals, settings = zip(*self.filter_rows(rows), strict=True)
        live = ~np.array([section.dead for section in sections])
        removed = (rows - (kept := np.array(signals))) * live
        if self.audited:
            lost = lost_signal(removed)
            if not trace.filled:  # a filler's errors have bands too, which would grow from round to round
                lost += lost_in_bands(removed - lost, kept, FALSE_ALARMS / 2)
        else:  # for a note it is enough to search the piece that lost most
            pieces = np.array_split(removed, (rows.shape[1] - 1) // _LONG + 1, axis=1)
            lost = lost_signal(max(pieces, key=np.var), windows=_SURE)
        for section, y, noise, back, own, at in zip(sections, rows, removed, lost, settings, live, strict=True):
            if self.audited:
                noise = y - (with_fault_lines if trace.kind.fault_lines else with_sharp_onsets)(y, y - noise + back)
            section.noise, section.settings = section.floor.restore(noise).astype(np.float32, copy=False) * at, own
            section.has_signal = has_signal(y[at]) or (back.any() and lost_signal(y - y.mean(), windows=_SURE).any())
            section.lost_signal = not self.audited and back.any()


def _sections(x: Array, noise: Noise) -> list[_Section]:
    x = x[noise.kept]
    return [
        _Section(x[at], noise.dead[at], floor) for at, floor in zip(noise.sections, noise.placed_floors(), strict=True)
    ]


def _verdict(trace: Trace, measured: Noise, sections: list[_Section]) -> Estimate:
    floor = measured.typical
    settings = {
        "noise": measured.deviation * trace.scale.spread,
        "noise_colour": floor.colour,
        "noise_steady": measured.steady,
        "noise_from": "the record" if trace.noise is None else "the sample",
        "sections": len(sections),
        **sections[measured.floors.index(floor)].settings,
    }
    ok, notes = trace.has_events or any(section.has_signal for section in sections), []
    found_noise = any(section.noise is not None for section in sections)
    if not ok:
        notes.append("No signal was found: the record looks like noise alone.")
    if floor.kept and not (trace.kind.continuum or trace.named_noise):
        kept = "A coloured floor was kept, as it may be the signal (EEG, vibration). If it is noise, "
        notes.append(Note(kept, Option("noise", "coloured"), " removes it."))
    elif not found_noise:
        notes.append(_NO_NOISE)
    if not (ok and found_noise):
        return Estimate(trace.samples, settings, tuple(notes), ok)
    if any(section.lost_signal for section in sections):
        settings["lost_signal"] = True
    cleaned = trace.samples.copy()
    parts = [np.zeros(len(each.dead), np.float32) if each.noise is None else each.noise for each in sections]
    cleaned[measured.kept] -= join(measured.sections, parts)
    return Estimate(cleaned, settings, tuple(notes))
