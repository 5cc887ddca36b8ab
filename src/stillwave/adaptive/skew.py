"""Follows the skew between the clocks of a loudspeaker and a microphone, which makes the echo's delay creep."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel

EVERY = 8
"""Blocks between two looks at the path."""
_GAIN = 0.15
_LEAST, _MOST, _LARGEST_CHANGE = 3e-6, 1e-3, 4e-6


@kernel
def measure_skew(paths: Array, earlier: Array, spectra: Array, skew: Array, block: int, trusted: bool) -> None:
    """Add to `skew` a part of the delay that learning has lately added to the first path, and remember that path."""
    bins = earlier.shape[2]
    heard, angles = np.zeros(bins, np.float32), np.empty(bins, np.float32)
    for f in range(bins):
        angles[f] = np.pi * f / block
    for p in range(len(spectra)):
        for f in range(bins):
            heard[f] += angles[f] * (spectra[p, 0, f] * spectra[p, 0, f] + spectra[p, 1, f] * spectra[p, 1, f])
    turned = size = alike = np.float32(0)
    for p in range(len(earlier)):
        for f in range(bins):
            a, b, c, d = paths[p, 0, 0, f], paths[p, 0, 1, f], earlier[p, 0, f], earlier[p, 1, f]
            turned += heard[f] * (a * d - b * c)
            alike += heard[f] * angles[f] * (a * c + b * d)
            size += heard[f] * angles[f] * (a * a + b * b)
        for part in range(2):
            for f in range(bins):
                earlier[p, part, f] = paths[p, 0, part, f]
    if trusted and alike > 0.7 * size:  # otherwise this is a new path, not the old one moved
        change = min(max(_GAIN * turned / size / (EVERY * block), -_LARGEST_CHANGE), _LARGEST_CHANGE)
        skew[0] = min(max(skew[0] + change, -_MOST), _MOST)


@kernel
def delay_paths(paths: Array, earlier: Array, skew: float) -> None:
    """Delay the paths, and the remembered one with them, by one block's worth of skew."""
    if abs(skew) < _LEAST:
        return
    bins = earlier.shape[2]
    cosines, sines = np.empty(bins, np.float32), np.empty(bins, np.float32)
    turn, step = 1 + 0j, np.exp(-1j * np.pi * skew)
    for f in range(bins):
        cosines[f], sines[f] = turn.real, turn.imag
        turn *= step
    _turn(paths.reshape(-1, 2, bins), cosines, sines)
    _turn(earlier, cosines, sines)


@kernel
def _turn(spectra: Array, cosines: Array, sines: Array) -> None:
    """A loop that reads one row and stores to another of the same array would not be vectorised."""
    real, imaginary = np.empty_like(cosines), np.empty_like(cosines)
    for p in range(len(spectra)):
        for f in range(len(real)):
            real[f], imaginary[f] = spectra[p, 0, f], spectra[p, 1, f]
        for f in range(len(real)):
            spectra[p, 0, f] = real[f] * cosines[f] - imaginary[f] * sines[f]
        for f in range(len(real)):
            spectra[p, 1, f] = real[f] * sines[f] + imaginary[f] * cosines[f]
