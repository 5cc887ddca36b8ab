"""Pulse-coupled neurons (Eckhorn), one for each sample of a signal."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_number
from stillwave.data.containers import as_samples


@dataclass(frozen=True)
class Neurons:
    """The full, coupled model. With `coupling` and `feeding_gain` at 0, it is the network of Wang et al. (2016)."""

    threshold: float = 10.0
    """V, where the threshold starts, and what a pulse adds to it."""
    decay: float = 0.05
    """α, by which the threshold decays."""
    coupling: float = 0.1
    """β, how much a neighbour's pulse raises a neuron's activity."""
    linking_gain: float = 1.0
    linking_decay: float = 1.0
    feeding_gain: float = 0.0
    feeding_decay: float = math.inf
    links: Sequence[float] = (0.5, 1, 0, 1, 0.5)
    """M and W, the weights of the neighbours' pulses."""

    def __post_init__(self) -> None:
        if check_number("threshold", self.threshold, 0, 1e6) <= 2:
            raise InputError(f"threshold is {self.threshold}; give a number above 2, which is the largest stimulus")
        check_number("decay", self.decay, 1e-3, 10)
        for name in ("coupling", "linking_gain", "linking_decay", "feeding_gain"):
            check_number(name, getattr(self, name), 0)
        if self.feeding_decay != math.inf:
            check_number("feeding_decay", self.feeding_decay, 0)
        if len([check_number("a link", link, 0) for link in self.links]) % 2 == 0:
            raise InputError(f"links has {len(self.links)} weights; give an odd number, centred on the neuron")

    def pulses(self, stimulus: ArrayLike) -> Iterator[Array]:
        """Y[1], Y[2], … without end: which neurons fire at each step, for a positive `stimulus` S."""
        s = as_samples(stimulus, "stimulus")
        if s.ndim != 1 or s.dtype.kind == "c" or not s.size or not (s > 0).all():
            raise InputError(f"stimulus has shape {s.shape}; give one row of values above 0, such as 1 to 2")
        feeding, linking, fired = np.zeros(len(s)), np.zeros(len(s)), np.zeros(len(s), bool)
        threshold = np.full(len(s), float(self.threshold))
        while True:
            neighbours = np.correlate(np.pad(fired, len(self.links) // 2), np.array(self.links, float), "valid")
            feeding = math.exp(-self.feeding_decay) * feeding + self.feeding_gain * neighbours + s
            linking = math.exp(-self.linking_decay) * linking + self.linking_gain * neighbours
            threshold = math.exp(-self.decay) * threshold + self.threshold * fired
            fired = feeding * (1 + self.coupling * linking) > threshold
            yield fired

    def first_firing(self, stimulus: Array) -> Array:
        """T, the step at which each neuron first fires. Without coupling it has a closed form."""
        if self.coupling == 0 and self.feeding_gain == 0 and self.feeding_decay == math.inf:
            steps = np.log(stimulus)  # ⌊ln(V / S) / α⌋ + 1, in place
            steps *= -1 / self.decay
            steps += math.log(self.threshold) / self.decay + 1
            return np.floor(steps, out=steps)
        times, pulses, step = np.zeros_like(stimulus, np.result_type(stimulus, np.float32)), self.pulses(stimulus), 0
        while not times.all():
            step += 1
            times[next(pulses) & (times == 0)] = step
        return times
