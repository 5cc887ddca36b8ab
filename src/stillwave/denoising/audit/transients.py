"""Finds peaks, plateaus, bursts and ringing of any size in white noise of unit variance, by a matching pursuit.

Spectrograms at every scale point to suspects. Each is then matched with a fine dictionary of shapes, and taken if its
energy is more than the best of so many places would reach by chance.
"""

import math
from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.dsp.stft import hann

_SCALE_STEP = 4  # from one frame to the next
_HOPS = 3  # in a frame
_FRAME_BLOCKS, _BLOCKS = 12, 56  # a frame, and the stretch round it that is matched, are summed into so many blocks
_CELL_SHARE = 0.55  # of a feature's energy that its best cell holds, at least, as a rule
_SHAPES_IN_CELL = 8  # that are as good as independent. This makes the rate of false alarms come out as asked.
_SHAPES_NEARBY = 100  # likewise, for all that is matched with one suspect
_AT = np.arange(_BLOCKS) - _BLOCKS // 2


def by_chance(places: float, rate: float) -> float:
    """The energy in one waveform of free phase that unit noise exceeds, at any of so many `places`, at this `rate`."""
    return 2 * math.log(places / rate)


def take_transients(rest: Array, rate: float) -> None:
    """Takes from `rest` what stands out. Noise alone loses something with the chance `rate`."""
    frames = [_HOPS]
    while frames[-1] < len(rest):
        frames.append(frames[-1] * _SCALE_STEP)
    suspects = [each for frame in frames for each in _suspects(rest, frame, rate / len(frames))]
    for _, bar, frame, centre, turn in sorted(suspects, reverse=True):
        # What one shape leaves of a feature is sought in that one place, and so need not show as much.
        while _take_best(rest, frame, centre, turn, bar):
            bar = by_chance(_SHAPES_NEARBY, rate)


def _suspects(rest: Array, frame: int, rate: float) -> Iterator[tuple[float, float, int, int, float]]:
    """Cells that may hold a feature: their lead, the energy to reach, the frame, its middle, and radians a sample."""
    hop, margin = frame // _HOPS, frame // 2
    padded = np.zeros(len(rest) + frame + hop, np.float32)
    padded[margin : margin + len(rest)] = rest
    frames = np.ndarray((len(rest) // hop + 2, frame), np.float32, padded, 0, (hop * padded.itemsize, padded.itemsize))
    sizes = np.abs(fft.rfft(frames * _window(frame), overwrite_x=True))
    # Pulses, which have no carrier, can lie in far fewer places than bursts.
    pulse_bar, burst_bar = (by_chance(_SHAPES_IN_CELL * cells, rate) for cells in (len(sizes), sizes.size))
    sizes[:, 0] *= math.sqrt(burst_bar / pulse_bar / 2)
    if frame % 2 == 0:
        sizes[:, -1] *= math.sqrt(0.5)
    for cell in np.flatnonzero(sizes > math.sqrt(_CELL_SHARE * burst_bar / 2)).tolist():
        row, column = divmod(cell, sizes.shape[1])
        size, bar = sizes[row, column], burst_bar if column else pulse_bar
        if size == sizes[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].max():
            yield float(size**2 / burst_bar), bar, frame, row * hop, 2 * math.pi * column / frame


def _take_best(rest: Array, frame: int, centre: int, turn: float, bar: float) -> bool:
    """Takes the shape that best matches `rest` near one cell, if its energy is above `bar`."""
    block, (envelopes, carriers) = max(frame // _FRAME_BLOCKS, 1), _dictionary()
    start = centre + _AT[0] * block
    inside = slice(max(-start, 0), min(len(rest) - start, _BLOCKS * block))
    part, stretch = rest[start + inside.start : start + inside.stop], np.zeros((_BLOCKS, block), np.float32)
    stretch.ravel()[inside] = part
    counts = np.diff(np.clip(np.arange(_BLOCKS + 1) * block, inside.start, inside.stop)).astype(np.float32)
    sums = stretch @ np.exp(-1j * turn * np.arange(block)) * np.exp(-1j * turn * block * _AT)
    turned = (sums * np.exp(-1j * carriers[: None if turn else 1])).astype(np.complex64)
    matches = np.square(turned.real @ envelopes.T) + np.square(turned.imag @ envelopes.T)
    matches /= np.square(envelopes) @ counts + 0.5
    carrier, envelope = divmod(int(matches.argmax()), len(envelopes))
    if (1 + bool(turn)) * matches.max() < bar:
        return False
    at = np.arange(inside.start, inside.stop)
    blocks = (at + 0.5) / block - 0.5 + _AT[0]
    height, phase = np.interp(blocks, _AT, envelopes[envelope]), np.interp(blocks, _AT, carriers[carrier]) + turn * at
    return take_fit(part, height * np.array([np.cos(phase), np.sin(phase)]), bar)


def take_fit(rest: Array, waveforms: Array, bar: float) -> bool:
    """Takes from `rest` its least-squares fit by the `waveforms`, if the energy of that is above `bar`."""
    matches = waveforms @ rest
    weights = np.linalg.lstsq(waveforms @ waveforms.T, matches)[0]
    if found := bool(weights @ matches > bar):
        rest -= weights @ waveforms
    return found


@lru_cache(maxsize=16)
def _window(frame: int) -> Array:
    return hann(frame) / np.linalg.norm(hann(frame))


@cache
def _dictionary() -> tuple[Array, Array]:
    """Envelopes (bells, boxes and decays) and the phases of carriers (steady ones and chirps), block by block."""
    since = (_AT - np.arange(-_FRAME_BLOCKS + 2, _FRAME_BLOCKS // 2)[:, None])[:, None]
    widths = np.geomspace(0.5, _FRAME_BLOCKS / 2, _FRAME_BLOCKS - _HOPS)[:, None]
    bells = np.exp(-0.5 * (since / widths) ** 2)
    boxes = (since >= 0) & (since < np.arange(1, 2 * _FRAME_BLOCKS)[:, None])
    decays = (since >= 0) * np.exp(-np.abs(since) / (2 * widths))
    envelopes = np.concatenate([bells, boxes, decays], axis=1).reshape(-1, _BLOCKS)
    phase = np.pi * _AT / _FRAME_BLOCKS
    offsets = sorted(np.linspace(-2, 2, _FRAME_BLOCKS + 1), key=abs)
    carriers = [offset * phase + chirp * phase**2 for chirp in (0, -0.5, 0.5) for offset in offsets]
    return np.where(envelopes < 1e-3, 0, envelopes).astype(np.float32), np.array(carriers)
