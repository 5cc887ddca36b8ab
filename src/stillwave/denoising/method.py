"""What a denoising method is given and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from stillwave.core.arrays import Array
from stillwave.core.methods import ChannelMethod
from stillwave.data.events import Spans
from stillwave.denoising.kind import ANY, DenoiseKind
from stillwave.dsp.scaling import Scale


@dataclass(frozen=True, eq=False)
class Trace:
    """One channel as a method sees it: real, finite, in double precision, with about zero mean and unit variance."""

    samples: Array
    fs: float | None = None
    scale: Scale = field(default=Scale(0.0, 1.0))
    """Leads back to the user's units, for a model that was trained in them."""
    missing: Array | None = None
    """True where `samples` only bridges a gap."""
    noise: Array | None = None
    """A sample of the noise alone, on the same scale."""
    named_noise: str | None = None
    """What the user, or the kind, says that the noise is: one of `kind.NOISES`. Without it only white noise goes."""
    drift: float | None = None
    """The cut-off in hertz below which the user wants drift removed."""
    together: bool = False
    """Whether the other channels of its group may help."""
    spikes: bool = False
    """Whether spikes are to go, and were left for the method to judge."""
    kind: DenoiseKind = ANY
    filled: bool = False
    """Whether a model made up many of the samples."""
    has_events: bool = False
    """Whether spikes were lifted off, to be put back. They are a signal, though the rest be noise alone."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """The cleaned samples on the trace's scale, what was chosen, and `ok=False` where no signal was found."""

    samples: Array
    settings: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    ok: bool = True
    events: Spans = field(default_factory=dict)


class DenoiseMethod(ChannelMethod[Trace, Estimate]):
    """The base of the methods of `denoise`."""

    verb = "denoise"
    handles_spikes: ClassVar[bool] = False
    """Whether spikes are left to the method, unless the user asks for their repair."""
    handles_drift: ClassVar[bool] = False
    """Whether the method removes what lies below `Trace.drift` itself."""
    takes_noise_sample: ClassVar[bool] = False
    pools_channels: ClassVar[bool] = False
    """Whether the channels help one another under `Trace.together`."""
    needs_its_signal: ClassVar[bool] = False
    """Whether hum, drift and spikes stay too where the method finds no signal, as the record is of another kind."""


@dataclass(frozen=True)
class _Adopted(DenoiseMethod):
    given: Any

    def estimate(self, trace: Trace) -> Estimate:
        return self.given.estimate(trace)


def adopt(given: object, by_name: bool) -> DenoiseMethod | None:
    """Any object with an `estimate(trace)` is a method."""
    return _Adopted(given) if hasattr(given, "estimate") else None
