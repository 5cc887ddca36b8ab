"""Reduces long signals to what a figure can show."""

from collections.abc import Sequence

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.scaling import Scale, bridge

_MOST_FRAMES = 256


def deviation(samples: Array) -> float:
    """The standard deviation, from up to about a million samples."""
    return Scale.of(samples[:: len(samples) // 1_000_003 + 1]).spread


def strongest_channels(mixing: Array, rows: Sequence[Array]) -> list[int]:
    """For each source, the channel of which it explains the largest share."""
    return (np.abs(mixing) / [[deviation(row) or np.inf] for row in rows]).argmax(axis=0).tolist()


def envelope(samples: Array, width: int) -> Array:
    """The least and the greatest of each `width` samples, in turn, so that no peak is lost."""
    starts = np.arange(0, len(samples), width)
    return np.column_stack([np.fmin.reduceat(samples, starts), np.fmax.reduceat(samples, starts)]).ravel()


def spectrum(samples: Array, fs: float) -> tuple[Array, Array]:
    """Frequencies, and Welch's power density in dB, from frames all along the signal."""
    size = min(4096, max(len(samples) // 4, min(len(samples), 16)))
    count = min(_MOST_FRAMES, 2 * len(samples) // size)
    starts = np.linspace(0, len(samples) - size, count).astype(int)
    frames = np.array([bridge(samples[start : start + size].real.astype(float)) for start in starts])
    frames -= frames.mean(axis=1, keepdims=True)
    peak, window = np.abs(frames).max(), np.hanning(size + 2)[1:-1]
    frequencies = np.fft.rfftfreq(size, 1 / fs)[1:]
    if not peak:
        return frequencies, np.full(len(frequencies), np.nan)
    power = (np.abs(np.fft.rfft(frames / peak * window)[:, 1:]) ** 2).mean(axis=0) * 2 / (fs * (window**2).sum())
    return frequencies, 10 * np.log10(np.maximum(power, 1e-14 * power.max() + 1e-300)) + 20 * np.log10(peak)
