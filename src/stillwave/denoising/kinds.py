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
    widest_spike: int = 2
    noise: str | None = None
    """One of `NOISES`, where the kind implies it."""
    continuum: bool = False
    """The signal is itself a continuum, so a coloured floor is not worth a note."""
    counts: bool = False
    """Whether the record may be counts."""
    baseline: bool = False
    """Whether its drift is the baseline under its peaks, which needs no rate."""
    fault_lines: bool = False
    """Whether the lines in the spectrum of the envelope are what the user looks for."""
    advise: bool = True
    """Whether to point out hum and drift that were kept."""
    method: str = "auto"
    """What runs unless the user names another method."""
    names: str = ""
    """A pattern for the names that files give to channels of this kind."""


ANY = Kind("white noise and isolated spikes", counts=True)
KINDS = {
    "ecg": Kind(
        "uses the beats; removes hum, wander, muscle and electrode noise",
        least_rate=80,
        hum=True,
        drift=0.5,
        method="ecg",
        names=r"(?i:(?<![a-z])e[ck]g)|^(?i:lead )?(MLI{1,3}|MCL\d|III?|(?i:av[rlf]))$",
    ),
    "ppg": Kind("removes hum, and drift below 0.3 Hz", 10, hum=True, drift=0.3, names=r"(?i)pleth|ppg|^bvp"),
    "eeg": Kind(
        "removes hum, and drift below 0.2 Hz; keeps the coloured background",
        least_rate=50,
        hum=True,
        drift=0.2,
        continuum=True,
        names=r"(?i)(?<![a-z])eeg|^(fp[12z]|[cop]z)\b",
    ),
    "emg": Kind(
        "removes hum, and movement below 15 Hz; keeps the activity",
        least_rate=200,
        hum=True,
        drift=15,
        continuum=True,
        names=r"(?i)(?<![a-z])s?emg",
    ),
    "speech": Kind("removes coloured noise, hum, and rumble below 40 Hz", 4000, hum=True, drift=40, noise="coloured"),
    "vibration": Kind(
        "keeps tones, impacts, their fault lines and the coloured background",
        1,
        spikes=False,
        continuum=True,
        fault_lines=True,
        names="(?i)vibration",
    ),
    "spectrum": Kind(
        "removes cosmic-ray spikes; takes drift to mean the baseline; needs no rate",
        widest_spike=6,
        counts=True,
        baseline=True,
        advise=False,
        names="(?i)raman",
    ),
}


NOISES = ("white", "coloured", "bursts", "counts")


def noise_named(word: str) -> str:
    """`word` as `NOISES` spells it."""
    if (name := word.lower().replace("colored", "coloured")) not in NOISES:
        raise InputError(Option("noise"), f" is {word!r}; give one of {', '.join(NOISES)}, or a sample of the noise")
    return name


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
