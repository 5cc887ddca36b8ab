"""Cuts a long record into overlapping pieces, and joins what was made of them without seams."""

import math
from collections.abc import Sequence

import numpy as np

from stillwave.core.arrays import Array


def cut(n: int, most: int, overlap: int) -> list[slice]:
    """The fewest pieces of about equal length, none above `most`, that cover `n` samples and share `overlap`."""
    count = max(math.ceil((n - overlap) / (most - overlap)), 1)
    edges = [(n - overlap) * i // count for i in range(count + 1)]
    return [slice(edges[i], edges[i + 1] + overlap) for i in range(count)]


def join(pieces: Sequence[slice], parts: Sequence[Array]) -> Array:
    """One record, in which each part fades into the next where they overlap."""
    if len(parts) == 1:
        return parts[0]
    joined, filled = np.empty(pieces[-1].stop, parts[0].dtype), 0
    for piece, part in zip(pieces, parts, strict=True):
        shared = filled - piece.start
        rising = np.sin(np.pi / 2 * (np.arange(shared) + 0.5) / shared) ** 2
        joined[piece.start : filled] += rising * (part[:shared] - joined[piece.start : filled])
        joined[filled : piece.stop], filled = part[shared:], piece.stop
    return joined
