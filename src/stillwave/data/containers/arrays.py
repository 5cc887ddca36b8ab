"""Arrays and lists. Each of their rows is a signal."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_count
from stillwave.data.containers.signals import Rebuild, Signals
from stillwave.data.recording import Channel, Recording

_FEWEST_SAMPLES = 16


def as_samples(x: Any, name: str = "x") -> Array:
    """`x` as floats or complex numbers, not copied where it already is. Masked values become gaps."""
    try:
        values = np.asarray(x if (masked := _masked(x)) is None else masked)
        if values.dtype.kind == "O":
            values = values.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} is not an array of numbers ({error}); give numbers, in rows of equal length"
        ) from None
    if values.dtype.kind not in "biufc":
        raise InputError(f"{name} holds {values.dtype} values; give numbers (stillwave.read opens a file)")
    if values.dtype.char not in "fdFD":
        values = values.astype(complex if values.dtype.kind == "c" else float)
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    if masked is not None:
        values = np.where(np.ma.getmaskarray(masked), np.nan, values)
    infinite = np.isinf(values)
    if infinite.any():
        where = ", ".join(str(i) for i in np.unravel_index(infinite.argmax(), values.shape))
        raise InputError(f"{name} is infinite at index {where}; give finite values, and NaN for a missing one")
    return values


def _masked(x: Any) -> Any:
    """`x` as one masked array if it, or any of its rows, is masked. Otherwise None."""
    if isinstance(x, list | tuple) and x and not np.isscalar(x[0]) and any(map(np.ma.isMaskedArray, x)):
        return np.ma.stack(x)
    return x if np.ma.isMaskedArray(x) else None


def checked(x: Any, name: str) -> Array:
    values = as_samples(x, name)
    if values.ndim == 0 or values.size == 0:
        raise InputError(f"{name} has shape {values.shape}, so it holds no signal; give a series of samples")
    return values


def from_channels(channels: Sequence[Channel], rebuild: Rebuild, name: str, **more: Any) -> Signals:
    rows = [checked(channel.samples, f"channel {channel.name!r} of {name}") for channel in channels]
    return Signals(rows, [*range(len(rows))], Recording(channels), rows, rebuild, **more)


def from_array(x: Any, fs: float | None, given_axis: Any, name: str) -> Signals:
    values = checked(x, name)
    axis = check_count("axis", -1 if given_axis is None else given_axis, -values.ndim, values.ndim - 1)
    timed = np.moveaxis(values, axis, -1)
    channels, samples = math.prod(timed.shape[:-1]), timed.shape[-1]
    if channels > samples and (given_axis is None or samples < _FEWEST_SAMPLES):
        raise InputError(
            f"{name} has shape {values.shape}: {channels} channels of {samples} samples along axis {axis}; "
            f"if time runs along the longest axis, pass axis={np.argmax(values.shape)}, and if not, axis={axis}"
        )
    rows = list(timed.reshape(channels, samples))
    given = Recording([Channel(str(i), row, fs) for i, row in enumerate(rows)])
    return Signals(rows, [*range(channels)], given, rows, partial(_stacked, timed, axis, _masked(x)), uniform=True)


def _stacked(timed: Array, axis: int, masked: Any, new: dict[int, Array]) -> Array:
    rows = [new.get(i, row) for i, row in enumerate(timed.reshape(-1, timed.shape[-1]))]
    values = rows[0] if timed.ndim == 1 else np.moveaxis(np.stack(rows).reshape(timed.shape), -1, axis)
    if masked is None:
        return values
    fill = masked.fill_value if masked.dtype.kind in "fc" else None
    return np.ma.masked_array(values, np.ma.getmaskarray(masked).copy(), fill_value=fill)
