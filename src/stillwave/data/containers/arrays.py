"""Arrays and lists. Each of their rows is a signal."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_count
from stillwave.data.containers.signals import Signals

_FEWEST_SAMPLES = 16


def as_samples(x: Any, name: str = "x") -> Array:
    """`x` as floats or complex numbers, not copied where it already is. Masked values become gaps."""
    try:
        x = np.ma.stack(x) if _is_masked(x) and isinstance(x, list | tuple) else x
        values = np.asarray(x)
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
    if isinstance(x, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(x), np.nan, values)
    infinite = np.isinf(values)
    if infinite.any():
        where = ", ".join(str(i) for i in np.unravel_index(infinite.argmax(), values.shape))
        raise InputError(f"{name} is infinite at index {where}; give finite values, and NaN for a missing one")
    return values


def _is_masked(x: Any) -> bool:
    """Whether `x` is a masked array, or a list of rows of which some are."""
    rows = x if isinstance(x, list | tuple) and x and not np.isscalar(x[0]) else [x]
    return any(isinstance(row, np.ma.MaskedArray) for row in rows)


def checked(x: Any, name: str) -> Array:
    values = as_samples(x, name)
    if values.ndim == 0 or values.size == 0:
        raise InputError(f"{name} has shape {values.shape}, so it holds no signal; give a series of samples")
    return values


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
    names = [str(i) for i in range(channels)]
    rebuild = partial(_stacked, timed, axis)
    if _is_masked(x):
        rebuild = partial(_masked, rebuild, np.ma.stack(x) if isinstance(x, list | tuple) else x)
    return Signals(rows, [fs] * channels, names, [""] * channels, [None] * channels, rebuild)


def _masked(rebuild: Callable[[dict[int, Array]], Array], x: Any, new: dict[int, Array]) -> Any:
    fill = x.fill_value if x.dtype.kind in "fc" else None
    return np.ma.masked_array(rebuild(new), np.ma.getmaskarray(x).copy(), fill_value=fill)


def _stacked(timed: Array, axis: int, new: dict[int, Array]) -> Array:
    if timed.ndim == 1:
        return new[0]
    rows = [new.get(i, row) for i, row in enumerate(timed.reshape(-1, timed.shape[-1]))]
    return np.moveaxis(np.stack(rows).reshape(timed.shape), -1, axis)
