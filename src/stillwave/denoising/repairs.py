"""What is taken out of a channel before its method runs: spikes, hum and drift."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_number
from stillwave.core.notes import Note, Option
from stillwave.denoising.kind import DenoiseKind
from stillwave.denoising.method import DenoiseMethod
from stillwave.dsp.scaling import runs
from stillwave.noise.baseline import baseline
from stillwave.noise.counts import Counts, evened, number_of
from stillwave.noise.drift import drift_wave
from stillwave.noise.hum import find_hum, hum_wave
from stillwave.noise.spikes import NARROW, repair_spikes
from stillwave.noise.trend import NOTABLE_DRIFT, drift_share, usual_drift_cutoff

_WIDEST_SPIKE = 32
_BEYOND_CHANCE = 6.0  # deviations of evened counts


@dataclass(frozen=True)
class Repairs:
    """What the user and the kind ask for. What is not asked for is at most mentioned."""

    spikes: bool
    hum: bool
    mains: float | None
    drift: float | None
    """The cut-off in hertz."""
    advise: bool = True
    drift_by_method: bool = False
    spikes_by_method: bool = False
    widest_spike: int = NARROW
    insist: bool = False
    """Whether the user asked for the repair of spikes, and so has said that there are some."""
    baseline: bool = False

    @classmethod
    def resolve(
        cls, kind: DenoiseKind, method: DenoiseMethod, fs: float | None, hum: Any, drift: Any, spikes: Any
    ) -> "Repairs":
        if spikes is not None and not (
            isinstance(spikes, int | np.integer | np.bool_) and 0 <= spikes <= _WIDEST_SPIKE
        ):
            raise InputError(
                Option("spikes"), f" is {spikes!r}; give True, False, or a width of 1 to {_WIDEST_SPIKE} samples"
            )
        to_baseline = kind.baseline and bool(drift) and not _is_value(drift)
        if hum and fs is None:
            raise InputError("hum is found in hertz, but the sampling rate is not known; give ", Option("fs"))
        if drift and fs is None and not to_baseline:
            unknown = "drift is found in hertz, but the sampling rate is not known; give "
            raise InputError(unknown, Option("fs"), ", or for a baseline ", Option("kind", "spectrum"))
        mains = check_number("hum, the mains frequency in Hz,", hum, 10, 1000) if _is_value(hum) else None
        cutoff = kind.drift if drift is None else None
        if drift and fs and not to_baseline:
            cutoff = (
                check_number("drift, a cut-off in Hz,", drift, 0, fs / 4)
                if _is_value(drift)
                else kind.drift or usual_drift_cutoff(fs)
            )
        return cls(
            kind.spikes and not method.handles_spikes if spikes is None else bool(spikes),
            kind.hum if hum is None else bool(hum),
            mains,
            cutoff,
            kind.advise,
            method.handles_drift,
            kind.spikes and method.handles_spikes and spikes is None,
            int(spikes) if spikes and _is_value(spikes) else kind.widest_spike,
            bool(spikes),
            to_baseline,
        )


def _is_value(option: Any) -> bool:
    return bool(option) and not isinstance(option, bool | np.bool_)


@dataclass
class Repaired:
    samples: Array
    settings: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    events: dict[str, Array] = field(default_factory=dict)
    changed: bool = False
    advised: bool = False
    """Whether hum or drift was found, and kept."""
    waves: Array | float = 0.0
    """The hum and drift that were taken out."""

    def take(self, wave: Array, note: str) -> None:
        self.samples, self.waves, self.changed = self.samples - wave, self.waves + wave, True
        self.notes.append(note)


def repair(x: Array, fs: float | None, asked: Repairs, counts: Counts | None = None, zero: float = 0.0) -> Repaired:
    """`x` is finite and real, and follows the law of `counts` if one is given.

    Its mean is kept, unless its baseline is to go. That is moved to `zero`.
    """
    done = Repaired(x)
    if asked.spikes:
        _treat_spikes(done, asked, counts)
    if fs:
        _treat_hum(done, fs, asked)
        _treat_drift(done, fs, asked)
    if asked.baseline:
        done.take(baseline(done.samples) - zero, "Removed the baseline under the peaks.")
    return done


def _treat_spikes(done: Repaired, asked: Repairs, counts: Counts | None) -> None:
    x = done.samples
    if counts:
        root, places = repair_spikes(evened(counts.number(x)), asked.widest_spike, asked.insist, _BEYOND_CHANCE)
        mended = x.copy()
        mended[places] = counts.dark + counts.gain * np.maximum(number_of(root[places]), 0)
    else:
        mended, places = repair_spikes(x, asked.widest_spike, asked.insist)
    done.settings["spikes"] = 0
    if len(places):
        done.samples, done.changed, done.events["spike"] = mended, True, runs(mended != x)
        done.settings["spikes"] = len(done.events["spike"])
        done.notes.append(Note("Repaired isolated spikes; ", Option("spikes", False), " keeps them."))


def _treat_hum(done: Repaired, fs: float, asked: Repairs) -> None:
    found = find_hum(done.samples, fs, asked.mains) if asked.hum or asked.advise else None
    if found and asked.hum:
        done.take(hum_wave(done.samples, fs, found), f"Removed {found.mains:g} Hz hum.")
        done.settings["hum"] = float(found.frequency)
    elif found:
        done.advised = True
        done.notes.append(
            Note(f"A tone at {found.mains:g} Hz was kept. If it is mains hum, ", Option("hum", True), " removes it.")
        )


def _treat_drift(done: Repaired, fs: float, asked: Repairs) -> None:
    if asked.drift and asked.drift_by_method:
        return
    if asked.drift:
        wave = drift_wave(done.samples, fs, asked.drift)
        done.take(wave - wave.mean(), f"Removed drift below {asked.drift:g} Hz.")
        done.settings["drift"] = asked.drift
    elif asked.advise and (drift_share(done.samples, fs) or 0) > NOTABLE_DRIFT:
        done.advised = True
        kept = f"Much of the variance is slower than {usual_drift_cutoff(fs):g} Hz, and was kept."
        done.notes.append(Note(kept, " If it is drift, ", Option("drift", True), " removes it."))
