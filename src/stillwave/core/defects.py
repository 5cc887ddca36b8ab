"""What is wrong with a record before any noise is: gaps, flat stretches, clipping, and channels that are no signals."""

import re
from collections.abc import Sequence

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.notes import listing
from stillwave.core.scaling import long_runs

_FLAT = 64  # equal samples in a row: a dropout, a clipped stretch or digital silence
_STRAIGHT = 1e-9  # of the deviation: the rounding in a line that bridges a gap
_FEWEST_LEVELS = 32  # with fewer, the extremes are a logic channel's states or a coarse converter's steps
_PILE_UP = 4  # how many times as common as the values beside it a rail is; sparse tails reach about 3 by chance
_CODE_NAME = re.compile(r"(?i)mark|trig|status|event|label|annot|digital|stim|class|flag|stage|\bid\b")
_LOOKED_AT = 200_000


def flat_stretches(x: Array, least: int = _FLAT, sloping: bool = False) -> Array:
    """True where `least` or more samples in a row are equal or, with `sloping`, lie on one straight line."""
    order = 1 + sloping
    still = np.abs(np.diff(x, 2)) <= _STRAIGHT * x.std() if sloping else x[1:] == x[:-1]
    still, flat = long_runs(still, least - order), np.zeros(len(x), bool)
    for shift in range(order + 1):
        flat[shift : shift + len(still)] |= still
    return flat


def clipped_samples(row: Array) -> Array:
    """True where `row` sits on a rail: an extreme value that is far more common than those just inside it."""
    values, counts = np.unique(row[~np.isnan(row)], return_counts=True)
    ends = ((0, counts[1:4]), (-1, counts[-4:-1])) if len(values) >= _FEWEST_LEVELS else ()
    return np.isin(row, [values[end] for end, inside in ends if counts[end] >= _PILE_UP * (1 + inside.max())])


def dead_samples(x: Array, missing: Array | None = None) -> Array:
    """True in gaps and flat stretches. Those hold no noise, and would be taken for its level."""
    return flat_stretches(x) if missing is None else flat_stretches(x) | missing


def find_signals(names: Sequence[str], rows: Sequence[Array]) -> tuple[list[int], list[str]]:
    """The positions of the channels that measure something, and a note on the others. If none does, all count."""
    codes = [i for i, (name, row) in enumerate(zip(names, rows, strict=True)) if _holds_codes(name, row)]
    if len(codes) in (0, len(rows)):
        return list(range(len(rows))), []
    note = f"Left as they are, since they hold codes and not signals: {listing([repr(names[i]) for i in codes])}."
    return [i for i in range(len(rows)) if i not in codes], [note]


def _holds_codes(name: str, row: Array) -> bool:
    """Whether a channel is named like a trigger or a flag, and takes only whole numbers or a few values."""
    if not _CODE_NAME.search(name):
        return False
    some = row.real[:: len(row) // _LOOKED_AT + 1]
    some = some[~np.isnan(some)]
    return bool((some % 1 == 0).all()) or len(np.unique(some)) <= min(_FEWEST_LEVELS, len(some) / 20)
