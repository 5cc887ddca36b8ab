"""Fits a network with Adam (Kingma and Ba)."""

from collections.abc import Callable

import numpy as np

from stillwave.core.arrays import Array
from stillwave.nets.fir import LossGradient, Network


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

    for step, size in enumerate(np.linspace(rate, rate if final_rate is None else final_rate, steps).tolist(), 1):
        inputs, wanted = _draw(x, target, batch, rng)
        gradient = network.gradient(inputs, wanted, loss_gradient) / wanted.shape[1]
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
