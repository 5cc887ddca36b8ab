"""The gain that makes the least error in the log spectrum (Ephraim and Malah, 1985)."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel

LEAST_GAIN = 0.05  # a trace of the noise masks what would otherwise be heard as tones
_MEMORY = 0.96  # of the last frame's speech, in the estimate of this one's. Less brings musical noise.
_LEAST_RATIO = 0.003
_DECAY = 0.85  # fits the exponential integral to within 1% of the gain


@kernel
def log_spectral_gain(ratios: Array, last: Array) -> Array:
    """For the `ratios` (frames, bins) of power to noise. `last` is that of the speech before them, and is updated."""
    gains = np.empty_like(ratios)
    for t in range(len(ratios)):
        for k in range(len(last)):
            ratio = max(ratios[t, k], _LEAST_RATIO)
            prior = max(_MEMORY * last[k] + (1 - _MEMORY) * max(ratio - 1, 0), _LEAST_RATIO)
            wiener = prior / (1 + prior)
            v = wiener * ratio
            gains[t, k] = min(wiener * np.sqrt(1 + np.exp(-np.euler_gamma - _DECAY * v) / v), 1)
            last[k] = gains[t, k] ** 2 * ratio
    return gains
