"""What the heart and the muscles do in a source."""

import numpy as np
from scipy import signal

from stillwave.core.arrays import Array
from stillwave.dsp.smoothing import triangular
from stillwave.kinds.ecg.heart import beats_in
from stillwave.kinds.eeg.pulses import SLOWEST_RHYTHM, TALL, background, in_rhythm
from stillwave.separation.filtering import band_passed

HEART_SECONDS = 60
_BRAIN_HERTZ, _MUSCLE_HERTZ = (6, 14), (22, 38)
_FEWEST_BURSTS, _LEAST_SHARE = 3, 0.01  # of the half seconds


def label_of(source: Array, fs: float) -> str | None:
    return "heart" if _has_beats(source, fs) else "muscle" if _has_bursts(source, fs) else None


def _has_beats(source: Array, fs: float) -> bool:
    """Whether beats keep time for most of the record, as a seizure's do not."""
    first = source[: round(HEART_SECONDS * fs)]
    beats = beats_in(first, fs) / fs
    intervals = np.diff(beats)[in_rhythm(beats, np.ones(len(beats)), unbroken=0)[1:]]
    return bool(intervals[intervals < SLOWEST_RHYTHM].sum() > len(first) / fs / 2)


def _has_bursts(source: Array, fs: float) -> bool:
    """Of a spectrum that does not fall as the brain's does. Without bursts that may be an amplifier's hiss."""
    hertz, _, power = signal.spectrogram(source, fs, "hann", round(fs / 2), 0, detrend="linear")
    slow, fast = (power[(hertz >= low) & (hertz <= high)].mean(axis=0) for low, high in (_BRAIN_HERTZ, _MUSCLE_HERTZ))
    bursts = fast > TALL * background(fast)
    enough = np.count_nonzero(bursts) >= max(_FEWEST_BURSTS, _LEAST_SHARE * len(fast))
    return bool(enough and np.median(fast[bursts] / slow[bursts]) > 1)


def muscular_part(source: Array, fs: float) -> Array:
    """The source as far as its fast waves are louder than at rest, when it holds the brain's activity."""
    fast = source - band_passed(source, fs, 0, _MUSCLE_HERTZ[0])
    return source * (1 - 1 / np.maximum(triangular((fast / background(fast)) ** 2 / 2, round(fs / 4) | 1), 1))
