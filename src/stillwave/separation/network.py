"""The separating network of MISEP and its extensions: u = C x, r = g(u), y = D r, z = ψ(y)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from stillwave.core.arrays import Array
from stillwave.separation.likelihood import LOGISTIC, accumulate, perceptron
from stillwave.separation.method import thinned

_TILE = 128


@dataclass(frozen=True, eq=False)
class Stage:
    """A matrix, then an increasing perceptron on each row: Σ a f((u − c) / s), with s = floor + exp τ."""

    matrix: Array
    units: Array
    """(rows, 3, units): ln a, τ and c."""
    shapes: Array
    floor: float = 0.0
    learns_matrix: bool = True

    @classmethod
    def of(
        cls, matrix: Array, a: Array | float, widths: Array | float, c: Array, shapes: Sequence[int] | int = LOGISTIC
    ) -> "Stage":
        """`a`, `widths` and `c` have a value for each unit, and may have a row of them for each row of the matrix."""
        size = (len(matrix), np.shape(c)[-1])
        units = np.stack([np.broadcast_to(part, size) for part in (np.log(a), np.log(widths), c)], axis=1)
        return cls(matrix, units, np.full(size[1], shapes, np.int64))

    def plain_units(self) -> Array:
        """a, b = 1 / s and c."""
        plain = np.exp(self.units, where=[[True], [True], [False]], out=self.units.copy())
        plain[:, 1] = 1 / (self.floor + plain[:, 1])
        return plain

    def bend(self, u: Array) -> Array:
        rows = zip(np.ascontiguousarray(u, float), self.plain_units(), strict=True)
        return np.where(np.isnan(u), np.nan, [perceptron(row, units, self.shapes) for row, units in rows])

    def apply(self, x: Array) -> Array:
        return self.bend(self.matrix @ x)

    def invert(self, r: Array, near: Array) -> Array:
        """The x that `apply` maps to `r`, by bisection. Where the perceptron is flat, it stays in reach of `near`."""
        reach = 2 * np.linalg.norm(self.matrix, axis=1, keepdims=True) * (np.linalg.norm(near, axis=0) + 4)
        u = self.matrix @ near
        for _ in range(34):
            reach /= 2
            u += reach * np.sign(r - self.bend(u))
        return np.linalg.solve(self.matrix, u)


@dataclass(frozen=True, eq=False)
class Cascade:
    """The perceptrons of the last layer are the distribution functions ψ, so their weights are made to sum to 1."""

    layers: tuple[Stage, ...]

    @property
    def parameters(self) -> Array:
        return np.concatenate([self._matrices.ravel(), np.concatenate([a.units for a in self.layers], axis=2).ravel()])

    def with_parameters(self, parameters: Array) -> "Cascade":
        matrices = parameters[: self._matrices.size].reshape(self._matrices.shape)
        units = parameters[self._matrices.size :].reshape(len(matrices[0]), 3, -1)
        parts = zip(self.layers, matrices, self._bounds, self._bounds[1:], strict=False)
        return Cascade(tuple(replace(layer, matrix=m, units=units[:, :, a:b]) for layer, m, a, b in parts))

    def hidden(self, x: Array) -> Array:
        """r, the channels with their distortion undone."""
        for layer in self.layers[:-1]:
            x = layer.apply(x)
        return x

    def outputs(self, x: Array) -> Array:
        return self.layers[-1].matrix @ self.hidden(x)

    def log_jacobian(self, x: Array) -> float:
        """Its mean over the samples, for the map from x to y."""
        total = np.linalg.slogdet(self._matrices)[1].sum()
        for layer in self.layers[:-1]:
            u = layer.matrix @ x
            x = layer.bend(u)
            total += np.log((layer.bend(u + 1e-7) - x) / 1e-7 + 1e-30).sum(axis=0).mean()
        return float(total)

    def likelihood(self, parameters: Array, tiles: Array, apart: bool = False) -> tuple[Array, Array]:
        """The log-likelihood of each sample, and the mean of its gradient; or, if `apart`, a row for each sample."""
        shape, density = self._matrices.shape, slice(self._bounds[-2], None)
        matrices = parameters[: self._matrices.size].reshape(shape)
        units = parameters[self._matrices.size :].reshape(shape[1], 3, -1).copy()
        units[:, :2] = np.exp(units[:, :2])
        units[:, 0, density] /= units[:, 0, density].sum(axis=1, keepdims=True)
        units[:, 1] = 1 / (self._floors + units[:, 1])
        slots, width = len(tiles) if apart else 1, tiles.shape[2]
        by_matrix = np.zeros((slots, *shape, width))
        by_unit = np.zeros((slots, shape[1], len(self._shapes), 3, width))
        total = accumulate(tiles, matrices, units, self._shapes, self._bounds, by_matrix, by_unit)
        by_matrix, by_unit = (
            np.moveaxis(part, -1, 1).reshape(-1, *part.shape[1:-1]) if apart else part.sum(axis=-1) / total.size
            for part in (by_matrix, by_unit)
        )
        by_matrix = (by_matrix + np.linalg.inv(matrices).swapaxes(1, 2)) * self._learning[:, None, None]
        by_unit = by_unit.swapaxes(2, 3)
        by_unit[:, :, 0, density] -= units[:, 0, density]
        by_unit[:, :, 1] *= self._floors * units[:, 1] - 1
        gradient = np.hstack([part.reshape(len(part), -1) for part in (by_matrix, by_unit)])
        return total.ravel() + np.linalg.slogdet(matrices)[1].sum(), gradient if apart else gradient[0]

    @cached_property
    def _matrices(self) -> Array:
        return np.array([layer.matrix for layer in self.layers])

    @cached_property
    def _bounds(self) -> Array:
        return np.cumsum([0] + [len(layer.shapes) for layer in self.layers])

    @cached_property
    def _shapes(self) -> Array:
        return np.concatenate([layer.shapes for layer in self.layers])

    @cached_property
    def _floors(self) -> Array:
        return np.concatenate([np.full(len(layer.shapes), layer.floor) for layer in self.layers])

    @cached_property
    def _learning(self) -> Array:
        return np.array([layer.learns_matrix for layer in self.layers])


def tiled(x: Array) -> Array:
    """`x` as the (tiles, rows, samples) that `Cascade.likelihood` takes, less the few samples that are left over."""
    tiles = -(-x.shape[1] // _TILE)
    whole = thinned(x, x.shape[1] // tiles * tiles)
    return np.ascontiguousarray(whole.reshape(len(x), tiles, -1).swapaxes(0, 1), float)


@dataclass(frozen=True, eq=False)
class Bent:
    """The unmixer that a trained network gives."""

    layers: tuple[Stage, ...]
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
