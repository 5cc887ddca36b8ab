"""Trains the network that undoes saturation: where it starts, and in what stages it grows."""

from dataclasses import replace

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads
from stillwave.separation.bfgs import maximise
from stillwave.separation.box import boxes
from stillwave.separation.linear import Linear
from stillwave.separation.method import inverse_root, thinned
from stillwave.separation.network import Cascade, Stage

_STARTS = 3
_NARROWEST = 0.005  # of a unit of ψ; without a floor the likelihood has no maximum


def search(white: Array) -> Cascade:
    """The best of a few short runs from different boxes, trained further with a finer ψ."""

    def attempt(faces: Array) -> tuple[float, Cascade]:
        return _train(_first_layer(faces, white), white, units=6, steps=40)

    def pursue(network: Cascade) -> tuple[float, Cascade]:
        return _train(network.layers[0], white, units=12, steps=60)

    attempts = sorted(in_threads(attempt, _starts(white)), key=lambda run: -run[0])
    close = [network for value, network in attempts[:2] if value > attempts[0][0] - 0.1 * len(white)]
    return max(in_threads(pursue, close), key=lambda run: run[0])[1]


def polish(network: Cascade, white: Array) -> Cascade:
    """Trains on `white`, for longer and with the finest ψ."""
    progress.report("undoing saturation", 0.5)
    return _train(network.layers[0], white, units=16, steps=100)[1]


def within_bounds(white: Array, most: int) -> Array:
    """A sample of `white`, less stray points far outside the rest, which would set the faces of the box."""
    sample = thinned(white, most).astype(float)
    radius = np.linalg.norm(sample, axis=0)
    return sample[:, radius <= 1.3 * np.quantile(radius, 0.99)]


def _starts(white: Array) -> list[Array]:
    """The smallest boxes, and turned copies of the best: few sources can fill a wrong box better than the right one."""
    found, count = boxes(white, _STARTS - 1), len(white)
    while len(found) < _STARTS:
        angle = np.pi / 2 * len(found) / _STARTS
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        if count > 2:
            turn = np.linalg.qr(np.random.default_rng(len(found)).standard_normal((count, count)))[0]
        found.append(turn @ found[0])
    return found


def _first_layer(faces: Array, white: Array) -> Stage:
    """g starts close to artanh. An arcsinh at each face is its logarithm, straightened where noise takes over."""
    low, high = (extreme(faces @ white, axis=1, keepdims=True) for extreme in (np.min, np.max))
    middle, half = (low + high) / 2, (high - low) / 2
    widths, centres = half * [4, 0.02, 0.02], middle + half * [0, -1, 1]
    return Stage.of(faces, np.array([1.2, 0.5, 0.5]), widths, centres, logistic=False)


def _last_layer(r: Array, units: int) -> Stage:
    """D from linear ICA, and ψ from the quantiles. Without fine units at its ends, g would soften sharp edges."""
    centred = r - r.mean(axis=1, keepdims=True)
    whitener = inverse_root(centred @ centred.T / r.shape[1])
    rows = Linear(steps=8).rows((whitener @ centred).astype(np.float32)) @ whitener
    shares = np.sin(np.linspace(0, np.pi / 2, 2 * units + 1)) ** 2
    marks = np.quantile(rows @ r, shares, axis=1).T
    widths = np.clip(0.35 * np.diff(marks[:, ::2]), _NARROWEST / 2, 0.4)
    return replace(Stage.of(rows, np.diff(shares[::2]), widths, marks[:, 1::2]), floor=_NARROWEST)


def _train(first: Stage, white: Array, units: int, steps: int) -> tuple[float, Cascade]:
    """Maximises the likelihood, with a weak pull towards the start, from a fresh D and ψ."""
    network, sample = Cascade((first, _last_layer(first.apply(white), units))), white.astype(np.float32)
    start, length = network.parameters, white.shape[1]

    def objective(parameters: Array) -> tuple[float, Array]:
        value, (gradient,) = network.with_parameters(parameters).likelihood(sample)
        pull = (parameters - start) / length
        return value - pull @ (parameters - start) / 2, gradient - pull

    gradients = network.likelihood(thinned(sample, 2048), batches=min(length, 2048))[1]
    information = gradients.T @ gradients / len(gradients) + 0.01 * np.eye(len(start))
    parameters, value = maximise(objective, start, np.linalg.inv(information), steps, 1e-3)
    return value, network.with_parameters(parameters)
