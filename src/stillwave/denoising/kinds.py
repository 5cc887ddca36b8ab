"""What each `kind` of signal implies."""

from dataclasses import dataclass

from stillwave.core.errors import InputError
from stillwave.core.notes import Option


@dataclass(frozen=True)
class Kind:
    summary: str
    least_rate: float | None = None
    """In hertz. None where the rate does not matter."""
    hum: bool = False
    drift: float | None = None
    """The cut-off in hertz."""
    spikes: bool = True
    flat_floor: bool = False
    """The signal is itself a steady continuum, so only white noise is taken from it."""
    advise: bool = True
    """Whether to point out hum and drift that were kept."""
    method: str = "auto"
    """What runs unless the user names another method."""


ANY = Kind("random noise and isolated spikes")
KINDS = {
    "ecg": Kind(
        "uses the beats; removes hum, wander, muscle and electrode noise", 80, hum=True, drift=0.5, method="ecg"
    ),
    "ppg": Kind("removes hum, and drift below 0.3 Hz", 10, hum=True, drift=0.3),
    "eeg": Kind(
        "removes hum, and drift below 0.2 Hz; keeps the coloured background", 50, hum=True, drift=0.2, flat_floor=True
    ),
    "emg": Kind("removes hum, and movement below 15 Hz; keeps the activity", 200, hum=True, drift=15, flat_floor=True),
    "speech": Kind("removes hum, and rumble below 40 Hz", 4000, hum=True, drift=40),
    "vibration": Kind("keeps tones, impacts and the coloured background", 1, spikes=False, flat_floor=True),
    "spectrum": Kind("removes cosmic-ray spikes; keeps the baseline; needs no rate", advise=False),
}


def kind_named(name: object, fs: float | None) -> Kind:
    """The preset called `name`, if it can work at the rate `fs`."""
    if name is None:
        return ANY
    if (kind := KINDS.get(str(name).lower())) is None:
        raise InputError(f"kind is {name!r}; choose one of {', '.join(KINDS)}, or leave it out")
    if kind.least_rate and fs is None:
        raise InputError(f"kind {name!r} works in hertz, but the sampling rate is not known; give ", Option("fs"))
    if kind.least_rate and fs and fs < kind.least_rate:
        raise InputError(
            f"the rate is {fs:g} Hz, but kind {name!r} needs at least {kind.least_rate:g} Hz; check ",
            Option("fs"),
            ", choose other channels, or leave kind out",
        )
    return kind
