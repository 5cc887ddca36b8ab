"""Takes the noise out of the loadings, which is most of the error where channels are many and short."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.denoising.together.audit import standing_out

_FEWEST = 12  # rows from which their loadings tell anything of one another


def _shrunk(values: Array) -> Array:
    """`values`, one for each row, drawn towards their mean by James and Stein's rule, unless they truly differ."""
    apart = values - values.mean()
    return values if standing_out(apart) > 0 else values - apart / max(apart.var(), 1)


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
