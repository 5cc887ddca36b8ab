"""Takes the noise out of the loadings, which is most of the error where channels are many and short."""

import numpy as np
import scipy
from scipy import fft

from stillwave.core.arrays import Array

_FEWEST = 12  # rows from which their loadings tell anything of one another
_MOST_MOVED = 2.5  # deviations: one trial or pixel that truly stands out keeps its size


def _shrunk(values: Array) -> Array:
    """`values`, one for each row, less their unit noise: by what neighbouring rows share, or all of them do."""
    cosines = fft.dct(values, norm="ortho")
    power, width = np.square(cosines[1:]), len(values) // 16 + 8
    local = scipy.ndimage.uniform_filter1d(power, width)
    # Rows in no order have a flat spectrum, which is known far better from all of it.
    spectrum = local if local.max() > power.mean() * (1 + 4 * np.sqrt(2 / width)) else power.mean()
    standing_out = np.where(power > 2 * np.log(20 * len(power)), power, 0)
    cosines[1:] *= 1 - 1 / np.maximum(np.maximum(spectrum, standing_out), 1)
    return values + np.clip(fft.idct(cosines, norm="ortho") - values, -_MOST_MOVED, _MOST_MOVED)


def refitted(y: Array, components: Array, cleaned: Array, basis: Array, means: Array | None) -> tuple[Array, Array]:
    """The loadings of the `cleaned` components in the rows of `y`, and the noise in the `means` that those rows had.

    The noise of `y` has unit variance.
    """
    # Only what the basis leaves is regressed, so that the components keep the scale that cleaning gave them.
    left = (y @ cleaned.T).astype(float) - basis @ (components @ cleaned.T).astype(float)
    gram = (cleaned @ cleaned.T).astype(float) + np.eye(len(cleaned))
    loadings, root = basis + np.linalg.solve(gram, left.T).T, np.linalg.cholesky(gram)
    means = np.zeros(len(y)) if means is None else means - means.mean()
    if len(y) < _FEWEST + 2 * len(cleaned):
        return loadings, np.zeros(len(y))
    # In these coordinates the errors are independent and of unit variance.
    noisy = np.column_stack([loadings @ root, means * np.sqrt(y.shape[1])])
    axes = np.linalg.svd(noisy - noisy.mean(axis=0), full_matrices=False)[2]
    smooth = np.column_stack([_shrunk(column) for column in axes @ noisy.T]) @ axes
    return np.linalg.solve(root.T, smooth[:, :-1].T).T, means - smooth[:, -1] / np.sqrt(y.shape[1])
