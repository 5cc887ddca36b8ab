"""Reduces long signals to what a figure can show."""

from collections.abc import Sequence

import numpy as np

from stillwave.core.arrays import Array
from stillwave.dsp.scaling import bridge
from stillwave.dsp.stft import hann, periodograms

_MOST_FRAMES = 256


def loadings(mixing: Array, labels: Sequence[str | None]) -> Array:
    """`mixing` over each channel's size, from −1 to 1. That size leaves out drift and hum, which may dwarf all else."""
    shares = mixing / np.maximum(np.abs(mixing).max(axis=1, keepdims=True), np.finfo(mixing.dtype).tiny)
    hum = np.array([label == "hum" for label in labels])
    sizes = np.sqrt(np.square(shares[:, ~hum]).sum(axis=1, keepdims=True) + hum * np.square(shares))
    return shares / np.where(sizes, sizes, 1)


def envelope(samples: Array, width: int) -> Array:
    """The least and the greatest of each `width` samples, in turn, so that no peak is lost."""
    starts = np.arange(0, len(samples), width)
    return np.column_stack([np.fmin.reduceat(samples, starts), np.fmax.reduceat(samples, starts)]).ravel()


def spectrum(samples: Array, fs: float) -> tuple[Array, Array]:
    """Frequencies, and Welch's power density in dB, from frames all along the signal."""
    size = min(4096, max(len(samples) // 4, min(len(samples), 16)))
    known = bridge(samples.real)
    peak = float(max(known.max(), -known.min())) if np.ptp(known) else 0.0
    frequencies = np.fft.rfftfreq(size, 1 / fs)[1:]
    if not peak:
        return frequencies, np.full(len(frequencies), np.nan)
    count = min(_MOST_FRAMES, 2 * len(samples) // size)
    power = periodograms(np.divide(known, peak, dtype=float), hann(size).astype(float), count).mean(axis=0)[1:] * 2 / fs
    return frequencies, 10 * np.log10(np.maximum(power, 1e-14 * power.max() + 1e-300)) + 20 * np.log10(peak)
