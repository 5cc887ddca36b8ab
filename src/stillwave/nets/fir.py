"""The FIR network, in which every connection is a filter, and temporal backpropagation (E. Wan).

An ordinary perceptron is the case of one tap in every layer. Signals are (channels, samples) arrays.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError

Activation: TypeAlias = Literal["tanh", "relu"]
LossGradient: TypeAlias = Callable[[Array, Array], Array]
"""Maps outputs and their targets to the gradient of the loss at each output: their difference, for squared error."""

_PARTS = ("weights", "biases")
_CHUNK = 4096  # samples whose hidden values fit the processor's cache


@dataclass(frozen=True, eq=False)
class Network:
    """Layer l gives a_j(n) = biases[l][j] + Σ_i Σ_k weights[l][j, i, k] h_i(n − k). The last layer is linear."""

    weights: tuple[Array, ...]
    biases: tuple[Array, ...]
    activation: Activation = "tanh"

    @classmethod
    def random(
        cls,
        channels: Sequence[int],
        taps: Sequence[int] | None = None,
        activation: Activation = "tanh",
        *,
        gain: float = 0.3,
        seed: int | np.random.Generator = 0,
        dtype: DTypeLike = np.float64,
    ) -> "Network":
        """`channels` runs from the input to the output. Weights have deviation gain / √(inputs · taps)."""
        rng = np.random.default_rng(seed)
        lengths = taps or [1] * (len(channels) - 1)
        shapes = [(out, into, length) for (into, out), length in zip(pairwise(channels), lengths, strict=True)]
        weights = tuple(rng.normal(0, gain / np.sqrt(shape[1] * shape[2]), shape).astype(dtype) for shape in shapes)
        return cls(weights, tuple(np.zeros(len(layer), dtype) for layer in weights), activation)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], activation: Activation = "tanh") -> "Network":
        """The inverse of `arrays`. Other entries are ignored."""
        depth = sum(name.startswith("weights") for name in arrays)
        weights, biases = ([arrays.get(f"{part}{i}", np.zeros(0)) for i in range(depth)] for part in _PARTS)
        if not (
            depth
            and activation in ("tanh", "relu")
            and all(part.size and part.dtype.char in "fd" and np.isfinite(part).all() for part in weights + biases)
            and all(w.ndim == 3 and b.shape == w.shape[:1] for w, b in zip(weights, biases, strict=True))
            and all(len(before) == after.shape[1] for before, after in pairwise(weights))
        ):
            raise InputError("the saved network is damaged: its layers do not fit together; train and save it again")
        return cls(tuple(weights), tuple(biases), activation)

    def arrays(self) -> dict[str, Array]:
        """Plain arrays for `core.state.State`."""
        layers = zip(_PARTS, (self.weights, self.biases), strict=True)
        return {f"{part}{i}": values for part, each in layers for i, values in enumerate(each)}

    @property
    def span(self) -> int:
        """How many input samples one output depends on."""
        return 1 + sum(layer.shape[2] - 1 for layer in self.weights)

    @property
    def parameters(self) -> Array:
        """A copy of all weights and then all biases, as one vector."""
        return _flat(self.weights + self.biases)

    def on(self, parameters: Array) -> "Network":
        """A network of this shape whose weights and biases are views of the vector `parameters`."""
        parts = self.weights + self.biases
        pieces = np.split(parameters, np.cumsum([part.size for part in parts[:-1]]))
        views = tuple(piece.reshape(part.shape) for piece, part in zip(pieces, parts, strict=True))
        return replace(self, weights=views[: len(self.weights)], biases=views[len(self.weights) :])

    def __call__(self, x: Array) -> Array:
        """The output wherever a whole span of `x` is known, so `span − 1` samples fewer than `x` has."""
        memory, dtype = self.span - 1, self.weights[0].dtype
        y = np.empty((len(self.weights[-1]), max(x.shape[1] - memory, 0)), dtype)
        for start in range(0, y.shape[1], _CHUNK):
            h = x[:, start : start + _CHUNK + memory].astype(dtype)
            for depth in range(len(self.weights)):
                h = self._layer(depth, h)
            y[:, start : start + _CHUNK] = h
        return y

    def gradient(self, x: Array, target: Array, loss_gradient: LossGradient = np.subtract) -> Array:
        """The gradient of the loss against the `target`, ordered like `parameters`."""
        signals = [np.asarray(x, self.weights[0].dtype)]
        for depth in range(len(self.weights)):
            signals.append(self._layer(depth, signals[-1]))
        delta = np.asarray(loss_gradient(signals.pop(), target), signals[0].dtype)
        of_weights: list[Array] = []
        of_biases: list[Array] = []
        for weights in reversed(self.weights):
            h = signals.pop()
            out, into, taps = weights.shape
            of_biases.insert(0, delta.sum(axis=1))
            if not signals:
                of_weights.insert(0, delta @ _delayed(h, taps).T)
                break
            # The error passes backwards in time, so the last tap meets its least delay.
            ahead = _delayed(np.pad(delta, ((0, 0), (taps - 1, taps - 1))), taps)
            of_weights.insert(0, (ahead @ h.T).reshape(out, taps, into).transpose(0, 2, 1)[..., ::-1])
            delta = weights[..., ::-1].transpose(1, 0, 2).reshape(into, out * taps) @ ahead
            delta *= np.subtract(1, np.square(h, out=h), out=h) if self.activation == "tanh" else h > 0
        return _flat(of_weights + of_biases)

    def _layer(self, depth: int, h: Array) -> Array:
        a = _filtered(self.weights[depth], h)
        a += self.biases[depth][:, None]
        if depth == len(self.weights) - 1:
            return a
        return np.tanh(a, out=a) if self.activation == "tanh" else np.maximum(a, 0, out=a)


def _filtered(weights: Array, h: Array) -> Array:
    """Σ_i Σ_k weights[j, i, k] h_i(n − k), with the delays applied on the side that has fewer channels."""
    out, into, taps = weights.shape
    if into <= out or taps == 1:
        return weights.reshape(out, into * taps) @ _delayed(h, taps)
    by_tap = (weights.transpose(0, 2, 1).reshape(out * taps, into) @ h).reshape(out, taps, -1)
    channel, tap, sample = by_tap.strides
    shape = (out, taps, h.shape[1] - taps + 1)
    return as_strided(by_tap[:, :, taps - 1 :], shape, (channel, tap - sample, sample)).sum(axis=1)


def _delayed(h: Array, taps: int) -> Array:
    """Row i · taps + k holds h_i(n − k)."""
    if taps == 1:
        return h
    channel, sample = h.strides
    shape = (len(h), taps, h.shape[1] - taps + 1)
    return as_strided(h[:, taps - 1 :], shape, (channel, -sample, sample)).copy().reshape(len(h) * taps, -1)


def _flat(parts: Sequence[Array]) -> Array:
    return np.concatenate([part.ravel() for part in parts])
