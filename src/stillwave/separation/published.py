"""MISEP (Almeida, 2003), EMISEP (Sun, 2009) and the two-layer EMISEP of Zhao and Cai (2013), trained as published."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_count, check_number, check_positive
from stillwave.separation.method import Mixture, SeparateMethod, Unmixing, inverse_root, thinned
from stillwave.separation.network import Cascade, Stage
from stillwave.separation.nonlinear import assess, check_size

_MOST_SAMPLES = 4096


@dataclass(frozen=True)
class EMISEP(SeparateMethod):
    """The published network for x = V F(U s), by plain gradient ascent. Prefer nonlinear.

    Parameters
    ----------
    units : int
        The logistic units in each perceptron.
    rate : float
        The size of a step, which is halved whenever the objective falls.
    steps : int
        The most steps.
    tolerance : float
        Training stops once the objective changes by less.

    Examples
    --------
    >>> x = [[1, 0.6], [0.4, 1]] @ np.random.default_rng(0).laplace(size=(2, 2000))
    >>> result = sw.separate(x, method=sw.separation.EMISEP(steps=20))
    """

    units: int = 6
    rate: float = 0.05
    steps: int = 2000
    tolerance: float = 1e-7

    depth: ClassVar[int] = 1

    def __post_init__(self) -> None:
        check_count("units", self.units, 2, 64)
        check_positive("rate", self.rate)
        check_count("steps", self.steps, 1, 1_000_000)
        check_number("tolerance", self.tolerance, 0)

    def run(self, mixture: Mixture) -> Unmixing:
        check_size(type(self).__name__.lower(), mixture.white)
        steps, network = deque(enumerate(self.train(mixture), 1), maxlen=1)[0]
        return replace(assess(network, mixture.white), settings={"steps": steps})

    def train(self, mixture: Mixture) -> Iterator[Cascade]:
        """The network, as a map from `mixture.white`, after each step."""
        entry = self._entry(mixture.sensors)
        sample = entry @ thinned(mixture.white, _MOST_SAMPLES)
        network = self.start(len(entry))
        parameters, previous, rate = network.parameters, -np.inf, self.rate
        for step in range(self.steps):
            value, (gradient,) = network.likelihood(sample)
            if value < previous:  # as ψ sharpens, a fixed rate begins to overshoot, and the result is chaotic
                rate /= 2
            parameters = parameters + rate * gradient
            if not np.abs(parameters).max() < 100:
                raise InputError(f"training diverged with rate {self.rate}; give a smaller rate")
            network = network.with_parameters(parameters)
            first, *rest = network.layers
            yield Cascade((replace(first, matrix=first.matrix @ entry), *rest))
            if abs(value - previous) < self.tolerance:
                return
            previous = value
            progress.report("training", (step + 1) / self.steps)

    def start(self, count: int) -> Cascade:
        """Identity matrices, g close to a straight line, and a broad ψ."""
        g = Stage.of(np.eye(count), 5.4 / self.units, 0.5, np.linspace(-2, 2, self.units))
        psi = Stage.of(np.eye(count), 1.0, 0.5, np.linspace(-1.5, 1.5, self.units))
        return Cascade((g, *[replace(g, learns_matrix=False)] * (self.depth - 1), psi))

    def _entry(self, sensors: Array) -> Array:
        """From the white rows to the network's input: the white rows that lie closest to the channels."""
        square = sensors[: sensors.shape[1]] if len(sensors) == sensors.shape[1] else np.eye(sensors.shape[1])
        return inverse_root(square @ square.T) @ square


@dataclass(frozen=True)
class EMISEP2(EMISEP):
    """EMISEP with two hidden layers, as Zhao and Cai published it. Prefer nonlinear.

    Parameters
    ----------
    units, rate, steps, tolerance
        As in `EMISEP`.

    Examples
    --------
    >>> x = [[1, 0.6], [0.4, 1]] @ np.random.default_rng(0).laplace(size=(2, 2000))
    >>> result = sw.separate(x, method=sw.separation.EMISEP2(steps=20))
    """

    depth: ClassVar[int] = 2


@dataclass(frozen=True)
class MISEP(EMISEP):
    """The published network for x = F(U s), where each channel is distorted alone. Prefer nonlinear.

    Parameters
    ----------
    units, rate, steps, tolerance
        As in `EMISEP`.

    Examples
    --------
    >>> x = [[1, 0.6], [0.4, 1]] @ np.random.default_rng(0).laplace(size=(2, 2000))
    >>> result = sw.separate(x, method=sw.separation.MISEP(steps=20))
    """

    def start(self, count: int) -> Cascade:
        g, psi = super().start(count).layers
        return Cascade((replace(g, learns_matrix=False), psi))

    def _entry(self, sensors: Array) -> Array:
        if len(sensors) != sensors.shape[1]:
            raise InputError(
                f"misep needs one channel for each source, but x has {len(sensors)} for {sensors.shape[1]}; "
                "choose channels, or use the method nonlinear"
            )
        return sensors
