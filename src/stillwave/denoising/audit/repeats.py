"""Finds what recurs in white noise of unit variance, though each single time is too faint to be seen.

The record is folded, which leaves one short cycle, again with unit noise. That is searched for transients.
"""

import math

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.denoising.audit.transients import by_chance, take_fit, take_transients

_MOST_HARMONICS = 64
_FEWEST_CYCLES = 3
_PADDING = 2
_COARSE_SHARE = 0.65
_TRAINS = 4


def take_locked(rest: Array, beats: Array, rate: float) -> None:
    """Takes from `rest` what comes with every beat, or with a sign that alternates from beat to beat."""
    if len(beats) < _FEWEST_CYCLES:
        return
    beats, at = np.sort(beats), np.arange(len(rest))
    cycle = max(int(np.median(np.diff(beats))), 1)
    starts = beats - cycle // 3  # what belongs to a beat begins before it
    beat = np.maximum(np.searchsorted(starts, at, "right") - 1, 0)
    phase = at - starts[beat]
    inside = (phase >= 0) & (phase < cycle)
    for signs in (1.0 * inside, inside * (-1.0) ** beat):
        rest -= signs * _folded_signal(rest * signs, phase * inside, np.bincount(phase * inside, inside), rate)


def _folded_signal(rest: Array, phase: Array, counts: Array, rate: float) -> Array:
    roots = np.sqrt(np.maximum(counts, 1))
    profile = (np.bincount(phase, rest) / roots).astype(np.float32)
    left = profile.copy()
    take_transients(left, rate)
    return ((profile - left) / roots)[phase]


def take_periodic(rest: Array, rate: float) -> None:
    """Takes from `rest` tones and trains of any period."""
    while _take_train(rest, rate):
        pass


def _take_train(rest: Array, rate: float) -> bool:
    n = len(rest)
    size = 2 * fft.next_fast_len(n, real=True)
    centred = np.zeros(size, np.float32)  # so that a small error in frequency is none in phase
    centred[: n - n // 2], centred[size - n // 2 :] = rest[n // 2 :], rest[: n // 2]
    spectrum = fft.rfft(centred, overwrite_x=True) * np.float32(math.sqrt(2 / n))
    counts = [2**i for i in range(7) if 2 * _FEWEST_CYCLES * 2**i < n // 2]
    if not counts:
        return False
    sums = _harmonic_sums(np.square(np.abs(spectrum)), len(counts))
    suspects = []
    for count, row in zip(counts, sums, strict=True):
        row[: _FEWEST_CYCLES * count] = 0
        most = max(len(row) // (2 * max(count, 16)), 1)
        tops = np.argpartition(row, -most)[-most:]
        bins = (np.outer(tops * (2 / count), np.arange(1, count + 1)) + 0.5).astype(np.intp)
        energy = _pulse_energy(spectrum[bins])
        bar = by_chance(_TRAINS * n * count, rate / len(counts))
        suspects.append((energy.max() / bar, bar, count, tops[energy.argmax()] * 2 / count / size))
    found = False
    for lead, bar, count, frequency in sorted(suspects, reverse=True):
        if lead > _COARSE_SHARE:
            found |= _take_at(rest, frequency, count, bar, rate)
    return found


def _pulse_energy(harmonics: Array) -> Array:
    count = harmonics.shape[-1]
    taper = _taper(count)
    return np.square(np.abs(fft.ifft(harmonics * taper, 2 * count, norm="forward")).max(axis=-1))


def _taper(count: int) -> Array:
    taper = np.cos(np.pi / 3 * np.arange(count, dtype=np.float32) / count)
    return taper / np.linalg.norm(taper)


def _take_at(rest: Array, frequency: float, count: int, bar: float, rate: float) -> bool:
    n = len(rest)
    at, bins = np.arange(n) - n // 2, 8 * count
    best = (0.0, frequency)
    for each in frequency + np.linspace(-0.6, 0.6, 7) / (n * count):
        phase = np.floor(at * (each * bins) + 0.5).astype(np.intp) & (bins - 1)
        harmonics = fft.rfft(np.bincount(phase, rest, bins))[1 : count + 1] * math.sqrt(2 / n)
        energy = np.square(np.abs(fft.ifft(harmonics * _taper(count), bins, norm="forward")))
        best = max(best, (energy.max(), each, int(energy.argmax())))
    energy, frequency, peak = best
    if energy < bar:
        return False
    before = rest.copy()
    bins = min(max(int(1 / frequency), 8), 8 * count)
    phase = ((at * frequency - peak / (8 * count) + 0.5) % 1 * bins).astype(np.intp)
    if count > 2:
        rest -= _folded_signal(rest, phase, np.bincount(phase), rate)
    for k in range(1, min(count, 2) + 1):
        angle = 2 * np.pi * k * frequency * at
        take_fit(rest, np.array([np.cos(angle), np.sin(angle)]), by_chance(1, rate))
    return bool(np.square(before - rest).sum() > bar)


@kernel
def _harmonic_sums(power: Array, levels: int) -> Array:
    """Row i sums 2**i harmonics, of which the highest lies at twice the column."""
    sums = np.empty((levels, len(power) // 2), np.float32)
    for top in range(sums.shape[1]):
        total = power[2 * top]
        sums[0, top] = total
        for level in range(1, levels):
            for harmonic in range(1, 1 << level, 2):
                total += power[np.uintp((2 * top * harmonic + (1 << level - 1)) >> level)]
            sums[level, top] = total
    return sums
