"""The baseline under the peaks of a spectrum or a chromatogram, or over its dips."""

from collections.abc import Callable

import numpy as np
from scipy import interpolate, linalg, sparse

from stillwave.core.arrays import Array

_KNOTS_A_SCALE = 4
_ROUNDS = 30
_SUPPLE = 5  # humps along the spectrum: as many as fluorescence or a lamp's curve may need
_FAR_CLOSER = 5
_NO_PEAK = 0.005  # of the tallest. Without it the curve would slide off its own small misfits.
_MOSTLY_DOWN = 1.5  # peaks are narrower than the room between them, and are taken to point up in a doubt


def baseline(x: Array, places: Array, scale: float) -> Array:
    """A curve through the parts of `x` that hold no peak, which follows humps down to `scale` along the `places`.

    With an infinite scale it is a parabola, since broad bands may be what was measured. A suppler curve is taken
    only if three quarters of `x` lie far closer to that, and it leaves peaks standing.
    """
    stiff, supple = _smoother(x, places, np.inf), _smoother(x, places, np.ptp(places) / _SUPPLE)
    low, middle, high = np.quantile([x - fit(np.ones(len(x))) for fit in (stiff, supple)], [0.02, 0.5, 0.98], axis=1)
    direction = -1 if np.prod(middle - low) > _MOSTLY_DOWN * np.prod(high - middle) else 1
    if scale < np.inf:
        return _resting(x, _smoother(x, places, scale), direction)
    curves = [_resting(x, fit, direction) for fit in (stiff, supple)]
    (far, near), (tall, left) = np.quantile(np.abs(x - curves), [0.75, 1], axis=1)
    return curves[int(_FAR_CLOSER * near < far and _FAR_CLOSER * left > tall)]


def _resting(x: Array, fit: Callable[[Array], Array], direction: int) -> Array:
    """Samples count the less, the further they stand out beyond those on the other side, as in Baek's arPLS."""
    curve = fit(np.ones(len(x)))
    for _ in range(_ROUNDS):
        heights = direction * (x - curve)
        below = np.sqrt(np.sum(heights.clip(max=0) ** 2) / max(np.count_nonzero(heights < 0), 1))
        curve = fit(1 / (1 + (heights.clip(min=0) / (below + _NO_PEAK * heights.max() or 1)) ** 4))
    return curve


def _smoother(x: Array, places: Array, scale: float) -> Callable[[Array], Array]:
    """From weights to a penalised spline, which spares a parabola and halves a wave whose cycle is one `scale`."""
    spans = int(np.clip(_KNOTS_A_SCALE * np.ptp(places) / scale, 1, len(x)))
    at = spans * ((places - places.min()) / np.ptp(places))
    basis = interpolate.BSpline.design_matrix(at, np.arange(-2.0, spans + 3), 2)
    bends = sparse.eye_array(spans + 2, format="csr")
    for _ in range(3):
        bends = (bends[1:] - bends[:-1]) * _KNOTS_A_SCALE / (2 * np.pi)
    # The normal equations are banded, and each band is linear in the weights.
    lags, columns = range(min(4, spans + 2)), basis.T.tocsr()
    penalty = len(x) / spans * np.array([np.pad((bends.T @ bends).diagonal(lag), (0, lag)) for lag in lags])
    products = sparse.vstack([columns * columns[np.roll(np.arange(spans + 2), -lag)] for lag in lags])

    def fit(weights: Array) -> Array:
        bands = penalty + (products @ weights).reshape(penalty.shape)
        return basis @ linalg.solveh_banded(bands, columns @ (weights * x), lower=True)

    return fit
