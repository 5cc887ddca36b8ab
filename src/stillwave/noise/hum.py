"""Finds mains hum: lines that stand well above everything near them in the spectrum."""

import math
from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.dsp.stft import hann, periodograms

_MAINS = (50.0, 60.0)
_MARGINS = {1: 1, 2: 3, 3: 3}  # some supplies hum only at twice or three times their frequency, which takes more proof
_TOLERANCE = 0.012  # of the nominal frequency: weak grids, tape speed and cheap clocks
_SURROUNDINGS = 0.22  # of it, on each side of a line: as far as the next tooth in the comb of a mouse's heart
_SEGMENT_CYCLES, _FEWEST_CYCLES = 200, 20
_MOST_SEARCHED, _MOST_SEGMENTS = 2**18, 96
_MOST_HARMONICS, _MOST_ALIASED = 40, 7
_FAINTEST = 1e-4  # of the record's deviation


@dataclass(frozen=True)
class Hum:
    """Lines at multiples of the mains frequency."""

    mains: float
    """The nominal frequency, in hertz."""
    frequency: float
    """The measured one."""
    lead: int
    """The multiple at which it was found."""
    rms: float
    """The size of that line, in the units of the samples. NaN where it was not measured."""


def find_hum(samples: Array, fs: float, mains: float | None = None) -> Hum | None:
    """The hum at 50 or 60 Hz, or at `mains`."""
    nominals = [mains] if mains else [nominal for nominal in _MAINS if fs >= 1.5 * nominal]
    tried = [(f, k) for k in _MARGINS for f in nominals if _clear_of_zero(k, f, fs) and (k == 1 or 2 * k * f <= fs)]
    if not tried or len(samples) < max(_FEWEST_CYCLES * fs / nominals[0], 32):
        return None
    places, margins = np.array([(k * f, _MARGINS[k]) for f, k in tried]).T
    frequencies, powers = _lines(samples, fs, places, margins)
    if not powers.any():
        return None
    best = max(np.flatnonzero(powers), key=lambda i: (tried[i][1] == 1, powers[i]))
    mains, lead = tried[best]
    return Hum(float(mains), float(frequencies[best] / lead), lead, float(powers[best] ** 0.5))


def assumed_hum(samples: Array, fs: float, mains: float) -> Hum | None:
    """Hum that is said to be at `mains`, though the signal hides it. None where the record cannot hold it apart."""
    long_enough = len(samples) >= _FEWEST_CYCLES * fs / mains
    return Hum(mains, mains, 1, np.nan) if long_enough and _clear_of_zero(1, mains, fs) else None


def hum_wave(samples: Array, fs: float, hum: Hum) -> Array:
    """The hum in `samples`, with its harmonics, as its frequency and strength change."""
    from stillwave.noise.hum_tracking import track

    multiples = range(1, int(np.clip(fs / 2 / hum.mains, _MOST_ALIASED, _MOST_HARMONICS)) + 1)
    others = [k for k in multiples if k != hum.lead and _clear_of_zero(k, hum.frequency, fs)]
    return track(samples, hum.frequency / fs, [hum.lead, *others])


def _clear_of_zero(multiple: int, frequency: float, fs: float) -> bool:
    """A harmonic that folds down to near 0 Hz cannot be told from the signal's own slow part."""
    return abs(math.remainder(multiple * frequency, fs)) > min(frequency, fs) / 10


def _lines(samples: Array, fs: float, places: Array, margins: Array) -> Array:
    """Two rows: the frequency and power of a line near each of the `places`, or 0. The first place is the lowest."""
    length = min(1 << max(round(math.log2(_SEGMENT_CYCLES * fs / places[0])), 6), len(samples))
    count = min(2 * len(samples) // length - 1, max(_MOST_SEARCHED // length, 2), _MOST_SEGMENTS)
    spectra = periodograms(samples, hann(length), count, size := 1 << (length - 1).bit_length())
    # From here on, frequencies are in bins.
    centres, lobe = places[:, None] * (size / fs), 2 * size / length
    slacks = centres * _TOLERANCE
    reach = round(max(_SURROUNDINGS * centres[0, 0], slacks[-1, 0] + 5 * lobe))
    bins = np.rint(centres).astype(int) + np.arange(-reach, reach + 1)
    near = spectra.take(np.abs((bins + size // 2) % size - size // 2), axis=1)
    # Each segment is weighed by its own background, so that a loud passage hides nothing.
    levels = np.sort(near)[..., reach]
    levels += np.sort(levels, axis=0)[count // 2] + 1e-300
    weighed = np.einsum("slb,sl->lb", near, levels.min(axis=0) / levels)
    inside = weighed * (np.abs(bins - centres) <= slacks + 0.5)
    peaks, needed = inside.max(axis=1), margins * (1.6 + 4 / count**0.7)
    if (peaks <= needed * np.sort(weighed)[:, reach]).all():  # the usual case, and soon seen
        return np.zeros((2, len(places)))
    distance, mean = np.abs(np.arange(2 * reach + 1) - inside.argmax(axis=1)[:, None]), near.mean(axis=0)
    on_line, around = distance <= lobe + slacks / 2, distance > 1.5 * lobe + slacks
    excess = np.maximum(mean - np.median(mean, axis=1, keepdims=True), 0) * on_line
    powers = excess.sum(axis=1)
    found = (peaks >= (weighed * on_line).max(axis=1)) & (powers > _FAINTEST**2 * spectra.sum() / count)
    # Against nearly the highest of its surroundings: a regular pulse has a whole comb of lines, and one may fall here.
    found &= peaks > needed * np.sort(weighed * around)[:, -2 - reach // 30]
    return found * np.array([(excess * bins).sum(axis=1) / (powers + 1e-300) * fs, 2 * powers]) / size
