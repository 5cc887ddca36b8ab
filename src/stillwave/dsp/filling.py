"""Fills the gaps of a record with what an autoregressive model expects there."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.dsp.pieces import cut
from stillwave.dsp.prediction import expected_at

_GAP_ORDER = 192
_GAP_PIECE = 2**14


def fill_gaps(x: Array, missing: Array) -> Array:
    """A copy of `x` in which the `missing` samples, now roughly bridged, continue the signal on both sides."""
    filled = x.copy()
    for piece in cut(len(x), _GAP_PIECE, 0):
        around = slice(max(piece.start - _GAP_ORDER, 0), piece.stop + _GAP_ORDER)
        if missing[piece].any() and np.ptp(filled[around]):
            for _ in range(2):  # the second model is no longer misled by the bridges
                filled[around] = expected_at(filled[around], np.flatnonzero(missing[around]), _GAP_ORDER)[0]
    return filled
