"""The separating network of MISEP and its extensions: u = C x, r = g(u), y = D r, z = ψ(y)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from stillwave.core.arrays import Array
from stillwave.separation.perceptrons import Perceptrons

_GRID = np.linspace(-1, 1, 2**15)


@dataclass(frozen=True, eq=False)
class Stage:
    """A matrix, then an increasing perceptron on each row: Σ a f((u − c) / s), with s = floor + exp τ."""

    matrix: Array
    units: Array
    """(3, rows, units): ln a, τ and c."""
    logistic: bool = True
    """Whether f is the logistic function less ½, or else arcsinh."""
    floor: float = 0.0
    learns_matrix: bool = True

    @classmethod
    def of(cls, matrix: Array, a: Array | float, widths: Array | float, c: Array, logistic: bool = True) -> "Stage":
        """`a`, `widths` and `c` have a value for each unit, and may have a row of them for each row of the matrix."""
        size = (len(matrix), np.shape(c)[-1])
        return cls(matrix, np.array([np.broadcast_to(part, size) for part in (np.log(a), np.log(widths), c)]), logistic)

    def at(self, u: Array) -> Perceptrons:
        return Perceptrons(u, self.units, self.floor, self.logistic)

    def apply(self, x: Array) -> Array:
        return self.at(self.matrix @ x).output

    def invert(self, r: Array, near: Array) -> Array:
        """The x that `apply` maps to `r`, from a table. Where the perceptron is flat, it stays in reach of `near`."""
        reach = np.linalg.norm(self.matrix, axis=1, keepdims=True) * (np.linalg.norm(near, axis=0).max() + 4)
        u = np.sinh(np.arcsinh(reach) * _GRID)
        return np.linalg.solve(self.matrix, list(map(np.interp, r, self.at(u).output, u)))


@dataclass(frozen=True, eq=False)
class Cascade:
    """The perceptrons of the last layer are the distribution functions ψ, so their weights are made to sum to 1."""

    layers: Sequence[Stage]

    @property
    def parameters(self) -> Array:
        return np.concatenate([part.ravel() for layer in self.layers for part in (layer.matrix, layer.units)])

    def with_parameters(self, parameters: Array) -> "Cascade":
        layers, count = [], len(self.layers[0].matrix)
        for layer in self.layers:
            matrix, units = parameters[: count**2], parameters[count**2 :][: layer.units.size]
            layers.append(replace(layer, matrix=matrix.reshape(count, -1), units=units.reshape(3, count, -1)))
            parameters = parameters[matrix.size + units.size :]
        return Cascade(layers)

    def hidden(self, x: Array) -> Array:
        """r, the channels with their distortion undone."""
        for layer in self.layers[:-1]:
            x = layer.apply(x)
        return x

    def outputs(self, x: Array) -> Array:
        return self.layers[-1].matrix @ self.hidden(x)

    def log_jacobian(self, x: Array) -> float:
        """Its mean over the samples, for the map from x to y."""
        total = np.linalg.slogdet([layer.matrix for layer in self.layers])[1].sum()
        for layer in self.layers[:-1]:
            bent = layer.at(layer.matrix @ x)
            x, total = bent.output, total + np.log(bent.slope).sum(axis=0).mean()
        return float(total)

    def likelihood(self, x: Array, batches: int = 1) -> tuple[float, Array]:
        """The mean log-Jacobian of the whole chain, and a row with its gradient for each batch of samples."""
        (count, length), weights = x.shape, np.exp(self.layers[-1].units[0])
        total = weights.sum(axis=1, keepdims=True)
        value, passed = -np.log(total).sum(), []
        for layer in self.layers:
            perceptrons = layer.at(layer.matrix.astype(x.dtype) @ x)
            value += np.linalg.slogdet(layer.matrix)[1] + np.log(perceptrons.slope).sum() / length
            passed.append((layer, x.reshape(count, batches, -1).transpose(1, 2, 0), perceptrons))
            x = perceptrons.output
        pull = np.zeros_like(x)
        parts: list[Array] = []
        for layer, inputs, perceptrons in passed[::-1]:
            by_units = perceptrons.backward(pull, batches)
            by_matrix = pull.reshape(count, batches, -1).swapaxes(0, 1) @ inputs * (batches / length)
            parts = [(by_matrix + np.linalg.inv(layer.matrix).T) * layer.learns_matrix, by_units, *parts]
            pull = layer.matrix.T.astype(x.dtype) @ pull
        parts[-1][:, 0] -= weights / total
        return value, np.concatenate([part.reshape(batches, -1) for part in parts], axis=1)


@dataclass(frozen=True, eq=False)
class Bent:
    """The unmixer that a trained network gives."""

    layers: Sequence[Stage]
    centre: Array
    rows: Array
    instantaneous: ClassVar[bool] = True

    @classmethod
    def of(cls, network: Cascade, white: Array) -> "Bent":
        hidden, rows = network.hidden(white), network.layers[-1].matrix
        return cls(network.layers[:-1], hidden.mean(axis=1, keepdims=True), rows / (rows @ hidden).std(axis=1)[:, None])

    def unmix(self, white: Array) -> Array:
        return self.rows @ (self._stages(white)[-1] - self.centre)

    def share(self, white: Array, chosen: Array) -> Array:
        *inputs, r = self._stages(white)
        r = r - np.linalg.inv(self.rows)[:, chosen] @ (self.rows[chosen] @ (r - self.centre))
        for layer, near in zip(self.layers[::-1], inputs[::-1], strict=True):
            r = layer.invert(r, near)
        return white - r

    def arranged(self, order: Array, signs: Array) -> "Bent":
        return replace(self, rows=signs[:, None] * self.rows[order])

    def _stages(self, white: Array) -> list[Array]:
        stages = [white]
        for layer in self.layers:
            stages.append(layer.apply(stages[-1]))
        return stages
