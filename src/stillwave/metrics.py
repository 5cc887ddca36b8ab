"""Scores of an estimate against a known truth."""

import numpy as np
from numpy.typing import ArrayLike

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.containers import as_samples


def snr(clean: ArrayLike, estimate: ArrayLike) -> float:
    """The variance of `clean` over the mean squared error, in dB. An offset is not signal, and gaps are left out.

    Parameters
    ----------
    clean, estimate : array
        Of one shape.

    Returns
    -------
    float

    Examples
    --------
    >>> round(sw.metrics.snr([1, -1], [1.1, -0.9]))
    20
    """
    truth, guess = _known_pairs(clean, estimate)
    error = np.mean(np.abs(truth - guess) ** 2)
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(np.var(truth) / error)) if error else np.inf


def correlation(a: ArrayLike, b: ArrayLike) -> float:
    """Pearson's correlation, without the gaps. It is 0 where either side is constant.

    Parameters
    ----------
    a, b : array
        Of one shape.

    Returns
    -------
    float

    Examples
    --------
    >>> round(sw.metrics.correlation([1, 2, 3], [6, 4, 2]))
    -1
    """
    first, second = (side - side.mean() for side in _known_pairs(a, b))
    size = np.linalg.norm(first) * np.linalg.norm(second)
    return float(np.vdot(first, second).real / size) if size else 0.0


def match(sources: ArrayLike, found: ArrayLike) -> float:
    """The mean |correlation| of rows under their best one-to-one pairing. A source that was not found scores 0.

    Parameters
    ----------
    sources, found : array
        A row for each source.

    Returns
    -------
    float

    Examples
    --------
    >>> round(sw.metrics.match([[1, 2, 3], [0, 1, 0]], [[0, -2, 0], [1, 2, 3]]))
    1
    """
    from scipy.optimize import linear_sum_assignment

    scores = np.array([[abs(correlation(s, f)) for f in np.atleast_2d(found)] for s in np.atleast_2d(sources)])
    return float(scores[linear_sum_assignment(scores, maximize=True)].sum() / len(scores))


def _known_pairs(a: ArrayLike, b: ArrayLike) -> tuple[Array, Array]:
    first, second = as_samples(a, "the truth"), as_samples(b, "the estimate")
    if first.shape != second.shape:
        raise InputError(f"the shapes {first.shape} and {second.shape} differ; compare signals of one shape")
    known = ~(np.isnan(first) | np.isnan(second))
    if not known.any():
        raise InputError("no sample is known in both signals; compare signals that overlap")
    precise = np.result_type(first, second, float)
    return first[known].astype(precise), second[known].astype(precise)
