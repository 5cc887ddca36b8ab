"""What a `kind` tells `denoise`, and the words for noise."""

from dataclasses import dataclass

from stillwave.core.errors import InputError
from stillwave.core.kinds import Kind, spelling
from stillwave.core.notes import Option


@dataclass(frozen=True, kw_only=True)
class DenoiseKind(Kind):
    """Its `job` is a method, which runs unless the user names another."""

    hum: bool = False
    drift: float | None = None
    """The cut-off in hertz."""
    widest_spike: int = 0
    """Of the cosmic rays that its detector catches, and that are repaired unasked."""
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
    together: bool = False
    """Whether its channels are views of one source, and so help one another unless the user says otherwise."""
    stream: str = ""
    """The "module:name" of its stream, if it has one."""
    names: str = ""
    """A pattern for the names that files give to channels of this kind."""


ANY = DenoiseKind(name="any", summary="removes white noise", counts=True)
NOISES = ("white", "coloured", "bursts", "counts", "all")


def noise_named(word: str) -> str:
    """`word` as `NOISES` spells it."""
    if (name := spelling(word)) not in NOISES:
        raise InputError(Option("noise"), f" is {word!r}; give one of {', '.join(NOISES)}, or a sample of the noise")
    return name
