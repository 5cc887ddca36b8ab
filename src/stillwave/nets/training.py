"""Fits a network with Adam (Kingma and Ba)."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.nets.fir import Network

LossGradient: TypeAlias = Callable[[Array, Array], Array]
"""Maps outputs and their targets to the gradient of the loss at each output: their difference, for squared error."""


def fit(
    network: Network,
    x: Array,
    target: Array,
    *,
    steps: int,
    rate: float = 0.01,
    final_rate: float | None = None,
    batch: int | None = None,
    loss_gradient: LossGradient = np.subtract,
    seed: int | np.random.Generator = 0,
    watch: Callable[[int, Network], None] | None = None,
) -> Network:
    """A trained copy of `network`. `watch` sees that copy after each step, numbered from 1.

    `target` has one column for each output of `network(x)`. A step sees them all, or else `batch` of them: scattered
    ones for a perceptron, one stretch for a network with memory. The rate falls in a line to `final_rate`.
    """
    rng = np.random.default_rng(seed)
    parameters = network.parameters
    network = network.on(parameters)
    x, target = np.ascontiguousarray(x, parameters.dtype), np.ascontiguousarray(target, parameters.dtype)
    mean, power = np.zeros_like(parameters), np.zeros_like(parameters)

    def gradient_on(inputs: Array, wanted: Array) -> Array:
        return network.gradient(inputs, lambda y: loss_gradient(y, wanted)) / wanted.shape[1]

    for step, size in enumerate(np.linspace(rate, rate if final_rate is None else final_rate, steps).tolist(), 1):
        gradient = gradient_on(*_draw(x, target, batch, rng))
        mean += 0.1 * (gradient - mean)
        power += 0.001 * (gradient**2 - power)
        parameters -= size / (1 - 0.9**step) * mean / (np.sqrt(power / (1 - 0.999**step)) + 1e-8)
        if watch:
            watch(step, network)
    return network


def _draw(x: Array, target: Array, batch: int | None, rng: np.random.Generator) -> tuple[Array, Array]:
    count = target.shape[1]
    if batch is None or batch >= count:
        return x, target
    if memory := x.shape[1] - count:
        start = rng.integers(count - batch + 1)
        return x[:, start : start + batch + memory], target[:, start : start + batch]
    chosen = rng.integers(count, size=batch)
    return x.take(chosen, axis=1), target.take(chosen, axis=1)


def fit_lms(x: Array, target: Array, taps: int, step: float) -> Network:
    """One linear neuron (ADALINE), trained from zero by the Widrow–Hoff rule. A NaN target is passed over."""
    weights = np.zeros(taps)
    _widrow_hoff(weights, x[0], target[0], step)
    return Network((weights[None, None, ::-1].copy(),), (np.zeros(1),))


@kernel
def _widrow_hoff(weights: Array, x: Array, target: Array, step: float) -> None:
    for n in range(len(target)):
        if not np.isnan(target[n]):
            error = target[n]
            for k in range(len(weights)):
                error -= weights[k] * x[n + k]
            for k in range(len(weights)):
                weights[k] += step * error * x[n + k]
