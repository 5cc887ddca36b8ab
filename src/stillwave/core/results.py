"""What the verbs return."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """Whether a verb could help, why, and what it chose."""

    ok: bool
    """False where no signal, coherence or independent sources were found."""
    notes: tuple[str, ...]
    method: str
    settings: Mapping[str, Any]
    """What was found and chosen, in plain values that JSON can hold."""
    fs: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Cleaned(Result):
    """`signal` and `removed` have the input's container, shape and units, and add up to it."""

    signal: Any = field(repr=False)
    removed: Any = field(repr=False)
