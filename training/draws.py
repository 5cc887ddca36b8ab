"""Random ingredients of generated signals."""

import numpy as np
from scipy import fft, signal


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def unit(x):
    x = x - x.mean()
    return x / (x.std() + 1e-30)


def wobble(rng, n, span):
    """A smooth random curve of about unit variance that changes over `span` samples."""
    span = max(span, 1.0)
    fine = int(np.clip(span, 1, 8))
    knots = (
        signal.resample_poly(rng.standard_normal(int(n / span) + 8), fine, 1, window=("kaiser", 5.0))
        if fine > 1
        else rng.standard_normal(n + 8)
    )
    return np.interp((np.arange(n) / span + 2 + rng.random()) * fine, np.arange(len(knots)), knots)


def shaped(x, gain):
    """`x` through the zero-phase filter whose response is `gain(cycles per sample)`."""
    size = fft.next_fast_len(len(x), real=True)
    frequency = np.maximum(np.arange(size) / (2 * size), 0.5 / size)
    return fft.idct(fft.dct(np.pad(x, (0, size - len(x)), "reflect")) * gain(frequency))[: len(x)]


def low_pass(x, cutoff, order):
    return signal.sosfilt(signal.butter(order, min(2 * cutoff, 0.98), output="sos"), x - x[0]) + x[0]


def resonance(x, frequency, decay):
    """`x` through a resonator that rings for `decay` samples."""
    radius = np.exp(-1 / decay)
    return signal.lfilter([1, 0, -1], [1, -2 * radius * np.cos(2 * np.pi * frequency), radius**2], x)


def add_at(x, start, wave):
    start = int(start)
    low, high = max(start, 0), min(start + len(wave), len(x))
    if high > low:
        x[low:high] += wave[low - start : high - start]


def cycle(rng, harmonics, points=2048):
    """One period of a random wave."""
    k = np.arange(1, harmonics + 1)
    size = k ** -rng.uniform(0.5, 2.5) * np.exp(rng.uniform(0, 0.8) * rng.standard_normal(harmonics))
    return unit(
        fft.irfft(
            np.r_[0, size * np.exp(1j * rng.uniform(0, 2 * np.pi) * (1 + rng.random() * rng.random(harmonics)))], points
        )
    )


def play(table, phase):
    """The periodic wave `table` at `phase`, in cycles."""
    return np.interp(phase % 1 * len(table), np.arange(len(table) + 1), np.append(table, table[0]))
