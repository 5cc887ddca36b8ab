"""What a method of `cancel` is given, and what it hands back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stillwave.cancelling.convolution import References
from stillwave.cancelling.frames import single
from stillwave.core.arrays import Array
from stillwave.core.methods import ChannelMethod
from stillwave.data.defects import flat_stretches
from stillwave.data.events import Spans
from stillwave.dsp.prediction import forecast
from stillwave.dsp.scaling import Scale, bridge, runs

MOST_TAPS = 32768
MOST_CURVATURE = 2**22
"""The limit on taps times the square of the number of references."""
_DITHER = 2e-5
_SILENCE = 1024  # equal samples in a row; a switched input rests for fewer
_ORDER = 16  # of the prediction: enough for mains with its harmonics
_PREDICTED_FROM = 4096  # samples at each end; more would blur a wandering tone
PREDICTED = 1024
"""Samples by which the references are carried on past each end."""


@dataclass(frozen=True)
class Measured:
    """One channel and its references in the user's units, at one rate, with NaN in the gaps."""

    x: Array
    references: Array
    fs: float | None
    unit: float
    """The unit of the problem's x."""
    unmixing: Array
    """Turns the problem's paths into those of these references."""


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
    measured: Measured
    muted: Array | None = None
    """True where `x` stood still though a reference did not. Nothing is taken from it there."""


@dataclass(frozen=True)
class Solution:
    """The interference, and the path as (references, taps) from lag `delay` on. No taps mean that none was found."""

    interference: Array
    response: Array
    delay: int
    settings: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    events: Spans = field(default_factory=dict)

    @classmethod
    def nothing(cls, problem: Problem, *notes: str) -> "Solution":
        return cls(np.zeros_like(problem.measured.x), problem.measured.references[:, :0], 0, notes=notes)

    @property
    def ok(self) -> bool:
        return bool(self.response.size)

    def in_units(self, measured: Measured) -> "Solution":
        """A solution on the problem's own scale, brought to the user's units."""
        if not self.ok:
            return self
        interference = np.multiply(self.interference, measured.unit, dtype=np.promote_types(measured.x.dtype, float))
        return replace(self, interference=interference, response=measured.unmixing @ self.response)


class CancelMethod(ChannelMethod[Problem, Solution]):
    """The base of the methods of `cancel`. Their solutions are in the user's units."""

    verb = "cancel"
    side_by_side = True


def pose(
    channels: Sequence[Array], references: Array, fs: float | None, taps: int | None, delay: int | None
) -> list[Problem]:
    """A problem for each of the channels, which have one length and are all real or all complex."""
    rows, spreads = np.empty(references.shape, single(channels[0][:1]).dtype), np.empty(len(references))
    for r, row in enumerate(references):
        own = Scale.of(row)
        # A mean within chance of zero is part of the interference, not an offset.
        if abs(own.offset) * np.sqrt(len(row)) < 5 * own.spread:
            own = Scale(0.0, own.spread)
        rows[r], spreads[r] = bridge(own.apply(row)), own.spread or np.inf
    mixing = _decorrelation(rows)
    extended = _extended(single(mixing) @ rows)
    # Rounding errors follow the reference, and would be fitted where nothing else is left. Dither hides them.
    dither = _DITHER * np.random.default_rng(0).standard_normal(len(channels[0]), np.float32)

    def problem(x: Array) -> Problem:
        scale, known, muted = Scale.of(x), ~np.isnan(x), _dropouts(x, rows)
        # A long rest teaches nothing either, and would match one of the reference at every lag.
        heard = known & ~muted & ~flat_stretches(x, _SILENCE)
        known = heard if heard.any() else known
        measured = Measured(x, references, fs, scale.spread, mixing.T * (scale.spread / spreads)[:, None])
        scaled = single(np.where(known, scale.apply(x), 0)) + dither * known
        return Problem(scaled, known, extended, len(rows[0]), taps, delay, measured, muted)

    return list(map(problem, channels))


def _dropouts(x: Array, references: Array) -> Array:
    """The flat stretches of `x` in whose middle a reference moves. Behind a coarse converter, none count."""
    flat, muted = flat_stretches(x), np.zeros(len(x), bool)
    if flat.any() and 2 * np.count_nonzero(np.diff(x[~flat])) > np.count_nonzero(~flat):
        for start, stop in runs(flat[1:] & (x[1:] == x[:-1])):
            middle = references[:, (3 * start + stop) // 4 : (start + 3 * stop) // 4]
            muted[start : stop + 1] = (middle != middle[:, :1]).any()
    return muted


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
    recent = row[-_PREDICTED_FROM:].astype(np.promote_types(row.dtype, float))
    ahead, peak = forecast(recent, min(_ORDER, len(recent) // 4), PREDICTED), np.abs(recent).max()
    # A sharp model, struck by an abrupt end, rings far louder than the record ever was.
    return (ahead * np.logical_and.accumulate(np.abs(ahead) < 2 * peak)).astype(row.dtype)
