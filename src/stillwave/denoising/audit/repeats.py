"""Finds what recurs in white noise of unit variance, though each single time is too faint to be seen.

The record is folded, which leaves one short cycle, again with unit noise. That is searched for transients. Where the
period is unknown, sums of the power at harmonics point to suspects, and their phases then say which are trains.
"""

import math
from functools import cache, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.denoising.audit.transients import Finding, by_chance, find_transients, take_strongest_first

_FEWEST_CYCLES = 3
_LEVELS, _LONG = 8, 2**16  # sums of 1, 2, 4 and so on harmonics. Past this length the last takes too long.
_MOST_HARMONICS = 2**_LEVELS  # that go back
_PHASES = 16 * _MOST_HARMONICS  # into which a cycle is divided
_TRAINS = 3  # for each sample and harmonic, that are as good as independent, as measured on noise
_GROUPS, _MOST_GROUPS, _BEST = 6, 192, 3  # suspects for each harmonic, for all, and those that are followed up
_RINGING = 8  # harmonics, at least, in a quarter of a sum, for that to be tried as a pulse that rings long
_COARSE_SHARE = 0.7  # of a train's energy that shows before its period is refined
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


def _transients_in(cycle: Array, rate: float) -> Array:
    rest = cycle.astype(np.float32)[None]
    take_strongest_first(find_transients(rest, rate))
    return cycle.astype(np.float32) - rest[0]


def find_trains(rows: Array, rate: float) -> list[Finding]:
    """The tones and trains of any period in each of the `rows`."""
    n = rows.shape[1]
    size = 2 * fft.next_fast_len(n, real=True)
    centred = np.zeros((len(rows), size), np.float32)  # so that a small error in frequency is none in phase
    centred[:, : n - n // 2], centred[:, size - n // 2 :] = rows[:, n // 2 :], rows[:, : n // 2]
    centred *= math.sqrt(2 / n)
    spectra = fft.rfft(centred, overwrite_x=True)
    levels = min(int(math.log2(max(n / (4 * _FEWEST_CYCLES), 1))) + 1, _LEVELS - (n > _LONG))
    bars, power = [by_chance(_TRAINS * n * 2**level, rate / levels) for level in range(levels)], np.abs(spectra) ** 2
    suspects = _best_trains(spectra, power[:, ::2].copy(), 1, bars[0])
    tones = power > bars[0]  # which would pass for a part of many trains
    power[tones] = spectra[tones] = 0
    if levels == _LEVELS:  # the highest harmonic may lie past half the rate, or high ringing would have no sum
        spectra, power = (np.pad(x, ((0, 0), (0, size // 4))) for x in (spectra, power))
    for level, sums in enumerate(_harmonic_sums(power, levels)[1:], 1):
        suspects += _best_trains(spectra, sums, 2**level, bars[level])
    return [
        (lead, partial(_take_train, rows[row], at / size, count, bar, rate)) for lead, row, at, count, bar in suspects
    ]


def _best_trains(spectra: Array, sums: Array, count: int, bar: float) -> list[tuple[float, int, float, int, float]]:
    """The highest of the `sums` of `count` harmonics in each group is tried, and the best few again more finely."""
    sums[:, : _FEWEST_CYCLES * count] = 0
    groups = min(_GROUPS * max(count, _BEST), _MOST_GROUPS, max(sums.shape[1] // 8, 1))
    (width, first), harmonics = divmod(sums.shape[1], groups), np.arange(1, count + 1) / count
    tops = 2 * (sums[:, first:].reshape(len(sums), groups, width).argmax(axis=2) + first + width * np.arange(groups))
    energy = _train_energy(
        spectra[np.arange(len(sums))[:, None, None], np.rint(tops[..., None] * harmonics).astype(int)]
    )
    rows, best = np.nonzero(energy >= np.maximum(np.sort(energy)[:, -_BEST:][:, :1], _COARSE_SHARE * bar))
    if not len(rows):
        return []
    tops = tops[rows, best, None] + _NUDGES
    energy = _train_energy(_between_bins(spectra, rows, tops[..., None] * harmonics)) * (tops > _FEWEST_CYCLES * count)
    bins = tops[np.arange(len(tops)), energy.argmax(axis=1)] / count
    found = zip(energy.max(axis=1) - bar, rows, bins, strict=True)
    return [(lead, int(row), fundamental, count, bar) for lead, row, fundamental in found if lead > 0]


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


def _between_bins(spectra: Array, rows: Array, places: Array) -> Array:
    """The spectrum of each of the `rows` at its own `places`, by a parabola through the nearest bins."""
    nearest = np.clip(np.rint(places).astype(int), 1, spectra.shape[1] - 2)
    before, at, after = (spectra[rows[:, None, None], nearest + i] for i in (-1, 0, 1))
    off = np.clip(places - nearest, -1, 1)
    return at + off * (after - before) / 2 + off**2 * ((after + before) / 2 - at)


def _train_energy(harmonics: Array) -> Array:
    """That of the best train of pulses with these `harmonics`, at any phase."""
    count = harmonics.shape[-1]
    pulses = fft.ifft(harmonics[..., None, :] * _pulses(count), 3 * count, norm="forward")
    energy, band = np.square(np.abs(pulses).max(axis=(-2, -1))), count // 4
    if band < _RINGING:
        return energy
    bands = sliding_window_view(harmonics[..., (count - band) // 2 :], band, axis=-1)[..., :: band // 2, :]
    ringing = np.square(np.abs(fft.ifft(bands, 3 * band, norm="forward")).max(axis=(-2, -1))) / band
    return np.maximum(energy, ringing - by_chance(bands.shape[-2], 1))  # each band is one more place to search


@cache
def _pulses(count: int) -> Array:
    """The harmonics of a plain pulse, of pulses that alternate in sign, and of a ringing one."""
    place = np.arange(count, dtype=np.float32) / count
    plain = np.cos(np.pi / 3 * place)
    pulses = np.array([plain, plain * (np.arange(count) % 2 == 0), plain[::-1] * (2 * place >= place[-1])], np.float32)
    return pulses / np.linalg.norm(pulses, axis=1, keepdims=True)


def _take_train(row: Array, frequency: float, count: int, bar: float, rate: float) -> None:
    phase = (np.arange(len(row)) * (frequency * _PHASES)).astype(np.intp) & (_PHASES - 1)
    most, gain = max(min(int(0.5 / frequency), _MOST_HARMONICS), 1), math.sqrt(2 / len(row))
    harmonics = gain * fft.rfft(np.bincount(phase, row, _PHASES))[: most + 1]
    harmonics[0] = 0
    if _train_energy(np.pad(harmonics[1:], (0, count))[:count]) < _COARSE_SHARE * bar:  # it went with a stronger one
        return
    found = np.zeros_like(harmonics)
    if count > 2:
        cycle = fft.irfft(harmonics, 2 * most + 1, norm="ortho") / math.sqrt(2)
        turn = most - np.abs(cycle).argmax()
        found = math.sqrt(2) * fft.rfft(np.roll(_transients_in(np.roll(cycle, turn), rate), -turn), norm="ortho")
        found[0] = 0
    bars = by_chance(1, rate) + 2 * np.log(np.arange(most + 1).clip(1))  # low harmonics are the likely ones
    found = np.where(np.square(np.abs(harmonics - found)) > bars, harmonics, found)
    row -= fft.irfft(found * (gain * _PHASES / 2), _PHASES).astype(np.float32)[phase]
