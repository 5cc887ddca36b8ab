"""What a method of `cancel` is given, and what it hands back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stillwave.cancelling.convolution import References
from stillwave.core.arrays import Array

MOST_TAPS = 32768
_ORDER = 16
_PREDICTED = 512


@dataclass(frozen=True)
class Problem:
    """One channel and its references, at zero mean and unit power, with zeros in the gaps of `x`."""

    x: Array
    known: Array
    references: References
    recorded: int
    """How many samples the references really have."""
    taps: int | None
    delay: int | None


@dataclass(frozen=True)
class Outcome:
    """The interference, and the path as (references, taps) from lag `delay` on. No taps mean that none was found."""

    interference: Array
    response: Array
    delay: int
    settings: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @classmethod
    def nothing(cls, problem: Problem) -> "Outcome":
        return cls(np.zeros_like(problem.x), np.zeros((len(problem.references.rows), 0), problem.x.dtype), 0)

    @property
    def ok(self) -> bool:
        return bool(self.response.size)


def extended(rows: Array) -> References:
    """The references, carried on past both ends by linear prediction, since the path reaches there too."""
    longer = [np.r_[_predicted(row[::-1])[::-1], row, _predicted(row)] for row in rows]
    return References(np.stack(longer), _PREDICTED)


def _predicted(row: Array) -> Array:
    """Burg's method, whose predictions cannot grow without bound."""
    recent = row[-4096:].astype(np.promote_types(row.dtype, float))
    forward, backward, polynomial = recent[1:], recent[:-1], np.ones(1)
    for _ in range(min(_ORDER, len(recent) // 4)):
        energy = np.vdot(forward, forward).real + np.vdot(backward, backward).real
        if energy < 1e-10 * len(recent):
            break
        reflection = -2 * np.vdot(backward, forward) / energy
        polynomial = np.r_[polynomial, 0] + reflection * np.r_[0, polynomial[::-1].conj()]
        forward, backward = (forward + reflection * backward)[1:], (backward + np.conj(reflection) * forward)[:-1]
    order, taps = len(polynomial) - 1, -polynomial[:0:-1]
    values = np.r_[recent[len(recent) - order :], np.zeros(_PREDICTED)]
    for n in range(_PREDICTED):
        values[order + n] = taps @ values[n : n + order]
    return values[order:].astype(row.dtype)
