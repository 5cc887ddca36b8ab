"""Brings references to the rate and length of the channel that they are to clean."""

from fractions import Fraction

import numpy as np

from stillwave.cancelling.clocks import interpolated
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.containers import Signals
from stillwave.dsp.scaling import bridge

_SMALL_DIFFERENCE = 0.1


def match(references: Signals, samples: int, fs: float | None) -> tuple[Array, list[str]]:
    """(references, samples) at the rate `fs`, and what had to be done. The rows may be a little short or long."""
    rows, notes = [], []
    for row, rate in zip(references.rows, references.rates, strict=True):
        ratio = fs / rate if fs and rate else 1.0
        length = round(len(row) * ratio)
        if abs(length - samples) > max(_SMALL_DIFFERENCE * samples, ratio if ratio != 1 else 0):
            rated = f" ({length} at {fs:g} Hz)" if ratio != 1 else ""
            raise InputError(
                f"reference has {len(row)} samples{rated} but x has {samples}, which differ by more than "
                f"{_SMALL_DIFFERENCE:.0%}; check their rates, or trim both to the time that they share"
            )
        if abs(ratio - 1) * samples > 0.01:
            row = _resample(row, ratio)
            notes.append(f"The reference was resampled from {rate:g} to {fs:g} Hz.")
        if length > samples + ratio - 1:
            if length > samples:
                notes.append(f"The reference is {length - samples} samples longer than x, and was trimmed for the fit.")
        elif length < samples:
            notes.append(f"The reference is {samples - length} samples shorter than x, whose end is kept as it is.")
        rows.append(row)
    longest = max(len(row) for row in rows)
    rows = [np.pad(row, (0, longest - len(row)), constant_values=np.nan) for row in rows]
    return np.stack(rows), list(dict.fromkeys(notes))


def _resample(row: Array, ratio: float) -> Array:
    from scipy import signal

    length = round(len(row) * ratio)
    filled = bridge(row).astype(np.promote_types(row.dtype, float))
    fraction = Fraction(ratio).limit_denominator(max(1000, round(2 / ratio)))
    exact = abs(fraction / ratio - 1) * length < 0.01
    # Rates with no small ratio are first brought near the new one, which filters out what would alias.
    up, down = (fraction.numerator, fraction.denominator) if exact else (2, max(round(2 / ratio), 1))
    moved = signal.resample_poly(filled, up, down, window=("kaiser", 8.0), padtype="mean")
    if not exact:
        moved = interpolated(moved, np.arange(length) * up / (down * ratio))
    moved = moved[:length]
    moved[np.isnan(row)[np.minimum(np.arange(len(moved)) / ratio, len(row) - 1).astype(int)]] = np.nan
    return moved
