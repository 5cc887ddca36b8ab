"""What the filters' rules share."""

import math

import numpy as np
from numpy.typing import DTypeLike

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_positive

Chunk = tuple[Array, Array, Array, int, int, Array, int]
"""What each compiled rule starts with: line, wanted, cues, first, width, out, start."""


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An array that starts on a cache line, and so is stored faster."""
    room = np.zeros(math.prod(shape) + 16, dtype)
    return room[-room.ctypes.data % 64 // room.itemsize :][: math.prod(shape)].reshape(shape)


def check_step(step: object, textbook: bool = False) -> float:
    """A normalised step converges below 2. The bound on a textbook one depends on the data."""
    number = check_positive("step", step)
    if number >= 2 and not textbook:
        raise InputError(f"step is {step}, at which the filter cannot converge; give one below 2, such as 0.1")
    return number
