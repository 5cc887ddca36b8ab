"""Takes from a cleaned signal the faint ripple that the noise has left in it, and that differences would magnify."""

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.dsp.smoothing import triangular

_RIPPLE = 0.3  # of the noise's power: an octave that is this faint at some place is halved there
_ALL_RIPPLE = 0.02  # likewise, for its mean over the whole record
_BY_CHANCE = 9**2  # the energy that one burst of noise does not reach
_NEAR = 9  # of an octave's own samples, which is about two of its cycles


def without_ripple(x: Array, deviations: Array, density: Array, rounding: float) -> Array:
    """`x`, with each octave rolled off wherever it lies far under the noise that `x` was cleaned of.

    That noise had these `deviations`, and a spectral `density` of mean 1 from 0 to half the rate. `rounding` is the
    size of a staircase's error, which unlike noise may lie wholly in any one octave.
    """
    at, tiny = np.linspace(0, 1, len(x)), np.finfo(np.float32).tiny
    trend = np.polynomial.Polynomial.fit(at, x, 3)(at)  # sines would straighten the ends of a steady bend
    trend += np.linspace(x[0] - trend[0], x[-1] - trend[-1], len(x))
    sines, octaves = fft.dst((x - trend)[1:-1], 1, norm="ortho"), np.log2(at[1:-1])
    ripple = np.zeros(len(sines))
    for octave in range(0, int(octaves[0]) + 1, -1):
        span = slice(*octaves.searchsorted([octave - 1, octave + 1]))
        window = np.cos(np.pi / 2 * (octaves[span] - octave))
        width, size = window @ window, fft.next_fast_len(2 * len(window))
        envelope = fft.fft(sines[span] * window, 2 * size)  # from the record's start to its end, and back
        power = np.square(np.abs(envelope[: size + 1])) / width
        noise = (
            np.interp(np.linspace(0, 1, size + 1), at, deviations) ** 2 * density[int(2**octave * (len(density) - 1))]
        )
        near = triangular(power, _NEAR).astype(float) + tiny
        faintness = _RIPPLE * noise / near + (rounding**2 * len(x) / width / near) ** 2
        gain = power.mean() / (power.mean() + _ALL_RIPPLE * noise.mean() + tiny) / (1 + faintness**2)
        # What the noise throws up once in a long while is kept in the signal, but would swamp its derivative.
        if np.sum(sines[span] ** 2) < noise.mean() * min(_BY_CHANCE, width):
            gain[:] = 0
        ripple[span] += window * fft.ifft(envelope * (1 - np.r_[gain, gain[-2:0:-1]]))[: len(window)].real
    return x - np.pad(fft.idst(ripple, 1, norm="ortho"), 1)
