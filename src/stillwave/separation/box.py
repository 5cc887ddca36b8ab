"""Saturated data fill a slanted box. Its faces show which combinations of the channels saturate."""

from functools import partial

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.separation.bfgs import maximise
from stillwave.separation.method import unit_rows

_OUTERMOST = 150  # samples for each channel; those further in never touch a face


def boxes(white: Array, most: int) -> list[Array]:
    """The unit face normals of up to `most` different small boxes around the data, smallest first."""
    count = len(white)
    outer = white[:, np.argsort(-(white**2).sum(axis=0))[: _OUTERMOST * count]]
    points = np.ascontiguousarray(np.vstack([outer, np.ones(outer.shape[1])]), float)
    rng = np.random.default_rng(0)
    found = [np.c_[np.linalg.qr(rng.standard_normal((count, count)))[0], np.zeros(count)] for _ in range(4 * count)]
    for squarings in (3, 5, 7):
        objective = partial(_tightness, points=points, squarings=squarings)
        start = np.eye(count * (count + 1)) / 2**squarings
        fits = sorted((maximise(objective, faces.ravel(), start, 40, 1e-2) for faces in found), key=lambda f: -f[1])
        found = []
        for flat, _ in fits:
            faces = flat.reshape(count, -1)
            faces = faces / np.linalg.norm(faces[:, :-1], axis=1, keepdims=True)
            if all(np.abs(faces[:, :-1] @ other[:, :-1].T).max(axis=1).min() < 0.98 for other in found):
                found.append(faces)
    return [unit_rows(faces[:, :-1]) for faces in found[:most]]


def _tightness(flat: Array, points: Array, squarings: int) -> tuple[float, Array]:
    """Minus the log volume of the box, with the p-norm for the half-width, p = 2 ** squarings; and its gradient."""
    faces = flat.reshape(len(points) - 1, -1)
    norms, slopes = _log_norms(faces @ points, squarings)
    gradient = -slopes @ points.T
    gradient[:, :-1] += np.linalg.inv(faces[:, :-1]).T
    return np.linalg.slogdet(faces[:, :-1])[1] - norms, gradient.ravel()


@kernel
def _log_norms(u: Array, squarings: int) -> tuple[float, Array]:
    """The sum over the rows of the logarithm of the p-norm, and its derivative by each value."""
    total, slopes, power = 0.0, np.empty_like(u), np.empty(u.shape[1])
    for i in range(len(u)):
        largest = 0.0
        for t in range(len(power)):
            largest = max(largest, abs(u[i, t]))
        for t in range(len(power)):
            power[t] = max(abs(u[i, t]) * (1 / largest), 0.01)  # smaller values would underflow
            slopes[i, t] = np.copysign(1.0, u[i, t])
        for _ in range(squarings):
            for t in range(len(power)):
                slopes[i, t] *= power[t]
                power[t] *= power[t]
        mass = 0.0
        for t in range(len(power)):
            mass += power[t]
        total += np.log(largest) + np.log(mass) / 2**squarings
        for t in range(len(power)):
            slopes[i, t] *= 1 / (mass * largest)
    return total, slopes
