"""Finds what recurs in white noise of unit variance, though each single time is too faint to be seen.

The record is folded, which leaves one short cycle, again with unit noise. That is searched for transients. Where the
period is unknown, sums of the power at harmonics point to suspects, and their phases then say which are trains.
"""

import math
from functools import cache

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.denoising.audit.transients import by_chance, take_transients

_FEWEST_CYCLES = 3
_LEVELS = 7  # sums of 1, 2, 4 and so on harmonics
_MOST_HARMONICS = 2**_LEVELS  # that go back
_PHASES = 16 * _MOST_HARMONICS  # into which a cycle is divided
_TRAINS = 3  # for each sample and harmonic, that are as good as independent, as measured on noise
_STILL_THERE = 0.8  # of its energy, once the stronger suspects have been taken
_NUDGES = np.linspace(-1, 1, 5)  # of the highest harmonic, in bins


def take_locked(row: Array, beats: Array, rate: float) -> None:
    """Takes from `row` what comes with every beat, or with a sign that alternates from beat to beat."""
    if len(beats) < _FEWEST_CYCLES:
        return
    beats, at = np.sort(beats), np.arange(len(row))
    cycle = max(int(np.median(np.diff(beats))), 1)
    starts = beats - cycle // 3  # what belongs to a beat begins before it
    beat = np.maximum(np.searchsorted(starts, at, "right") - 1, 0)
    inside = (at >= starts[beat]) & (at < starts[beat] + cycle)
    phase = (at - starts[beat]) * inside
    roots = np.sqrt(np.maximum(np.bincount(phase, inside), 1))
    for signs in (inside, inside * (1 - 2 * (beat % 2))):
        row -= signs * (_transients_in(np.bincount(phase, row * signs) / roots, rate) / roots)[phase]


def take_periodic(rows: Array, rate: float) -> None:
    """Takes from each of the `rows` tones and trains of any period."""
    left = np.arange(len(rows))
    while len(left):
        suspects = sorted(_suspects(rows[left], rate), reverse=True)
        left = np.unique([left[row] for _, row, *train in suspects if _take_train(rows[left[row]], *train, rate)])


def _transients_in(cycle: Array, rate: float) -> Array:
    rest = cycle.astype(np.float32)[None]
    take_transients(rest, rate)
    return cycle.astype(np.float32) - rest[0]


def _suspects(rows: Array, rate: float) -> list[tuple[float, int, float, int, float]]:
    """The trains that stand out: how far, the row, cycles a sample, the harmonics, and the energy to be reached."""
    n, every = rows.shape[1], np.arange(len(rows))
    size = 2 * fft.next_fast_len(n, real=True)
    centred = np.zeros((len(rows), size), np.float32)  # so that a small error in frequency is none in phase
    centred[:, : n - n // 2], centred[:, size - n // 2 :] = rows[:, n // 2 :], rows[:, : n // 2]
    centred *= math.sqrt(2 / n)
    spectra, suspects = fft.rfft(centred, overwrite_x=True), []
    levels = min(int(math.log2(max(n / (4 * _FEWEST_CYCLES), 1))) + 1, _LEVELS)
    for level, sums in enumerate(_harmonic_sums(np.square(np.abs(spectra)), levels)):
        count, groups = 2**level, min(math.isqrt(n) * 2**level // _MOST_HARMONICS * 3 + 3, sums.shape[1])
        sums[:, : _FEWEST_CYCLES * count] = 0
        width, harmonics = sums.shape[1] // groups, np.arange(1, count + 1) / count
        first = sums.shape[1] - groups * width
        tops = 2 * (
            sums[:, first:].reshape(len(rows), groups, width).argmax(axis=2) + first + width * np.arange(groups)
        )
        energy = _train_energy(spectra[every[:, None, None], np.rint(tops[..., None] * harmonics).astype(int)])
        tops = tops[every, energy.argmax(axis=1), None] + _NUDGES
        energy = _train_energy(_between_bins(spectra, tops[..., None] * harmonics)) * (tops > _FEWEST_CYCLES * count)
        bar = by_chance(_TRAINS * n * count, rate / levels)
        for row in np.flatnonzero(energy.max(axis=1) > bar):
            suspects.append((energy[row].max() / bar, row, tops[row, energy[row].argmax()] / count / size, count, bar))
    return suspects


def _harmonic_sums(power: Array, levels: int) -> list[Array]:
    """Sums over 1, 2, 4 and so on harmonics, of which the highest lies at twice the column."""
    width = power.shape[1] // 2
    power = np.concatenate([power, np.zeros((len(power), 2 ** (levels + 1)), np.float32)], axis=1)
    sums = [power[:, : 2 * width : 2].copy()]
    odd = sums[0]
    for count in (2**level for level in range(1, levels)):
        # The even harmonics are the last level's, and the lower odd ones were summed there, at half the column.
        periods = width // count + 1
        upper = np.zeros((len(power), periods, count), np.float32)
        for harmonic in range(count // 2 | 1, count, 2):
            shape, strides = (len(power), periods, 2 * harmonic + 1), (power.strides[0], 8 * harmonic, 4)
            upper += np.ndarray(shape, np.float32, power, 0, strides).take(_columns(harmonic, count), 2, mode="clip")
        lower = np.repeat(odd[:, : width // 2 + 2], 2, axis=1)[:, :width] if count > 2 else 0
        odd = upper.reshape(len(power), -1)[:, :width] + lower
        sums.append(sums[-1] + odd)
    return sums


@cache
def _columns(harmonic: int, count: int) -> Array:
    return np.rint(2 * harmonic * np.arange(count) / count).astype(np.intp)


def _between_bins(spectra: Array, places: Array) -> Array:
    """The spectrum of each row at its own `places`, by a parabola through the nearest bins."""
    nearest = np.clip(np.rint(places).astype(int), 1, spectra.shape[1] - 2)
    before, at, after = (spectra[np.arange(len(spectra))[:, None, None], nearest + i] for i in (-1, 0, 1))
    off = np.clip(places - nearest, -1, 1)
    return at + off * (after - before) / 2 + off**2 * ((after + before) / 2 - at)


def _train_energy(harmonics: Array) -> Array:
    """That of the best train of pulses with these `harmonics`, at any phase."""
    count = harmonics.shape[-1]
    pulses = fft.ifft(harmonics[..., None, :] * _pulses(count), 3 * count, norm="forward")
    return np.square(np.abs(pulses).max(axis=(-2, -1)))


@cache
def _pulses(count: int) -> Array:
    """The harmonics of a plain pulse, of pulses that alternate in sign, and of a ringing one."""
    place = np.arange(count, dtype=np.float32) / count
    plain = np.cos(np.pi / 3 * place)
    pulses = np.array([plain, plain * (np.arange(count) % 2 == 0), plain[::-1] * (2 * place >= place[-1])], np.float32)
    return pulses / np.linalg.norm(pulses, axis=1, keepdims=True)


def _take_train(row: Array, frequency: float, count: int, bar: float, rate: float) -> bool:
    phase = np.rint(np.arange(len(row)) * (frequency * _PHASES)).astype(np.intp) % _PHASES
    most, gain = max(min(int(0.5 / frequency), _MOST_HARMONICS), 1), math.sqrt(2 / len(row))
    harmonics = gain * fft.rfft(np.bincount(phase, row, _PHASES))[: most + 1]
    harmonics[0] = 0
    if _train_energy(np.resize(harmonics[1:], count)) < _STILL_THERE * bar:
        return False
    found = np.zeros_like(harmonics)
    if count > 2:
        cycle = fft.irfft(harmonics, 2 * most + 1, norm="ortho") / math.sqrt(2)
        turn = most - np.abs(cycle).argmax()
        found = math.sqrt(2) * fft.rfft(np.roll(_transients_in(np.roll(cycle, turn), rate), -turn), norm="ortho")
        found[0] = 0
    found = np.where(np.square(np.abs(harmonics - found)) > by_chance(most, rate), harmonics, found)
    train = fft.irfft(found, _PHASES)[phase]
    if taken := bool((match := train @ row) ** 2 > by_chance(most, rate) * (train @ train)):
        row -= match / (train @ train) * train
    return taken
