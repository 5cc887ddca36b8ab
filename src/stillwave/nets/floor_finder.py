"""The pretrained network that reads the noise floor off rough estimates of it, along time or along frequency."""

from typing import NamedTuple

from stillwave.nets.pretrained import Pretrained, Tensor

ESTIMATES = 20  # the first features are rough estimates of the floor's log power
STAGES = ((1, 2), (4, 8), (1, 3), (2, 1))  # how far apart each stage's taps are


class Reading(NamedTuple):
    curve: Tensor
    """The floor's log power at each place, if it varies."""
    constant: Tensor
    """Its log power, if it does not."""
    odds: Tensor
    """The log odds that it does not."""


class FloorFinder(Pretrained):
    name = "floor_finder"

    def read(self, axis: str, features: Tensor) -> Reading:
        """`axis` is "times" or "bands", and `features` has the shape (batch, features, places)."""
        xp, estimates = self.xp, features[:, :ESTIMATES]
        middle = estimates.mean(axis=1, keepdims=True)
        seen = xp.concatenate(
            [xp.arcsinh(3 * (estimates - middle)), xp.arcsinh(2 * middle), features[:, ESTIMATES:]], axis=1
        )
        hidden, stages = seen, [f"{axis}.in"]
        for i, (first, second) in enumerate(STAGES):
            hidden, stages = self.through(hidden, *stages, (f"{axis}.{i}", first, second)), []
            mean = hidden.sum(axis=2, keepdims=True) / hidden.shape[2]
            pooled = xp.concatenate([mean, xp.amax(hidden, axis=2, keepdims=True)], axis=1)
            hidden = hidden + self.through(self.through(pooled, f"{axis}.{i}.gather").clip(0), f"{axis}.{i}.spread")
        out = self.through(hidden, f"{axis}.out")
        # The answer is a weighted mean of the estimates, so its precision does not rest on the network's.
        local = (self._shares(out[:, :ESTIMATES], 1) * estimates).sum(axis=1) + 0.3 * out[:, -5]
        constant = (self._shares(out[:, -4], 1) * local).sum(axis=1)
        trust = (1 + xp.tanh(out[:, -3])) / 2
        return Reading(
            trust * local + (1 - trust) * (constant[:, None] + out[:, -2]), constant, 3 * out[:, -1].mean(axis=1)
        )

    def _shares(self, scores: Tensor, axis: int) -> Tensor:
        weights = self.xp.exp((2 * scores).clip(-20, 20))
        return weights / weights.sum(axis=axis, keepdims=True)
