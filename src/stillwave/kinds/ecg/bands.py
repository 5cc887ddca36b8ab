"""A bank of zero-phase filters that add up to the input."""

import numpy as np
from scipy import fft, linalg

from stillwave.core.arrays import Array
from stillwave.dsp.smoothing import triangular

_CENTRES = np.array([0.25, 0.5, 0.8, 1.25, 2, 3.2, 5.5, 10, 18, 32, 56, 100, 200, 400, 800])
_FRAME_SECONDS = 0.02
_MARGIN_SECONDS = 3


class Bands:
    """The bank for one piece of a record. Band 0 is the baseline.

    Signals are (leads, samples), with a margin around the piece's own samples, which lie `inside`.
    A split puts the band in front.
    """

    def __init__(self, fs: float, samples: int) -> None:
        self.fs = fs
        self.centres = _CENTRES[: max(np.count_nonzero(0.42 * fs > _CENTRES), 2)]
        edges = np.concatenate([[0], np.sqrt(self.centres[1:] * self.centres[:-1]), [fs / 2]])
        self.widths = np.diff(edges)
        self.hop = max(round(_FRAME_SECONDS * fs), 1)
        self.step = max(int(fs / 150), 1)  # QRS complexes are compared at every step-th sample
        margin = self.count(_MARGIN_SECONDS)
        self.inside = slice(margin, margin + samples)
        self.inside_frames = slice(margin // self.hop, -(-(margin + samples) // self.hop))
        self._margins = margin, margin + -(samples + 2 * margin) % self.hop
        self._fade = np.sin(np.linspace(0, np.pi / 2, margin, dtype=np.float32)) ** 2
        self._gains: dict[int, Array] = {}

    def count(self, seconds: float) -> int:
        return round(seconds * self.fs)

    def within(self, low: float, high: float) -> Array:
        """The bands whose centres lie between two frequencies."""
        return np.flatnonzero((self.centres > low) & (self.centres < high))

    def span(self, seconds: float) -> int:
        """An odd number of frames that lasts about `seconds`."""
        return int(seconds * self.fs / self.hop) | 1

    def padded(self, x: Array) -> Array:
        """The piece's own samples, mirrored into margins that fade out."""
        padded = np.pad(x.astype(np.float32), ((0, 0), self._margins), "reflect")
        padded[:, : len(self._fade)] *= self._fade
        padded[:, -len(self._fade) :] *= self._fade[::-1]
        return padded

    def residue(self, x: Array, fitted: Array) -> Array:
        """The bands of what `fitted` leaves of `x`. No beats are fitted in the margins, so those are made afresh."""
        return self.split(self.padded((x - fitted)[:, self.inside]))

    def split(self, x: Array, margin: float = 0.0) -> Array:
        """The bands of `x`, which is taken to be zero for `margin` seconds beyond its ends and then to repeat."""
        size = fft.next_fast_len(x.shape[-1] + self.count(margin), real=True)
        spectrum = fft.rfft(x.astype(np.float32, copy=False), size)
        parts = np.empty((len(self.centres), *x.shape), np.float32)
        for part, gain in zip(parts, self._gains_for(size), strict=True):
            part[:] = fft.irfft(spectrum * gain, size)[..., : x.shape[-1]]
        return parts

    def frames(self, x: Array) -> Array:
        """Means over frames of `hop` samples. The length of `x` is a multiple of that."""
        return x.reshape(*x.shape[:-1], -1, self.hop) @ np.full(self.hop, 1 / self.hop, np.float32)

    def samples(self, frames: Array) -> Array:
        return np.repeat(frames, self.hop, axis=-1)

    def smooth(self, frames: Array, seconds: float) -> Array:
        """A triangular average that is `seconds` wide at half its height."""
        return triangular(frames, self.span(seconds))

    def _gains_for(self, size: int) -> Array:
        if size not in self._gains:
            place = np.log(np.maximum(fft.rfftfreq(size, 1 / self.fs), 1e-9))
            index = np.interp(place, np.log(self.centres), np.arange(len(self.centres))).astype(np.float32)
            distance = np.minimum(np.abs(index - np.arange(len(self.centres), dtype=np.float32)[:, None]), 1)
            self._gains[size] = (1 + np.cos(np.float32(np.pi) * distance)) / 2
        return self._gains[size]


def windows(x: Array, starts: Array, length: int) -> Array:
    """`length` samples from each start, along a new last axis."""
    return np.lib.stride_tricks.sliding_window_view(x, length, axis=-1)[..., starts, :]


def add_windows(total: Array, starts: Array, parts: Array) -> None:
    """The adjoint of `windows`, in place. One window in `parts` serves for all starts."""
    for i, start in enumerate(starts.tolist()):
        total[..., start : start + parts.shape[-1]] += parts[..., i % parts.shape[-2], :]


def mixed(turn: Array, x: Array) -> Array:
    """`turn @ x`, for a matrix from `spatial_axes`."""
    return x if len(turn) == 1 else turn @ x


def spatial_axes(noise: Array, beats: Array) -> tuple[Array, Array]:
    """Mixtures of leads in which `beats` and noise of covariance `noise` are both uncorrelated, and the way back."""
    if len(noise) == 1:
        return np.ones((1, 1), np.float32), np.ones((1, 1), np.float32)
    noise = noise + np.diag(1e-3 * np.diag(noise).astype(float) + 1e-6 * np.trace(noise) + 1e-12)
    turn = linalg.eigh((beats @ beats.T).astype(float), noise)[1].T
    turn /= np.linalg.norm(turn, axis=1, keepdims=True)
    return turn.astype(np.float32), np.linalg.inv(turn).astype(np.float32)
