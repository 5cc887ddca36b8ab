"""Mains hum: found in the spectrum, then followed in phase and amplitude."""

from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.dsp.stft import hann, periodograms

_MAINS = (50.0, 60.0)
_TOLERANCE = 0.012  # of the nominal frequency: weak grids, tape speed and cheap clocks
_COMB = 1.3  # the fundamental's surroundings reach further, to the next tooth of a mouse's heart
_SEGMENT_CYCLES = 200
_FEWEST_CYCLES = 20
_MOST_SEARCHED = 2**18
_MOST_HARMONICS = 40
_MOST_ALIASED = 9
_FAINTEST = 1e-4  # of the record's deviation


@dataclass(frozen=True)
class Hum:
    """Lines at multiples of the mains frequency."""

    mains: float
    """The nominal frequency, in hertz."""
    frequency: float
    """The measured one."""
    harmonics: tuple[int, ...]
    """The multiples that stand out, strongest first."""
    rms: float
    """Their size together, in the units of the samples. NaN where it was not measured."""


def find_hum(samples: Array, fs: float, mains: float | None = None) -> Hum | None:
    """The hum at 50 or 60 Hz, or at `mains`, if a line there stands well above everything near it."""
    candidates = [mains] if mains else [nominal for nominal in _MAINS if fs >= 1.5 * nominal]
    if not candidates or len(samples) < max(_FEWEST_CYCLES * fs / min(candidates), 32):
        return None
    spectrum = _Spectrum(samples, fs, min(candidates))
    found = [hum for nominal in candidates if (hum := spectrum.hum_at(nominal))]
    return max(found, key=lambda hum: (1 in hum.harmonics, hum.rms), default=None)


def assumed_hum(samples: Array, fs: float, mains: float) -> Hum | None:
    """Hum that is said to be at `mains`, though the signal hides it. None where the record cannot hold it apart."""
    long_enough = len(samples) >= _FEWEST_CYCLES * fs / mains
    return Hum(mains, mains, (1,), np.nan) if long_enough and _clear_of_zero(1, mains, fs) else None


def hum_wave(samples: Array, fs: float, hum: Hum) -> Array:
    """The hum in `samples`, with its harmonics, as its frequency and strength change."""
    from stillwave.noise.hum_tracking import track

    # Once the phase is known, harmonics show that were too faint or too smeared for the spectrum.
    faint = [k for k in range(1, 8) if k not in hum.harmonics and _folded(k * hum.frequency, fs) > hum.mains / 4]
    return track(samples, hum.frequency / fs, hum.harmonics, faint)


def _folded(frequency: float, fs: float) -> float:
    return abs(frequency - fs * round(frequency / fs))


def _clear_of_zero(multiple: int, frequency: float, fs: float) -> bool:
    """A harmonic that folds down to near 0 Hz cannot be told from the signal's own slow part."""
    return _folded(multiple * frequency, fs) > min(frequency, fs) / 10


class _Spectrum:
    """The power spectra of segments from all over the record, in which a line's bins add up to its power."""

    def __init__(self, samples: Array, fs: float, mains: float) -> None:
        size = min(1 << max(round(np.log2(_SEGMENT_CYCLES * fs / mains)), 6), len(samples))
        count = int(np.clip(2 * len(samples) // size - 1, 1, max(min(_MOST_SEARCHED // size, 96), 2)))
        padded = 1 << (size - 1).bit_length()
        self.power = periodograms(samples, hann(size).astype(float), count, padded) * (2 / padded)
        self.least_power = _FAINTEST**2 * self.power.sum(axis=1).mean()
        self.fs, self.bin, self.lobe = fs, fs / padded, 2 * fs / size

    def hum_at(self, mains: float) -> Hum | None:
        # Some supplies hum only at twice or three times their frequency.
        for multiple, margin in ((1, 1), (2, 3), (3, 3)):
            folds = multiple * mains > self.fs / 2
            if (multiple > 1 and folds) or not _clear_of_zero(multiple, mains, self.fs):
                continue
            if line := self._line(multiple * mains, multiple * mains * _TOLERANCE, _COMB * mains, margin):
                hum = self._with_harmonics(mains, line[0] / multiple, {multiple: line[1]})
                return hum if multiple in (1, hum.harmonics[0]) else None
        return None

    def _with_harmonics(self, mains: float, frequency: float, powers: dict[int, float]) -> Hum:
        taken = [_folded(k * frequency, self.fs) for k in powers]
        for k in range(1, min(max(int(self.fs / 2 / mains), _MOST_ALIASED), _MOST_HARMONICS) + 1):
            place, slack = _folded(k * frequency, self.fs), k * mains * _TOLERANCE / 6
            apart = all(abs(place - other) > slack + 2 * self.lobe for other in taken)
            if apart and _clear_of_zero(k, frequency, self.fs) and (line := self._line(k * frequency, slack, mains, 1)):
                powers[k] = line[1]
                taken.append(place)
        strongest_first = tuple(sorted(powers, key=lambda k: -powers[k]))
        return Hum(float(mains), frequency, strongest_first, sum(powers.values()) ** 0.5)

    def _line(self, frequency: float, slack: float, mains: float, margin: float) -> tuple[float, float] | None:
        """The frequency and power of a line within `slack` hertz of `frequency`."""
        reach = max(mains / 6, slack + 5 * self.lobe)
        bins = np.arange(round((frequency - reach) / self.bin), round((frequency + reach) / self.bin) + 1)
        period = 2 * (self.power.shape[1] - 1)
        near = self.power[:, np.abs((bins + period // 2) % period - period // 2)]
        weighed = near[0]
        if len(near) > 1:  # each segment is weighed by its own background, so that a loud passage hides nothing
            levels = np.sort(near, axis=1)[:, len(bins) // 2]
            weights = 1 / (levels + np.sort(levels)[len(levels) // 2] + 1e-300)
            weighed = (weights / weights.max()) @ near
        first, last = (round(edge / self.bin) - bins[0] for edge in (frequency - slack, frequency + slack))
        peak, needed = first + weighed[first : last + 1].argmax(), margin * (1.6 + 4 / len(near) ** 0.7)
        if weighed[peak] <= needed * np.sort(weighed)[len(bins) // 2]:  # the usual case, and soon seen
            return None
        distance = np.abs(bins - bins[peak]) * self.bin
        on_line, around = distance <= self.lobe + slack / 2, distance > 1.5 * self.lobe + slack
        # Against the highest of its surroundings: a regular pulse has a whole comb of lines, and one may fall here.
        if weighed[peak] < weighed[on_line].max() or weighed[peak] <= needed * np.quantile(weighed[around], 0.97):
            return None
        mean = near.mean(axis=0)
        excess = np.maximum(mean[on_line] - np.median(mean[around]), 0)
        if excess.sum() <= self.least_power:
            return None
        return float(excess @ bins[on_line] / excess.sum() * self.bin), float(excess.sum())
