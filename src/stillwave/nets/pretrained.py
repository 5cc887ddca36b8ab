"""What the pretrained denoising networks share: their weights and their FIR connections.

Arrays are (batch, channels, time). `xp` is NumPy here and PyTorch in training, which thus runs the very same code.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import scipy.fft

from stillwave.core.state import State

Tensor = Any


class Pretrained:
    name: ClassVar[str]
    xp: Any = np
    fft: Any = scipy.fft

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.weights = weights

    @classmethod
    def shipped(cls) -> Self:
        return cls(_shipped_weights(cls.name))

    def block(self, name: str, x: Tensor, first_gap: int, second_gap: int) -> Tensor:
        """Two layers, whose output is added to their input."""
        hidden = self.xp.clip(self.convolve(f"{name}.a", x, first_gap), 0, None)
        return x + self.convolve(f"{name}.b", hidden, second_gap)

    def convolve(self, name: str, x: Tensor, gap: int) -> Tensor:
        """FIR connections of three taps, `gap` apart."""
        batch, channels, n = x.shape
        gap = min(gap, n)
        taps = np.empty((batch, 3, channels, n), np.float32)
        taps[:, 0, :, :gap], taps[:, 0, :, gap:] = 0, x[..., : n - gap]
        taps[:, 1] = x
        taps[:, 2, :, : n - gap], taps[:, 2, :, n - gap :] = x[..., gap:], 0
        return self.dense(name, taps.reshape(batch, -1, n))

    def dense(self, name: str, x: Tensor) -> Tensor:
        out = self.weights[name] @ x
        out += self.weights[f"{name}.bias"]
        return out


@cache
def _shipped_weights(name: str) -> dict[str, Tensor]:
    stored = State.load(Path(__file__).parent / "weights" / f"{name}.npz", name).arrays
    return {key: weight.astype(np.float32) for key, weight in stored.items()}
