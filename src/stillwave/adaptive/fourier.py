"""Fourier transforms of two short real frames at once, for compiled loops.

A library's transform costs more to call than to do at this length, and wants real and imaginary parts side by side.
Here one frame is the real part of a complex transform and the other its imaginary part. Each stage has the same
shape (Pease's form), so it is one vectorised loop.
"""

import numpy as np

from stillwave.adaptive.rules import aligned_zeros
from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel

Plan = tuple[Array, Array, Array]
"""The twiddles of each stage, the place at which each frequency comes out, and room to work in."""


def plan_for(size: int) -> Plan:
    """`size` is a power of two."""
    stages, places = np.arange(size.bit_length() - 1)[:, None], np.arange(size)
    angles = -2 * np.pi / size * (places[: size // 2] >> stages << stages)
    twiddles = np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)
    reversed_bits = ((places >> stages & 1) << stages[::-1]).sum(0)
    return twiddles, np.r_[reversed_bits, 0].astype(np.uint32), aligned_zeros((2, 2, size), np.float32)


@kernel
def forward(frames: Array, spectra: Array, plan: Plan) -> None:
    """From (2, size) to (2, real and imaginary, frequencies), of which any beyond size / 2 are left."""
    twiddles, order, work = plan
    size, half = frames.shape[1], np.float32(0.5)
    for row in range(2):
        for i in range(size):
            work[0, row, i] = frames[row, i]
    done = _transform(work, twiddles)
    for f in range(size // 2 + 1):
        up, down = order[f], order[np.uint64(size - f)]
        a, b, c, d = work[done, 0, up], work[done, 1, up], work[done, 0, down], work[done, 1, down]
        spectra[0, 0, f], spectra[0, 1, f] = half * (a + c), half * (b - d)
        spectra[1, 0, f], spectra[1, 1, f] = half * (b + d), half * (c - a)


@kernel
def backward(spectra: Array, frames: Array, start: int, plan: Plan) -> None:
    """The inverse, for the half of each frame that begins at `start`. The other half is set to zero."""
    twiddles, order, work = plan
    size = frames.shape[1]
    middle, scale = size // 2, np.float32(1 / size)
    # With real and imaginary parts exchanged, the forward transform inverts itself.
    for f in range(middle):
        work[0, 1, f] = spectra[0, 0, f] - spectra[1, 1, f]
    for f in range(middle):
        work[0, 0, f] = spectra[1, 0, f] + spectra[0, 1, f]
    for f in range(middle - 1):
        low, high = np.uint64(middle - 1 - f), np.uint64(middle + 1 + f)
        work[0, 1, high] = spectra[0, 0, low] + spectra[1, 1, low]
        work[0, 0, high] = spectra[1, 0, low] - spectra[0, 1, low]
    for edge in (0, middle):  # these two frequencies have no imaginary part
        work[0, 1, edge], work[0, 0, edge] = spectra[0, 0, edge], spectra[1, 0, edge]
    done = _transform(work, twiddles)
    frames.fill(0)
    for i in range(np.uint64(start), np.uint64(start + middle)):
        frames[0, i], frames[1, i] = scale * work[done, 1, order[i]], scale * work[done, 0, order[i]]


@kernel
def _transform(work: Array, twiddles: Array) -> int:
    """The stages go back and forth between the halves of `work`. Returns the half in which they end."""
    middle, pairs = twiddles.shape[2], work.view(np.complex64)  # neighbours are stored as one value, to be vectorised
    for stage in range(len(twiddles)):
        old, new = np.uint64(stage % 2), np.uint64(1 - stage % 2)
        for j in range(middle):
            far = np.uint64(middle + j)
            a, b, c, d = work[old, 0, j], work[old, 1, j], work[old, 0, far], work[old, 1, far]
            pairs[new, 0, j] = complex(a + c, (a - c) * twiddles[stage, 0, j] - (b - d) * twiddles[stage, 1, j])
        for j in range(middle):
            far = np.uint64(middle + j)
            a, b, c, d = work[old, 0, j], work[old, 1, j], work[old, 0, far], work[old, 1, far]
            pairs[new, 1, j] = complex(b + d, (a - c) * twiddles[stage, 1, j] + (b - d) * twiddles[stage, 0, j])
    return len(twiddles) % 2
