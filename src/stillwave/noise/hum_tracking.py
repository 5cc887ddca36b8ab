"""Follows a line and its harmonics by demodulation.

A notch filter rings, because it takes a sharp event's own share of the line's frequency for hum. Here the line's
envelope is fitted to short frames, and frames that hold sharp events count for little.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads
from stillwave.data.defects import flat_stretches
from stillwave.dsp.pieces import cut, join
from stillwave.dsp.smoothing import running_mean, triangular
from stillwave.dsp.stft import hann

_HOP_CYCLES = 2.5
_WIDTHS = np.array([2.0, 4, 8, 16, 32, 64, 160])  # of the envelope's smoothing, in frames
_STEADY = 5  # the first of those widths that a heartbeat's own harmonics average out of
_JUDGED_FRAMES = 61  # the stretch over which the best width is chosen
_PHASE_FRAMES = 15  # over which the phase is smoothed
_NO_IMAGE = 0.003  # of a line: an image below this is left out of the fit
_PIECE_FRAMES, _OVERLAP_FRAMES = 4800, 100
_ROUNDING = 1e-4  # a sum of weights that single precision still shows


def track(samples: Array, cycles: float, multiples: Sequence[int], faint: Sequence[int]) -> Array:
    """The lines at `multiples` of about `cycles` cycles a sample. The first of them leads the phase.

    The `faint` multiples may be absent, so they are taken only as far as they are steady.
    """
    hop = max(round(_HOP_CYCLES / cycles), 4)
    if len(samples) < 4 * hop:
        return np.zeros(len(samples))
    frames = int(np.clip(2**20 // hop, 4 * _OVERLAP_FRAMES, _PIECE_FRAMES))
    pieces = cut(len(samples), frames * hop, _OVERLAP_FRAMES * hop)
    return join(pieces, in_threads(lambda piece: _track_piece(samples[piece], cycles, multiples, faint, hop), pieces))


def _track_piece(x: Array, cycles: float, multiples: Sequence[int], faint: Sequence[int], hop: int) -> Array:
    frames, lead = _Demodulator(x, hop), multiples[0]
    if not frames.usable.any():
        return np.zeros(len(x))
    x, turns = (x - x.mean()).astype(np.float32), cycles * np.arange(len(x))

    def hum(lines: Sequence[int]) -> Array:
        rest = x.copy()
        for multiple in lines:
            carrier = _phasor(multiple * turns)
            envelope = frames.envelope(rest, carrier, _STEADY if multiple in faint else 0, locked=True)
            rest -= (frames.between(envelope) * carrier).real
        return x - rest

    frames.weigh(x)
    for reweigh in (True, False):
        envelope = frames.envelope(x, _phasor(lead * turns))
        steps = np.angle(envelope[1:] * envelope[:-1].conj()).astype(float)
        phase = np.cumsum(np.append(0, triangular(steps, _PHASE_FRAMES)))
        turns += frames.between(phase / (2 * np.pi * lead))
        if reweigh:
            frames.weigh(x - hum(multiples[:4]))
    return (hum([*multiples, *faint]) * frames.live).astype(float)


def _phasor(turns: Array) -> Array:
    angle = (turns - np.rint(turns)).astype(np.float32) * np.float32(2 * np.pi)
    phasor = np.empty(len(angle), np.complex64)
    phasor.real, phasor.imag = np.cos(angle), np.sin(angle)
    return phasor


@lru_cache(4)
def _bells(size: int) -> Array:
    """Spectra of a bell of each width; and without a frame and those that overlap it, to judge it fairly."""
    lags = np.abs(fft.fftfreq(size, 1 / size))
    bells = np.exp(-0.5 * (lags / _WIDTHS[:, None]) ** 2)
    return fft.fft([bells, bells * (lags > 1)]).real.astype(np.float32)


class _Demodulator:
    """Hann frames of two hops, each with a weight."""

    def __init__(self, x: Array, hop: int) -> None:
        self.hop, self.samples, self.count = hop, len(x), len(x) // hop - 1
        self.window = (hann(2 * hop) / hop).reshape(2, hop).astype(np.float32)
        # A flat stretch or a bridged gap has no hum, and says nothing about the hum beside it.
        self.live = ~flat_stretches(x, hop // 2 + 2, sloping=True)
        self.usable = self.means(~self.live) == 0
        self._size = fft.next_fast_len(self.count + min(4 * int(_WIDTHS[-1]), self.count))

    def means(self, x: Array) -> Array:
        blocks = x[: (self.count + 1) * self.hop].reshape(-1, self.hop)
        return blocks[:-1] @ self.window[0] + blocks[1:] @ self.window[1]

    def weigh(self, residue: Array) -> None:
        energy = self.means(np.gradient(residue) ** 2)
        usual = np.median(energy[self.usable]) + 1e-30
        self.weights = self.usable * usual / (energy + usual)
        self._shares = 1 / (self._smoothed(self.weights, 0).real + _ROUNDING)

    def envelope(self, x: Array, carrier: Array, first_width: int = 0, locked: bool = False) -> Array:
        """The complex a in each frame for which Re(a · carrier) fits `x`, smoothed as much as predicts best nearby.

        On a carrier that is `locked` to the hum, the envelope may be zero, and never far exceeds its slow average.
        """
        back, shares = carrier.conj(), self._shares[:, first_width:]
        seen, image = 2 * self.means(x * back), self.means(back * back)
        fitted, blind = mean = self._smoothed(self.weights * seen, first_width) * shares
        if np.abs(image).max() > _NO_IMAGE:  # near half the sampling rate: least squares for seen = a + image · conj(a)
            mirror = self._smoothed(self.weights * image, first_width) * shares
            fitted, blind = (mean - 0.999 * mirror * mean.conj()) / (1 - 0.999 * np.minimum(np.abs(mirror) ** 2, 1))
            blind = blind + image * blind.conj()
        misses = np.abs(seen - blind) ** 2
        if locked:
            # What swells far above that is the signal passing through, as the pitch of a voice does.
            fitted *= np.minimum(2.5 * np.abs(fitted[-2]) / (np.abs(fitted) + 1e-20), 1)
            misses = np.concatenate([misses, 0.95 * np.abs(seen[None]) ** 2])
        risk = np.log(running_mean(misses * self.weights, _JUDGED_FRAMES) + 1e-30)
        trust = np.exp(np.maximum(20 * (risk.min(axis=0) - risk), -30))
        return (trust[: len(fitted)] * fitted).sum(axis=0) / trust.sum(axis=0)

    def between(self, values: Array) -> Array:
        """From the frames' centres to every sample, by straight lines."""
        slopes = np.diff(values)
        knots = np.concatenate([values[:1] - slopes[0], values, values[-1:] + slopes[-1]])
        lines = np.column_stack([knots, np.concatenate([slopes[:1], slopes, slopes[-1:], slopes[-1:]])])
        steps = np.array([np.ones(self.hop), (np.arange(self.hop) + 0.5) / self.hop], values.dtype)
        return (lines @ steps).ravel()[: self.samples]

    def _smoothed(self, values: Array, first_width: int) -> Array:
        spectra = fft.fft(values.astype(np.complex64), self._size) * _bells(self._size)[:, first_width:]
        return fft.ifft(spectra, overwrite_x=True)[..., : self.count]
