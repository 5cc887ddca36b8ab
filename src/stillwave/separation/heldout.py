"""Sets stretches of a record aside, and compares two unmixers on them."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stillwave.core.arrays import Array
from stillwave.dsp.prediction import fitted_error_filter
from stillwave.separation.method import thinned

_SPACING = 3  # ranks to either side of a sample, whose distance gives its density
_RESOLUTION = 0.002  # without noise, the entropy of a plateau would magnify errors that do not matter
_MEMORY = 12  # past samples that predict the next


@dataclass(frozen=True, eq=False)
class Split:
    """Every third block is held out. Neighbouring samples are alike, so single ones would not be a fair test."""

    training: Array
    held: Array
    """(rows, blocks, samples)"""

    @classmethod
    def of(cls, white: Array, block: int = 256, most_held: int = 32) -> "Split":
        block = min(block, white.shape[1] // 24)
        blocks = white[:, : white.shape[1] // block * block].reshape(len(white), -1, block)
        held = thinned(np.arange(1, blocks.shape[1], 3)[None], most_held)[0]
        dither = np.random.default_rng(0).normal(0, _RESOLUTION, (len(white), len(held), block))
        return cls(np.delete(blocks, held, axis=1).reshape(len(white), -1), blocks[:, held] + dither)

    @property
    def unseen(self) -> Array:
        return self.held.reshape(len(self.held), -1)

    def gains(self, old: Array, new: Array, log_jacobian: float) -> tuple[float, float]:
        """How much less information, in nats a source, the `new` sources of the unseen samples share than the `old`.

        `log_jacobian` is the mean of that of the map from old to new. The first figure takes the samples one by one.
        The second takes what their past does not predict, and so is not misled by rhythms that happen to lock.
        Both use the entropy of each source as it is, so merely reshaping a source gains nothing.
        """
        innovations = (_innovations(sources.reshape(len(sources), *self.held.shape[1:])) for sources in (old, new))
        instant, over_time = (
            (_entropy(before) - _entropy(after) + log_jacobian) / len(old)
            for before, after in ((old, new), innovations)
        )
        return instant, over_time


def _entropy(rows: Array) -> float:
    """The estimate from spacings, with Ebrahimi's weights at the ends, summed over the rows, less a constant."""
    ordered, ranks = np.sort(rows), np.arange(rows.shape[1])
    below, above = np.maximum(ranks - _SPACING, 0), np.minimum(ranks + _SPACING, ranks[-1])
    return float(np.log((ordered[:, above] - ordered[:, below] + 1e-9) / (above - below)).mean(axis=1).sum())


def _innovations(blocks: Array) -> Array:
    """The errors of a linear predictor, reweighted so that jumps do not decide it."""
    memory = min(_MEMORY, blocks.shape[2] // 4)
    errors = []
    for source in blocks:
        windows = sliding_window_view(source - source.mean(), memory + 1, axis=1).reshape(-1, memory + 1)
        weights = np.ones(len(windows))
        for _ in range(3):
            error = windows @ fitted_error_filter(windows, weights)[::-1]
            weights = 1 / np.maximum(np.abs(error), np.median(np.abs(error)) + 1e-9)
        errors.append(error)
    return np.array(errors)
