"""Whether a record has room for the noise that it is thought to hold.

Noise blurs every value. So the steps from sample to sample cannot crowd more tightly round zero than those of the
noise alone, whatever the signal is. Where they do, a spectrum was mistaken for noise: that of a bit stream, say.
"""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.noise.flicker import FEWEST_LEVELS

_TOO_TIGHT = 0.6  # of the noise's steps. Those of Laplace noise come out at 0.85.
_FAR_TOO_TIGHT = 0.35  # in one block, where the level is less well known
_BLOCK = 512
_CORE = 0.25  # deviations, within which a fifth of a normal variable lies
_CROWDED = 0.28  # of the steps
_REACH, _DEVIATION_WITHIN_REACH = 2.5, 0.9546
_LOOKED_AT = 2**13


def without_room(x: Array, step_deviation: float | Array) -> Array | None:
    """True in the stretches of `x` that have no room for this noise, or None if all have."""
    count, stride = (len(x) - 1) // _BLOCK, 1 if len(x) < 2**16 else 3
    deviations = np.broadcast_to(step_deviation, len(x) - 1)
    before, after, blocks = (v[: count * _BLOCK].reshape(count, _BLOCK) for v in (x, x[1:], deviations))
    crowded = np.abs(after[:, ::stride] - before[:, ::stride]) < _CORE * blocks[:, ::stride]
    suspects = _BLOCK * np.flatnonzero(crowded.mean(axis=1) > _CROWDED + 1.5 / np.sqrt(crowded.shape[1]))
    starts = [
        at for at in suspects if noise_share(x[at : at + _BLOCK + 1], deviations[at : at + _BLOCK]) < _FAR_TOO_TIGHT
    ]
    if not starts:
        return None
    mask = np.zeros(len(x), bool)
    for at in starts:  # with most of the blocks beside it, of which a part does not show
        mask[max(at - _BLOCK * 3 // 4, 0) : at + 7 * _BLOCK // 4 if at + 2 * _BLOCK < len(x) else None] = True
    return mask


def noise_share(x: Array, step_deviation: float | Array) -> float:
    """The share of a noise's amplitude that `x` has room for: 1, or clearly less.

    `step_deviation` is that of the noise's first differences: one for all, or one for each step of `x`.
    """
    stride = len(x) // _LOOKED_AT | 1
    steps = ((x[1:] - x[:-1]) / step_deviation)[::stride]
    sizes = np.abs(steps)
    if np.count_nonzero(sizes < _CORE) < _CROWDED * len(steps) + 1.5 * np.sqrt(len(steps)):
        return 1.0
    ties = sizes == 0
    if ties.all() or (ties.mean() > 0.6 and len(np.unique(x)) < FEWEST_LEVELS):
        return 0.0
    if ties.any():  # a converter's steps hide noise that is smaller than they are
        sizes = np.abs(steps + sizes[~ties].min() * np.random.default_rng(0).uniform(-0.5, 0.5, len(steps)))
    width = float(np.quantile(sizes, 0.2)) / _CORE
    for _ in range(6):
        width = float(np.sqrt(np.mean(sizes[sizes <= _REACH * width] ** 2))) / _DEVIATION_WITHIN_REACH
    return width if width < _TOO_TIGHT else 1.0
