"""Saturated data fill a slanted box. Its faces show which combinations of the channels saturate."""

from functools import partial

import numpy as np

from stillwave.core.arrays import Array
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
    u = faces @ points
    largest = np.abs(u).max(axis=1, keepdims=True)
    powers = np.maximum(np.abs(u) / largest, 0.01)  # smaller values would underflow
    for _ in range(squarings):
        powers *= powers
    mass = powers.sum(axis=1, keepdims=True)
    gradient = -(powers / (mass * np.where(u, u, 1))) @ points.T
    gradient[:, :-1] += np.linalg.inv(faces[:, :-1]).T
    return np.linalg.slogdet(faces[:, :-1])[1] - np.log(largest * mass**0.5**squarings).sum(), gradient.ravel()
