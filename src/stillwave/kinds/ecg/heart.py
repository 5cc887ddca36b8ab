"""What other kinds may use of this one."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.kinds.ecg.piece import hearts_in


def beats_in(row: Array, fs: float) -> Array:
    """The samples at which a heart beats in a finite `row`. There are none unless a heart is recognised."""
    return hearts_in((row[None] - row.mean()) / (np.std(row) or 1), fs)[0].beats
