"""What `cancel` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.data.containers import Signals
from stillwave.data.results import Cleaned
from stillwave.dsp.scaling import Scale, bridge
from stillwave.dsp.stft import Fourier, framed, hann, power

_FEWEST_POINTS = 256  # of the transform
_FEWEST_FRAMES = 8  # side by side; with fewer, chance alone gives a high coherence


@dataclass(frozen=True, eq=False, kw_only=True)
class Cancelled(Cleaned):
    """For a fixed path, `removed[n]` is the sum over k of `response[k] * reference[n - delay - k]`, offsets aside."""

    response: Array = field(repr=False)
    """The path's taps in units of x per unit of the reference, at the rate of x.

    An axis of references comes before the taps where there are several, and one of channels before that likewise.
    """
    delay: int
    """The lag of the first tap in samples: positive where the reference comes first."""
    reference_names: tuple[str, ...]
    """The name of each reference, in the order of `response`. Those of an array are their positions."""
    _reference: Signals = field(repr=False)
    _rows: Sequence[tuple[Array, Array]] = field(repr=False)
    """Each channel of x, and what was removed from it."""

    @cached_property
    def frequencies(self) -> Array:
        """Those of `frequency_response` and `coherence`: in hertz, or cycles a sample where `fs` is None.

        They run from 0 to half the rate. For complex data the negative ones follow, as in `numpy.fft`.
        """
        return (fft.rfftfreq if self._fourier.real else fft.fftfreq)(self._fourier.size) * (self.fs or 1)

    @cached_property
    def frequency_response(self) -> Array:
        """The complex gain of the path, delay included. It has the axes of `response`, with frequencies last."""
        turns = self.delay * self.frequencies / (self.fs or 1)
        return self._fourier.forward(self.response) * np.exp(-2j * np.pi * turns)

    @cached_property
    def coherence(self) -> Array:
        """The share of x's power, from 0 to 1, that goes with the references at each frequency. A row for each channel.

        It is Welch's estimate between x and what was removed, so that neither a delay nor a long path lowers it.
        """
        return np.squeeze([_coherence(x, removed, self._fourier) for x, removed in self._rows])

    @property
    def _fourier(self) -> Fourier:
        size = max(2 << self.response.shape[-1].bit_length(), _FEWEST_POINTS)
        return Fourier(size, all(x.dtype.kind != "c" for x, _ in self._rows))


def _coherence(x: Array, removed: Array, fourier: Fourier) -> Array:
    frame = min(fourier.size, len(x) // _FEWEST_FRAMES)
    seen, found = (
        fourier.forward(framed(bridge(Scale.of(row).apply(row)), frame, frame // 2) * hann(frame))
        for row in (x, removed)
    )
    both = power(seen).sum(0) * power(found).sum(0)
    return power((seen * found.conj()).sum(0)) / np.where(both > 0, both, 1)
