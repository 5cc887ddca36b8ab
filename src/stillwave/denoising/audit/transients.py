"""Finds peaks, plateaus, bursts and ringing of any size in white noise of unit variance, by a matching pursuit.

Spectrograms at every scale point to suspects. Each is then matched with a fine dictionary of shapes, and taken if its
energy is more than the best of so many places would reach by chance.
"""

import math
from functools import cache

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.dsp.stft import hann

_SCALE_STEP = 4  # from one frame to the next
_HOPS = 3  # in a frame
_FRAME_BLOCKS, _BLOCKS = 12, 56  # a frame, and the stretch round it that is matched, are summed into so many blocks
_AT = np.arange(_BLOCKS) - _BLOCKS // 2
_CELL_SHARE = 0.55  # of a feature's energy that its best cell holds, as a rule
_SHAPES_IN_CELL = 12  # that are as good as independent. This makes false alarms on noise as rare as is asked.
_SHAPES_NEARBY = 100  # likewise, for all that is matched with one suspect
_LONGEST_PRODUCT = 48  # frames up to this length are transformed quicker by a matrix
_AT_ONCE = 2**16  # samples of frames, which stay in the cache


def by_chance(places: float, rate: float) -> float:
    """The energy in one waveform of free phase that unit noise exceeds, at any of so many `places`, at this `rate`."""
    return 2 * math.log(places / rate)


def take_transients(rows: Array, rate: float) -> None:
    """Takes from each of the float32 `rows` what stands out. Noise alone loses something at this `rate`."""
    frames = [_HOPS * _SCALE_STEP**i for i in range(int(math.log(max(rows.shape[1] / _HOPS, 1), _SCALE_STEP)) + 1)]
    found = []
    for frame in frames:
        block = max(frame // _FRAME_BLOCKS, 1)
        which, centres, turns, bars = _suspects(rows, frame, rate / len(frames))
        if len(which):
            leads = _best_shapes(rows, which, centres, turns, block)[0] / bars
            found += [(leads[i], which[i], centres[i], turns[i], block, bars[i]) for i in np.flatnonzero(leads > 1)]
    for _, row, centre, turn, block, bar in sorted(found, reverse=True):
        # What one shape leaves of a feature is sought in that one place, and so need not show as much.
        while _take_best(rows[row], centre, turn, block, bar):
            bar = by_chance(_SHAPES_NEARBY, rate)


def _suspects(rows: Array, frame: int, rate: float) -> tuple[Array, Array, Array, Array]:
    """The cells that may hold a feature: the row, the middle, the radians a sample, and the energy to be reached."""
    hop, columns = frame // _HOPS, frame // 2 + 1
    count = rows.shape[1] // hop + 2 * _HOPS  # frames of a row, with those that keep it apart from the next
    padded = np.zeros((len(rows) + 1, count * hop), np.float32)
    padded[:-1, frame : frame + rows.shape[1]] = rows
    frames = np.ndarray((len(rows) * count, frame), np.float32, padded, 0, (hop * padded.itemsize, padded.itemsize))
    sizes, step = np.empty((len(frames), columns), np.float32), max(_AT_ONCE // frame, _SCALE_STEP)
    for at in range(0, len(frames), step):
        np.abs(_spectra(frames[at : at + step]), out=sizes[at : at + step])
    # Pulses, which have no carrier, can lie in far fewer places than bursts.
    pulse_bar, burst_bar = (by_chance(_SHAPES_IN_CELL * count * each, rate) for each in (1, columns))
    time, column = np.divmod(np.flatnonzero(sizes > math.sqrt(_CELL_SHARE * burst_bar / 2)), columns)
    peaks = np.ones(len(time), bool)
    for later, higher in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        beside = np.where(column, np.clip(column + higher, 1, columns - 1), 0)
        peaks &= sizes[time, column] >= sizes[(time + later) % len(sizes), beside]
    (which, time), column = np.divmod(time[peaks], count), column[peaks]
    return which, time * hop - frame // 2, 2 * np.pi * column / frame, np.where(column, burst_bar, pulse_bar)


def _spectra(frames: Array) -> Array:
    """Twice the square of a cell's size is the energy that it holds."""
    if frames.shape[1] <= _LONGEST_PRODUCT:
        return (np.ascontiguousarray(frames) @ _transform(frames.shape[1])).view(np.complex64)
    return _windowed_spectra(frames)


def _windowed_spectra(frames: Array) -> Array:
    spectra = fft.rfft(frames * _window(frames.shape[1]), overwrite_x=True)
    spectra[:, :: spectra.shape[1] - 1] *= 0.75
    return spectra


def _best_shapes(rows: Array, which: Array, centres: Array, turns: Array, block: int) -> tuple[Array, Array, Array]:
    """For each suspect: the energy of the shape that matches best, its envelope, and the phase of its carrier."""
    envelopes, broad, phases, carriers = _dictionary()
    whole = rows.shape[1] // block
    numbers = centres[:, None] // block + _AT
    inside = (numbers >= 0) & (numbers < whole)
    blocks = rows[:, : whole * block].reshape(len(rows), whole, block)[which[:, None], np.clip(numbers, 0, whole - 1)]
    angles = (turns[:, None] * np.arange(block)).astype(np.float32)
    sums = (blocks @ np.stack([np.cos(angles), -np.sin(angles)], axis=2)).view(np.complex64)[..., 0]
    sums *= inside * np.exp(-1j * block * turns[:, None] * _AT)
    turned = sums[:, None] * carriers
    carrier = np.where(turns, _matches(turned, broad).max(axis=2).argmax(axis=1), 0)
    norms = block * (inside.astype(np.float32) @ np.square(envelopes) + 0.1)
    energies = _matches(turned[np.arange(len(turns)), carrier], envelopes) / norms
    return energies.max(axis=1) * (1 + (turns > 0)), envelopes.T[energies.argmax(axis=1)], phases[carrier]


def _matches(sums: Array, envelopes: Array) -> Array:
    parts = np.array([sums.real, sums.imag]).reshape(-1, _BLOCKS) @ envelopes
    return np.square(parts).reshape(2, *sums.shape[:-1], -1).sum(axis=0)


def _take_best(row: Array, centre: int, turn: float, block: int, bar: float) -> bool:
    """Takes from `row` its least-squares fit by the best shape near one cell, if the energy of that is above `bar`."""
    _, (envelope,), (phase,) = _best_shapes(row[None], np.zeros(1, int), np.array([centre]), np.array([turn]), block)
    start = (centre // block + _AT[0]) * block
    at = np.arange(max(start, 0), min(start + _BLOCKS * block, len(row)))
    part, places = row[at[0] : at[-1] + 1], (at - start + 0.5) / block - 0.5 + _AT[0]
    angle = np.interp(places, _AT, phase) + turn * at
    waveforms = np.interp(places, _AT, envelope) * np.array([np.cos(angle), np.sin(angle)])
    matches = waveforms @ part
    weights = np.linalg.lstsq(waveforms @ waveforms.T, matches)[0]
    if found := bool(weights @ matches > bar):
        part -= weights @ waveforms
    return found


@cache
def _window(frame: int) -> Array:
    return hann(frame) / np.linalg.norm(hann(frame))


@cache
def _transform(frame: int) -> Array:
    return _windowed_spectra(np.eye(frame, dtype=np.float32)).view(np.float32)


@cache
def _dictionary() -> tuple[Array, Array, Array, Array]:
    """Block by block: envelopes, a few of them to try carriers with, and the carriers' phases and values."""
    since = (_AT - np.arange(2 - _FRAME_BLOCKS, _FRAME_BLOCKS // 2)[:, None])[:, None]
    widths = np.geomspace(0.5, _FRAME_BLOCKS / 2, _FRAME_BLOCKS - _HOPS)[:, None]
    bells = np.exp(-0.5 * (since / widths) ** 2)
    boxes = (since >= 0) & (since < np.arange(1, 2 * _FRAME_BLOCKS)[:, None])
    decays = (since >= 0) * np.exp(-np.abs(since) / (2 * widths))
    envelopes = np.concatenate([bells, boxes, decays], axis=1).reshape(-1, _BLOCKS).T.astype(np.float16)
    broad = bells[-2::-_HOPS, _SCALE_STEP::2].reshape(-1, _BLOCKS).T.astype(np.float16).astype(np.float32)
    phase = np.pi * _AT / _FRAME_BLOCKS
    offsets = sorted(np.linspace(-2, 2, _FRAME_BLOCKS + 1), key=abs)
    phases = np.array([offset * phase + chirp * phase**2 for chirp in (0, -0.5, 0.5) for offset in offsets])
    return (
        envelopes.astype(np.float32),
        broad / np.linalg.norm(broad, axis=0),
        phases,
        np.exp(-1j * phases).astype("c8"),
    )
