"""Follows a line and its harmonics by demodulation.

A notch filter rings, because it takes a sharp event's own share of the line's frequency for hum. Here the line's
envelope is fitted to short frames, and frames that hold sharp events count for little.
"""

from collections.abc import Sequence

import numpy as np
import scipy
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads
from stillwave.data.defects import flat_stretches
from stillwave.dsp.pieces import cut, join
from stillwave.dsp.stft import hann

_HOP_CYCLES = 2.5
_WIDTHS = np.array([2.0, 4, 8, 16, 32, 64, 160])  # of the envelope's smoothing, in frames
_STEADY = 5  # the first of those widths that a heartbeat's own harmonics average out of
_JUDGED_FRAMES = 61  # the stretch over which the best width is chosen
_PIECE_FRAMES, _OVERLAP_FRAMES = 2400, 100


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
    x, phase = x - x.mean(), 2 * np.pi * cycles * np.arange(len(x))

    def without(lines: Sequence[int]) -> Array:
        rest = x.copy()
        for multiple in lines:
            carrier = _phasor(multiple * phase)
            envelope = frames.envelope(rest, carrier, _STEADY if multiple in faint else 0, locked=True)
            rest -= (frames.between(envelope.astype(np.complex64)) * carrier).real
        return rest

    frames.weigh(x)
    for reweigh in (True, False):
        turn = np.unwrap(np.angle(frames.envelope(x, _phasor(lead * phase))))
        smooth = scipy.ndimage.gaussian_filter1d(np.pad(turn, 24, "reflect", reflect_type="odd"), 6)[24:-24]
        phase += frames.between(smooth) / lead
        if reweigh:
            frames.weigh(without(multiples[:4]))
    return (x - without([*multiples, *faint])) * frames.live


def _phasor(phase: Array) -> Array:
    angle = (phase - 2 * np.pi * np.rint(phase / (2 * np.pi))).astype(np.float32)
    phasor = np.empty(len(angle), np.complex64)
    phasor.real, phasor.imag = np.cos(angle), np.sin(angle)
    return phasor


class _Demodulator:
    """Hann frames of two hops, each with a weight."""

    def __init__(self, x: Array, hop: int) -> None:
        self.hop, self.samples, self.count = hop, len(x), len(x) // hop - 1
        self.window = hann(2 * hop) / hop
        # A flat stretch or a bridged gap has no hum, and says nothing about the hum beside it.
        self.live = ~flat_stretches(x, hop // 2 + 2, sloping=True)
        self.usable = self.means(~self.live) == 0
        self._size = fft.next_fast_len(self.count + 4 * int(_WIDTHS[-1]))
        lags = np.abs(fft.fftfreq(self._size, 1 / self._size))
        bells = np.exp(-0.5 * (lags / _WIDTHS[:, None]) ** 2)
        # The second set leaves out a frame and those that overlap it, to judge each width fairly.
        self._kernels = fft.fft([bells, bells * (lags > 1)]).real

    def means(self, x: Array) -> Array:
        blocks = x[: (self.count + 1) * self.hop].reshape(-1, self.hop)
        return blocks[:-1] @ self.window[: self.hop] + blocks[1:] @ self.window[self.hop :]

    def weigh(self, residue: Array) -> None:
        energy = self.means(np.gradient(residue) ** 2)
        usual = np.median(energy[self.usable]) + 1e-300
        self.weights = self.usable * usual / (energy + usual)
        self._mass = self._smoothed(self.weights).real + 1e-9

    def envelope(self, x: Array, carrier: Array, first_width: int = 0, locked: bool = False) -> Array:
        """The complex a in each frame for which Re(a · carrier) fits `x`, smoothed as much as predicts best nearby.

        On a carrier that is `locked` to the hum, the envelope may be zero, and never far exceeds its slow average.
        """
        back = carrier.conj()
        seen, image = 2 * self.means(x * back), self.means(back * back)
        mean, mirror = (self._smoothed(self.weights * values) / self._mass for values in (seen, image))
        # Least squares for seen = a + image · conj(a). The image matters near half the sampling rate.
        overlap = np.abs(mirror) ** 2
        fitted, blind = (mean - 0.999 * mirror * mean.conj()) / (1 - 0.999 * np.minimum(overlap, 1))
        misses = np.abs(seen - blind - image * blind.conj()) ** 2
        if locked:
            # What swells far above that is the signal passing through, as the pitch of a voice does.
            fitted *= np.minimum(2.5 * np.abs(fitted[-2]) / (np.abs(fitted) + 1e-30), 1)
            fitted = np.vstack([fitted[first_width:], np.zeros(self.count)])
            misses = np.vstack([misses[first_width:], 0.95 * np.abs(seen) ** 2])
        risk = np.maximum(scipy.ndimage.uniform_filter1d(misses * self.weights, _JUDGED_FRAMES), 0) + 1e-30
        trust = (risk.min(axis=0) / risk) ** 20
        return (trust * fitted).sum(axis=0) / trust.sum(axis=0)

    def between(self, values: Array) -> Array:
        """From the frames' centres to every sample, by straight lines."""
        knots = np.pad(values, (1, 2), "reflect", reflect_type="odd")
        steps = ((np.arange(self.hop) + 0.5) / self.hop).astype(knots.real.dtype)
        return (knots[:-1, None] + np.diff(knots)[:, None] * steps).ravel()[: self.samples]

    def _smoothed(self, values: Array) -> Array:
        return fft.ifft(fft.fft(values, self._size) * self._kernels)[..., : self.count]
