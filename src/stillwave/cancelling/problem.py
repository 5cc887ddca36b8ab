"""What a method of `cancel` is given, and what it hands back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stillwave.cancelling.convolution import References
from stillwave.cancelling.frames import single
from stillwave.core.arrays import Array
from stillwave.core.scaling import Scale, bridge

MOST_TAPS = 32768
MOST_CURVATURE = 2**22
"""The limit on taps times the square of the number of references."""
_DITHER = 2e-5
_ORDER = 16
PREDICTED = 1024
"""Samples by which the references are carried on past each end."""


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


def pose(x: Array, references: Array, taps: int | None, delay: int | None) -> tuple[Problem, float, Array]:
    """The problem, the unit of its x, and the matrix that turns its paths into those of the given references."""
    scale, known = Scale.of(x), ~np.isnan(x)
    scaled = single(np.where(known, scale.apply(x), 0))
    # Rounding errors follow the reference, and would be fitted where nothing else is left. Dither hides them.
    scaled += _DITHER * np.random.default_rng(0).standard_normal(len(x), np.float32) * known
    rows, spreads = np.empty(references.shape, scaled.dtype), np.empty(len(references))
    for r, row in enumerate(references):
        own = Scale.of(row)
        # A mean within chance of zero is part of the interference, not an offset.
        if abs(own.offset) * np.sqrt(len(row)) < 5 * own.spread:
            own = Scale(0.0, own.spread)
        rows[r], spreads[r] = bridge(own.apply(row)), own.spread or np.inf
    mixing = _decorrelation(rows)
    problem = Problem(scaled, known, _extended(single(mixing) @ rows), len(rows[0]), taps, delay)
    return problem, scale.spread, mixing.T * (scale.spread / spreads)[:, None]


def _decorrelation(rows: Array) -> Array:
    """Makes the references uncorrelated with the least change, and leaves out those that repeat others."""
    sample = rows[:, :: 1 + rows.shape[1] // 2**18].astype(np.promote_types(rows.dtype, float))
    powers, axes = np.linalg.eigh(sample @ sample.conj().T / sample.shape[1])
    kept = powers > 1e-10
    if len(rows) == 1 or not kept.any():
        return np.eye(len(rows))
    whitening = (axes[:, kept] / np.sqrt(powers[kept])).conj().T
    return axes @ whitening if kept.all() else whitening


def _extended(rows: Array) -> References:
    """The references, carried on past both ends by linear prediction, since the path reaches there too."""
    longer = [np.r_[_predicted(row[::-1])[::-1], row, _predicted(row)] for row in rows]
    return References(np.stack(longer), PREDICTED)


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
    values = np.r_[recent[len(recent) - order :], np.zeros(PREDICTED)]
    for n in range(PREDICTED):
        values[order + n] = taps @ values[n : n + order]
    return values[order:].astype(row.dtype)
