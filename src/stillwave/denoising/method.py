"""What a denoising method is given and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from stillwave.core.arrays import Array
from stillwave.core.scaling import Scale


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
    flat_floor: bool = False
    """True where the signal is known to be a steady continuum, so that only white noise is noise."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """The cleaned samples on the trace's scale, what was chosen, and `ok=False` where no signal was found."""

    samples: Array
    settings: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    ok: bool = True


@runtime_checkable
class Method(Protocol):
    """A frozen dataclass whose fields are its settings. The first line of its docstring is its summary."""

    def estimate(self, trace: Trace) -> Estimate: ...
