"""Finds peaks, plateaus, bursts and ringing of any size in white noise of unit variance, by a matching pursuit.

Spectrograms at every scale point to suspects. Each is then matched with a fine dictionary of shapes, and taken if its
energy is more than the best of so many places would reach by chance.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.dsp.stft import framed, hann

_HOPS = 3  # in a frame
_FRAMES = [_HOPS * 4**i for i in range(7)]  # what lasts far longer shows as a tone
_FRAME_BLOCKS, _BLOCKS = 12, 56  # a frame, and the stretch round it that is matched, are summed into so many blocks
_AT = np.arange(_BLOCKS) - _BLOCKS // 2
_CELL_SHARE = 0.55  # of a feature's energy that its best cell holds, as a rule
_SHAPES_IN_CELL = 12  # that are as good as independent. This makes false alarms on noise as rare as is asked.
_SHAPES_NEARBY = 100  # likewise, for all that is matched with one suspect
_LONGEST_PRODUCT = 48  # frames up to this length are transformed quicker by a matrix
_AT_ONCE = 2**17  # samples of frames, which stay in the cache
Finding = tuple[float, Callable[[], None]]  # a feature's energy beyond chance, and the call that takes it from its row


def by_chance(places: float, rate: float) -> float:
    """The energy in one waveform of free phase that unit noise exceeds, at any of so many `places`, at this `rate`."""
    return 2 * math.log(places / rate)


def take_strongest_first(findings: Iterable[Finding]) -> None:
    """Several may explain one feature, as a slow train explains a third of a lone peak. The best leaves them none."""
    for _, take in sorted(findings, key=lambda finding: -finding[0]):
        take()


def find_transients(rows: Array, rate: float) -> Iterator[Finding]:
    """What stands out in each of the float32 `rows`. Noise alone yields something at this `rate`."""
    frames = [frame for frame in _FRAMES if frame <= max(rows.shape[1], _HOPS)]
    nearby, padded = by_chance(_SHAPES_NEARBY, rate), np.zeros((len(rows), rows.shape[1] + 2 * frames[-1]), np.float32)
    padded[:, frames[-1] : -frames[-1]] = rows
    for frame in frames:
        block = max(frame // _FRAME_BLOCKS, 1)
        which, centres, turns, bars = _suspects(padded, frames[-1], frame, rate / len(frames))
        if len(which):
            leads = _best_shapes(*_block_sums(rows, which, centres, turns, block), turns)[0] - bars
            for i in np.flatnonzero(leads > 0):
                yield leads[i], partial(_take_near, rows[which[i]], centres[i], turns[i], block, bars[i], nearby)


def _suspects(padded: Array, margin: int, frame: int, rate: float) -> tuple[Array, Array, Array, Array]:
    """The cells that may hold a feature: the row, the middle, the radians a sample, and the energy to be reached."""
    hop, columns = frame // _HOPS, frame // 2 + 1
    frames = framed(padded, frame, hop)[:, (margin - frame) // hop : (frame - margin) // hop or None]
    count, step = frames.shape[1], _AT_ONCE // frame
    sizes = np.empty((len(padded), count, columns), np.float32)
    for at in range(0, count, step):
        np.abs(_spectra(frames[:, at : at + step]), out=sizes[:, at : at + step])
    # Pulses, which have no carrier, can lie in far fewer places than bursts.
    pulse_bar, burst_bar = (by_chance(_SHAPES_IN_CELL * count * each, rate) for each in (1, columns))
    flat = sizes.ravel()
    cells = (flat > math.sqrt(_CELL_SHARE * burst_bar / 2)).nonzero()[0]
    if not len(cells):
        return cells, cells, cells, cells
    steps = np.outer(cells % columns > 1, [0, 0, -1, 1]) + np.array([columns, -columns, 0, 0])
    cells = cells[flat[cells] >= flat.take(cells[:, None] + steps, mode="wrap").max(axis=1)]
    # The strongest of each row are followed up, as many as keep the work in step with its length.
    cells = cells[np.lexsort((-flat[cells], cells // (count * columns)))]
    which, time, column = np.unravel_index(cells, sizes.shape)
    few = np.arange(len(cells)) - np.searchsorted(which, which) < _HOPS + count // _FRAME_BLOCKS
    bars = np.where(column, burst_bar, pulse_bar)
    return which[few], time[few] * hop - frame // 2, 2 * np.pi * column[few] / frame, bars[few]


def _spectra(frames: Array) -> Array:
    """Twice the square of a cell's size is the energy that it holds."""
    if frames.shape[-1] <= _LONGEST_PRODUCT:
        rows = np.ascontiguousarray(frames).reshape(-1, frames.shape[-1])
        return (rows @ _transform(frames.shape[-1])).view(np.complex64).reshape(*frames.shape[:-1], -1)
    return _windowed_spectra(frames)


def _windowed_spectra(frames: Array) -> Array:
    spectra = fft.rfft(frames * _window(frames.shape[-1]), overwrite_x=True)
    spectra[..., :: spectra.shape[-1] - 1] *= 0.75
    return spectra


def _block_sums(rows: Array, which: Array, centres: Array, turns: Array, block: int) -> tuple[Array, Array]:
    """The stretch round each suspect, less its carrier, in blocks with unit noise; and which lie inside the row."""
    whole, numbers = rows.shape[1] // block, centres[:, None] // block + _AT
    inside = (numbers >= 0) & (numbers < whole)
    blocks = rows[:, : whole * block].reshape(len(rows), whole, block)[which[:, None], numbers % whole]
    angles = (turns[:, None] * np.arange(block)).astype(np.float32)
    sums = (blocks @ np.stack([np.cos(angles), -np.sin(angles)], axis=2)).view(np.complex64)[..., 0]
    sums *= inside * np.exp(-1j * block * turns[:, None] * _AT) / math.sqrt(block)
    return sums, inside.astype(np.float32)


def _best_shapes(sums: Array, inside: Array, turns: Array) -> tuple[Array, Array]:
    """For each suspect: the energy of the shape that matches best, and the fit of that shape to its `sums`."""
    envelopes, squares, broad, carriers = _dictionary()
    carrier = carriers[np.where(turns, _matches(sums[:, None] * carriers, broad).max(axis=2).argmax(axis=1), 0)]
    energies = _matches(sums * carrier, envelopes) / (inside @ squares + 0.1)
    shapes = envelopes.T[energies.argmax(axis=1)] * carrier.conj() * inside
    sizes = np.vecdot(shapes, sums) / (np.vecdot(shapes, shapes).real + np.finfo(np.float32).tiny)
    return energies.max(axis=1) * (1 + (turns > 0)), sizes[:, None] * shapes


def _matches(sums: Array, envelopes: Array) -> Array:
    parts = np.array([sums.real, sums.imag]).reshape(-1, _BLOCKS) @ envelopes
    return np.square(parts).reshape(2, *sums.shape[:-1], -1).sum(axis=0)


def _take_near(row: Array, centre: int, turn: float, block: int, bar: float, nearby: float) -> None:
    """Takes the best shape near one cell from `row`, if it is still above `bar`.

    What that leaves of a feature is sought in this one place, and so need only be above `nearby`.
    """
    turns = np.array([turn])
    sums, known = _block_sums(row[None], np.zeros(1, int), np.array([centre]), turns, block)
    shape = np.zeros(_BLOCKS, np.complex64)
    while (best := _best_shapes(sums - shape, known, turns))[0] > (nearby if shape.any() else bar):
        shape += best[1][0]
    if not shape.any():
        return
    first = centre // block + _AT[0]
    inside = slice(max(-first, 0), len(row) // block + 1 - first)
    start, within = (first + inside.start) * block, (np.arange(block, dtype=np.float32) + 0.5) / block - 0.5
    # Straight lines join the blocks, so that no staircase goes back.
    nodes = np.array([np.r_[0, shape[:-1]], shape, np.r_[shape[1:], 0]]) * np.exp(1j * turn * block * _AT)
    lines = np.maximum([-within, 1 - np.abs(within), within], 0) * np.exp(1j * turn * np.arange(block))
    waveform = (nodes.T[inside].astype(np.complex64) @ lines.astype(np.complex64)).ravel()[: len(row) - start]
    part, waveforms = row[start : start + len(waveform)], waveform.view(np.float32).reshape(-1, 2).T
    fit = np.linalg.lstsq(waveforms @ waveforms.T, waveforms @ part, rcond=1e-3)[0] @ waveforms
    if fit @ fit > bar:  # the sums overrate a brief shape, which has no phase to choose
        part -= fit


@cache
def _window(frame: int) -> Array:
    return hann(frame) / np.linalg.norm(hann(frame))


@cache
def _transform(frame: int) -> Array:
    return _windowed_spectra(np.eye(frame, dtype=np.float32)).view(np.float32)


@cache
def _dictionary() -> tuple[Array, Array, Array, Array]:
    """Block by block: envelopes (bells, boxes and decays), their squares, a few to try carriers with, and those."""
    since = (_AT - np.arange(2 - _FRAME_BLOCKS, _FRAME_BLOCKS // 2)[:, None])[:, None]
    widths = np.geomspace(0.5, _FRAME_BLOCKS / 2, _FRAME_BLOCKS - _HOPS)[:, None]
    bells = np.exp(-0.5 * (since / widths) ** 2).round(3)  # numbers that are nearly 0 are slow
    boxes = (since >= 0) & (since < np.arange(1, 2 * _FRAME_BLOCKS)[:, None])
    decays = (since >= 0) * np.exp(-np.abs(since) / (2 * widths)).round(3)
    envelopes = np.concatenate([bells, boxes, decays], axis=1, dtype=np.float32).reshape(-1, _BLOCKS).T
    broad = bells[-2::-_HOPS, _HOPS + 1 :: 2].astype(np.float32).reshape(-1, _BLOCKS).T
    phase = np.pi * _AT / _FRAME_BLOCKS
    offsets = sorted(np.linspace(-2, 2, _FRAME_BLOCKS + 1), key=abs)
    phases = np.array([offset * phase + chirp * phase**2 for chirp in (0, -0.5, 0.5) for offset in offsets])
    return envelopes, envelopes**2, broad / np.linalg.norm(broad, axis=0), np.exp(-1j * phases).astype("c8")
