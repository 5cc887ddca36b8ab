"""Finds what recurs in white noise of unit variance, though each single time is too faint to be seen.

The record is folded, which leaves one short cycle, again with unit noise. That is searched for transients. Where the
period is unknown, sums of the power at harmonics point to suspects, and their phases then say which are trains.
"""

import math
from functools import cache, partial

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.denoising.audit.transients import Finding, by_chance, find_transients, take_strongest_first
from stillwave.dsp.products import gathered_product

_FEWEST_CYCLES = 3
_LEVELS, _LONG = 8, 2**16  # sums of 1, 2, 4 and so on harmonics. Past this length the last takes too long.
_MOST_HARMONICS = 2**_LEVELS  # that go back
_PHASES = 16 * _MOST_HARMONICS  # into which a cycle is divided
_TRAINS = 3  # for each sample and harmonic, that are as good as independent, as measured on noise
_GROUPS, _MOST_GROUPS, _BEST = 6, 192, 3  # suspects for each harmonic, for all, and those that are followed up
_LEAST_GROUP = 32  # periods of which only the likeliest is tried. With 8, a faint train keeps up to 0.02 more.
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
        spectra, power = (np.concatenate([x, np.zeros((len(x), size // 4), x.dtype)], 1) for x in (spectra, power))
    sums = power[:, :-1:2].copy()
    odd = np.empty_like(sums)
    for level in range(1, levels):
        _add_odd_harmonics(power, level, odd, sums)
        suspects += _best_trains(spectra, sums, 2**level, bars[level])
    return [
        (lead, partial(_take_train, rows[row], at / size, count, bar, rate)) for lead, row, at, count, bar in suspects
    ]


def _best_trains(spectra: Array, sums: Array, count: int, bar: float) -> list[tuple[float, int, float, int, float]]:
    """The highest of the `sums` of `count` harmonics in each group is tried, and the best few again more finely."""
    groups = min(_GROUPS * max(count, _BEST), _MOST_GROUPS, max(sums.shape[1] // _LEAST_GROUP, 1))
    tops, harmonics = _likeliest(spectra, sums, count, groups)
    energy = _train_energy(harmonics)
    if energy.max() < _COARSE_SHARE * bar:
        return []
    rows, best = np.nonzero(energy >= np.maximum(np.sort(energy)[:, -_BEST:][:, :1], _COARSE_SHARE * bar))
    tops = tops[rows, best, None] + _NUDGES
    places = tops[..., None] * (np.arange(1, count + 1) / count)
    energy = _train_energy(_between_bins(spectra, rows, places)) * (tops > _FEWEST_CYCLES * count)
    bins = tops[np.arange(len(tops)), energy.argmax(axis=1)] / count
    found = zip(energy.max(axis=1) - bar, rows, bins, strict=True)
    return [(lead, int(row), fundamental, count, bar) for lead, row, fundamental in found if lead > 0]


@kernel
def _add_odd_harmonics(power: Array, level: int, odd: Array, sums: Array) -> None:
    """Brings `sums` to 2 ** `level` harmonics, of which the highest lies at twice the column. `odd` is what it adds.

    The even harmonics are the last level's, and the lower odd ones were summed there, at half the column.
    """
    count, width = 1 << level, sums.shape[1]
    for row in range(len(power)):
        given, added, total = power[row], odd[row], sums[row]
        for column in range(width - 1, -1, -1):
            added[np.uintp(column)] = added[np.uintp(column >> 1)] if level > 1 else 0
        for harmonic in range(count // 2 | 1, count, 2):
            for column in range(width):
                added[column] += given[np.uintp((2 * harmonic * column + count // 2) >> level)]
        for column in range(width):
            total[column] += added[column]


@kernel
def _likeliest(spectra: Array, sums: Array, count: int, groups: int) -> tuple[Array, Array]:
    """In each row and group of columns: the highest harmonic's bin where the sum is greatest, and all the harmonics."""
    width, first = divmod(sums.shape[1], groups)
    tops, harmonics = np.empty((len(sums), groups), np.intp), np.empty((len(sums), groups, count), np.complex64)
    for row in range(len(sums)):
        for group in range(groups):
            top, most = first + group * width, np.float32(0)
            for column in range(max(top, _FEWEST_CYCLES * count), top + width):
                if sums[row, column] > most:
                    top, most = column, sums[row, column]
            tops[row, group] = 2 * top
            for k in range(count):
                harmonics[row, group, k] = spectra[row, np.uintp(2 * top * (k + 1) / count + 0.5)]
    return tops, harmonics


def _between_bins(spectra: Array, rows: Array, places: Array) -> Array:
    """The spectrum of each of the `rows` at its own `places`, by a parabola through the nearest bins."""
    nearest = np.minimum(np.rint(np.maximum(places, 1)).astype(int), spectra.shape[1] - 2)
    before, at, after = (spectra[rows[:, None, None], nearest + i] for i in (-1, 0, 1))
    off = (places - nearest).astype(np.float32).clip(-1, 1)
    return at + off * (after - before) / 2 + off**2 * ((after + before) / 2 - at)


def _train_energy(harmonics: Array) -> Array:
    """That of the best train of pulses with these `harmonics`, at any phase."""
    templates, prices = _pulses(harmonics.shape[-1])
    columns = np.ascontiguousarray(harmonics.reshape(-1, harmonics.shape[-1]).T, np.complex64)
    parts = gathered_product(templates, np.arange(0, len(templates), len(columns)), 1, columns.view(np.float32))
    even, odd = parts.view(np.complex64).reshape(2, len(prices), -1)
    odd *= 1j  # a phase and its negative differ in the sign of this part alone
    sizes = np.maximum(np.abs(even + odd), np.abs(even - odd))
    return (np.square(sizes) - prices).max(axis=0).reshape(harmonics.shape[:-1])


@cache
def _pulses(count: int) -> tuple[Array, Array]:
    """For pulses at each phase of half a cycle, the cosines of their harmonics and then the sines; and their prices."""
    every, band = np.arange(count), count // 4
    plain, starts = np.cos(np.pi / 3 * every / count), range((count - band) // 2, count - band + 1, band // 2 or 1)
    # Plain pulses, those that alternate in sign, and ringing ones, with the period of their harmonics' phases.
    shapes = [(plain, 1, 0.0), (plain * (every % 2 == 0), 2, 0.0), (plain[::-1] * (2 * every >= count - 1), 1, 0.0)]
    if band >= _RINGING:  # each band is one more place to search
        shapes += [(1.0 * (every >= at) * (every < at + band), 1, by_chance(len(starts), 1)) for at in starts]
    rows, prices = [], []
    for sizes, apart, price in shapes:
        phases = np.linspace(0, np.pi, np.count_nonzero(sizes) + 1, dtype=np.float32)  # more find hardly more trains
        angles = np.outer(phases, np.float32(every // apart))
        rows.append(np.array([np.cos(angles), np.sin(angles)]) * (sizes / np.linalg.norm(sizes)))
        prices += [[price]] * len(phases)
    return np.hstack(rows, dtype=np.float32).ravel(), np.array(prices, np.float32)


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
