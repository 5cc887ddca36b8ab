"""What is asked for a channel beside its method, and the hum and drift that go before that runs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_number
from stillwave.core.notes import Note, Option
from stillwave.denoising.kind import DenoiseKind
from stillwave.denoising.method import DenoiseMethod
from stillwave.noise.drift import NOTABLE_DRIFT, drift_share, drift_wave, usual_drift_cutoff
from stillwave.noise.hum import assumed_hum, find_hum, hum_wave
from stillwave.noise.spikes import WIDEST


@dataclass(frozen=True)
class Repairs:
    """What the user and the kind ask for. What is not asked for is at most mentioned. `Repairs()` does nothing."""

    widest_spike: int | None = None
    """Of those that are repaired. With 0 all are found and kept, and with None they are not sought, as in bursts."""
    cosmic_rays: bool = False
    """Whether no other spikes are repaired."""
    hum: bool = False
    hum_expected: bool = False
    """Whether the user has said that there is some."""
    mains: float | None = None
    drift: float | None = None
    """The cut-off in hertz."""
    advise: bool = False
    drift_by_method: bool = False
    spikes_by_method: bool = False
    fill: bool = False
    declip: bool = False

    @classmethod
    def resolve(
        cls,
        kind: DenoiseKind,
        method: DenoiseMethod,
        fs: float | None,
        hum: Any,
        drift: Any,
        spikes: Any,
        *,
        noise: str | None = None,
        fill: bool = False,
        declip: bool = False,
    ) -> "Repairs":
        if spikes is not None and not (isinstance(spikes, int | np.integer | np.bool_) and 0 <= spikes <= WIDEST):
            raise InputError(Option("spikes"), f" is {spikes!r}; give True, False, or a width of 1 to {WIDEST} samples")
        if spikes is None and noise == "all":
            spikes = True
        widest = kind.widest_spike if spikes is None else int(spikes) if _is_value(spikes) else WIDEST * bool(spikes)
        if hum and fs is None:
            raise InputError("hum is found in hertz, but the sampling rate is not known; give ", Option("fs"))
        if drift and fs is None:
            unknown = "drift is found in hertz, but the sampling rate is not known; give "
            raise InputError(unknown, Option("fs"), ", or for a baseline ", Option("kind", "spectrum"))
        mains = check_number("hum, the mains frequency in Hz,", hum, 10, 1000) if _is_value(hum) else None
        cutoff = kind.drift if drift is None else None
        if drift and fs:
            cutoff = (
                check_number("drift, a cut-off in Hz,", drift, 0, fs / 4)
                if _is_value(drift)
                else kind.drift or usual_drift_cutoff(fs)
            )
        return cls(
            widest_spike=None
            if (method.handles_spikes and not spikes) or (noise == "bursts" and not widest)
            else widest,
            cosmic_rays=spikes is None and bool(widest),
            hum=(kind.hum or noise == "all") if hum is None else bool(hum),
            hum_expected=bool(hum),
            mains=mains,
            drift=cutoff,
            advise=kind.advise,
            drift_by_method=method.handles_drift,
            spikes_by_method=method.handles_spikes and spikes is None,
            fill=bool(fill),
            declip=bool(declip),
        )


def _is_value(option: Any) -> bool:
    return bool(option) and not isinstance(option, bool | np.bool_)


@dataclass
class Repaired:
    samples: Array
    settings: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    changed: bool = False
    waves: Array | float = 0.0
    """The hum and drift that were taken out."""

    def take(self, wave: Array, note: str) -> None:
        self.samples, self.waves, self.changed = self.samples - wave, self.waves + wave, True
        self.notes.append(note)


def repair(x: Array, fs: float | None, asked: Repairs) -> Repaired:
    """`x` is finite and real. Its mean is kept."""
    done = Repaired(x)
    if fs:
        _treat_hum(done, fs, asked)
        _treat_drift(done, fs, asked)
    elif asked.hum:
        done.notes.append(Note("Hum was not sought, as that takes the sampling rate in ", Option("fs"), "."))
    return done


def _treat_hum(done: Repaired, fs: float, asked: Repairs) -> None:
    found = find_hum(done.samples, fs, asked.mains) if asked.hum or asked.advise else None
    if found and not asked.hum:
        kept = f"A tone at {found.mains:g} Hz was kept. If it is mains hum, "
        done.notes.append(Note(kept, Option("hum", True), " removes it."))
    elif hum := found or (asked.mains and assumed_hum(done.samples, fs, asked.mains)):
        hidden = f"No hum stood out at {hum.mains:g} Hz. What is steady there and at its harmonics was removed."
        done.take(hum_wave(done.samples, fs, hum), f"Removed {hum.mains:g} Hz hum." if found else hidden)
        done.settings["hum"] = float(hum.frequency)
    elif asked.mains:
        done.notes.append(f"No hum was removed: the record is too short or too slow to hold {asked.mains:g} Hz apart.")
    elif asked.hum_expected:
        none = "No hum stood out at 50 or 60 Hz, so none was removed. If the signal hides it, name it as in "
        done.notes.append(Note(none, Option("hum", 50), "."))


def _treat_drift(done: Repaired, fs: float, asked: Repairs) -> None:
    if asked.drift and asked.drift_by_method:
        return
    if asked.drift:
        wave = drift_wave(done.samples, fs, asked.drift)
        done.take(wave - wave.mean(), f"Removed drift below {asked.drift:g} Hz.")
        done.settings["drift"] = asked.drift
    elif asked.advise and (drift_share(done.samples, fs) or 0) > NOTABLE_DRIFT:
        kept = f"Much of the variance is slower than {usual_drift_cutoff(fs):g} Hz, and was kept."
        done.notes.append(Note(kept, " If it is drift, ", Option("drift", True), " removes it."))
