"""Follows a line and its harmonics by demodulation.

A notch filter rings, because it takes a sharp event's own share of the line's frequency for hum. Here the line's
envelope is fitted to short frames, and frames that hold sharp events count for little.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft, ndimage

from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads
from stillwave.data.defects import flat_stretches
from stillwave.dsp.pieces import cut, join
from stillwave.dsp.smoothing import running_mean, triangular
from stillwave.dsp.stft import hann

_HOP_CYCLES = 4
_WIDTHS = np.array([1.5, 5, 20, 80])  # of the envelope's smoothing, in frames
_PRICES = np.array([1.6, 1.35, 1.15, 1], np.float32)[:, None]  # times their errors: a narrow one fits passing notes too
_JUDGED_FRAMES = 41  # the stretch over which the best width is chosen
_PHASE_FRAMES = 15  # over which the phase is smoothed
_CALM_FRAMES = 7  # the calmest of so many holds no sharp event, and shows the hum's own energy
_SHARP = 3  # times the usual energy beyond that: such a frame counts half
_NO_IMAGE = 0.003  # of a line: an image below this is left out of the fit
_STEADY_FRAMES, _BEYOND_CHANCE = 101, 4  # a harmonic is there if so many frames average to so many times chance
_STEADY_IF_SLOW = 0.5  # or, if it folds down among slow waves such as alpha, to this share of the power
_MOST_SWELL = 2.5  # times the slow average. More is the signal passing through, as the pitch of a voice does.
_PIECE_FRAMES, _OVERLAP_FRAMES = 3000, 60
_ROUNDING = 1e-4  # a sum of weights that single precision still shows


def track(samples: Array, cycles: float, multiples: Sequence[int]) -> Array:
    """The lines at `multiples` of about `cycles` cycles a sample. The first of them leads the phase."""
    hop = max(round(_HOP_CYCLES / cycles), 4)
    frames = int(np.clip(2**20 // hop, 4 * _OVERLAP_FRAMES, _PIECE_FRAMES))
    pieces = cut(len(samples), frames * hop, _OVERLAP_FRAMES * hop)
    return join(pieces, in_threads(lambda piece: _track_piece(samples[piece], cycles, multiples, hop), pieces))


def _track_piece(x: Array, cycles: float, multiples: Sequence[int], hop: int) -> Array:
    # A flat stretch or a bridged gap has no hum, and says nothing about the hum beside it.
    live = ~flat_stretches(x, hop // 2 + 2, sloping=True)
    blocks, known = (np.pad(each, (hop, hop + -len(x) % hop)).reshape(-1, hop) for each in (x - x.mean(), live))
    usable, lead = np.all(known[:-1] & known[1:], axis=1), multiples[0]
    if not usable.any():
        return np.zeros(len(x))
    frames = _Demodulator(rest := blocks.astype(np.float32), usable, cycles)
    envelope = frames.envelope(frames.seen(rest, lead), lead)
    steps = np.angle(envelope[1:] * envelope[:-1].conj())
    frames.turns[1:] += np.cumsum(triangular(steps, _PHASE_FRAMES), dtype=float) / (2 * np.pi * lead)
    for k in multiples:
        seen, slow = frames.seen(rest, k), abs(k * cycles - round(k * cycles)) < cycles / 4
        needed = _STEADY_IF_SLOW if slow else min(_BEYOND_CHANCE / min(len(seen), _STEADY_FRAMES), _STEADY_IF_SLOW)
        if k == lead or frames.steady_share(seen) > needed:
            rest -= frames.wave(frames.envelope(seen, k), k)
    return (blocks - rest).ravel()[hop : hop + len(x)] * live


class _Demodulator:
    """Frames of two blocks. Each has a weight, and the `turns` that the fundamental has made at its start."""

    def __init__(self, blocks: Array, usable: Array, cycles: float) -> None:
        hop = blocks.shape[1]
        self.turns, self._within = cycles * hop * np.arange(len(usable)), cycles * np.arange(2 * hop)
        self._window = hann(2 * hop) / hop
        self._triangle = 1 - np.abs(np.arange(2 * hop, dtype=np.float32) + 0.5 - hop) / hop
        size = fft.next_fast_len(len(usable) + min(4 * int(_WIDTHS[-1]), len(usable)))
        lags = np.abs(fft.fftfreq(size, 1 / size)).astype(np.float32)
        bells = np.exp(-0.5 * np.minimum(lags / _WIDTHS[:, None], 9, dtype=np.float32) ** 2)
        # Each bell also comes without a frame and those that overlap it, to judge it fairly.
        self._bells = fft.fft([bells, bells * (lags > 1)]).real.copy()
        energy = _means(np.gradient(blocks.ravel()).reshape(blocks.shape) ** 2, self._window)
        energy = energy - ndimage.minimum_filter1d(np.where(usable, energy, energy.max()), _CALM_FRAMES) * usable
        self._weights = usable / (1 + (energy / (_SHARP * np.median(energy[usable]) + 1e-12)) ** 2)
        self._shares = 1 / (self._smoothed(self._weights).real + _ROUNDING)

    def seen(self, blocks: Array, multiple: int) -> Array:
        """The complex size of a harmonic in each frame by itself."""
        taps = (2 * self._window * _phasor(-multiple * self._within)).view(np.float32).reshape(-1, 2)
        return _means(blocks, taps).view(np.complex64)[:, 0] * _phasor(-multiple * self.turns)

    def steady_share(self, seen: Array) -> float:
        parts = self._weights * np.array([seen.real, seen.imag])
        return float(np.square(triangular(parts, _STEADY_FRAMES)).sum() / (np.square(parts).sum() + 1e-30))

    def wave(self, envelope: Array, multiple: int) -> Array:
        """In blocks. The envelope goes from one frame's centre to the next in a straight line."""
        parts = np.pad(envelope * _phasor(multiple * self.turns), 1).view(np.float32).reshape(-1, 2)
        carrier = (self._triangle * _phasor(-multiple * self._within)).view(np.float32).reshape(2, -1, 2)
        return np.hstack([parts[1:], parts[:-1]]) @ np.hstack(list(carrier)).T

    def envelope(self, seen: Array, multiple: int) -> Array:
        """What is `seen`, smoothed as much as predicts best nearby."""
        fitted, blind = mean = self._smoothed(self._weights * seen) * self._shares
        if abs(leak := self._window @ _phasor(-2 * multiple * self._within)) > _NO_IMAGE:
            # Near half the sampling rate: least squares for seen = a + image · conj(a).
            image = leak * _phasor(-2 * multiple * self.turns)
            mirror = self._smoothed(self._weights * image) * self._shares
            fitted, blind = (mean - 0.999 * mirror * mean.conj()) / (1 - 0.999 * np.minimum(np.abs(mirror) ** 2, 1))
            blind = blind + image * blind.conj()
        fitted *= np.minimum(_MOST_SWELL * np.abs(fitted[-2]) / (np.abs(fitted) + 1e-20), 1)
        risks = _PRICES * running_mean(np.abs(seen - blind) ** 2 * self._weights, _JUDGED_FRAMES)
        return fitted[risks.argmin(axis=0), np.arange(len(seen))]

    def _smoothed(self, values: Array) -> Array:
        spectra = fft.fft(values.astype(np.complex64), self._bells.shape[-1]) * self._bells
        return fft.ifft(spectra, overwrite_x=True)[..., : len(values)]


def _means(blocks: Array, taps: Array) -> Array:
    return blocks[:-1] @ taps[: blocks.shape[1]] + blocks[1:] @ taps[blocks.shape[1] :]


def _phasor(turns: Array) -> Array:
    angle = (turns - np.rint(turns)).astype(np.float32) * np.float32(2 * np.pi)
    return np.cos(angle) + 1j * np.sin(angle)
