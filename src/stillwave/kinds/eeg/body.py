"""What the heart and the muscles do in a source."""

import numpy as np
from scipy import ndimage, signal

from stillwave.core.arrays import Array
from stillwave.kinds.ecg.bands import Bands
from stillwave.kinds.ecg.beats import find_beats
from stillwave.kinds.eeg.eyes import background
from stillwave.separation.filtering import band_passed

_HEART_SECONDS = 60
_QRS_HERTZ = (7, 24)
_BEAT_HEIGHT, _ECG_HEIGHT = 4, 10  # times the background: in a source, and in a channel that can be no EEG
_CLEAR_BEATS = 3  # their power over the noise's
_BEATS_A_MINUTE = (40, 160)
_STEADY = 0.1  # the usual change from one interval to the next
_BRAIN_HERTZ, _MUSCLE_HERTZ = (6, 14), (22, 38)
_BURST = 6  # the power of a muscle's loud moments over its usual power
_FEWEST_BURSTS, _LEAST_SHARE = 3, 0.01  # of the half seconds
_RESTING = 2  # times the usual power: up to here nothing is taken out


def has_beats(source: Array, fs: float) -> bool:
    intervals = _beat_intervals(source, fs, _BEAT_HEIGHT)
    return len(intervals) > 2 and bool(np.median(np.abs(np.diff(intervals))) < _STEADY * np.median(intervals))


def _beat_intervals(row: Array, fs: float, height: float) -> Array:
    """Empty unless sharp peaks of that `height` go on at a heart's rate."""
    sharp = band_passed(np.nan_to_num(row[: round(_HEART_SECONDS * fs)]), fs, *_QRS_HERTZ)
    if not sharp.std() or np.quantile(np.abs(sharp), 0.98) < height * background(sharp):
        return np.zeros(0)
    bands = Bands(fs, len(sharp))
    view = bands.padded(sharp[None] / sharp.std())
    beats = find_beats(view, None, np.ones(view.shape[1] // bands.hop, bool), bands)
    if beats is None or beats.clarity < _CLEAR_BEATS or not beats.rhythmic(fs):
        return np.zeros(0)
    unbroken = len(beats.places) * beats.interval > 0.7 * len(sharp)
    plausible = _BEATS_A_MINUTE[0] < 60 * fs / beats.interval < _BEATS_A_MINUTE[1]
    return np.diff(beats.places) if unbroken and plausible else np.zeros(0)


def is_ecg(channels: Array, fs: float) -> bool:
    """Whether beats tower over most channels. T waves and ventricular beats would then pass for blinks."""
    some = channels[:: -(-len(channels) // 5)]
    return 2 * sum(len(_beat_intervals(row, fs, _ECG_HEIGHT)) > 0 for row in some) >= len(some)


def has_bursts(source: Array, fs: float) -> bool:
    """Of a spectrum that does not fall as the brain's does. Without bursts that may be an amplifier's hiss."""
    hertz, _, power = signal.spectrogram(source, fs, "hann", round(fs / 2), 0, detrend="linear")
    slow, fast = (power[(hertz >= low) & (hertz <= high)].mean(axis=0) for low, high in (_BRAIN_HERTZ, _MUSCLE_HERTZ))
    bursts = fast > _BURST * _usual(fast)
    enough = np.count_nonzero(bursts) >= max(_FEWEST_BURSTS, _LEAST_SHARE * len(fast))
    return bool(enough and np.median(fast[bursts] / slow[bursts]) > 1)


def muscular_part(source: Array, fs: float) -> Array:
    """The source as far as its fast waves are louder than at rest, when it holds the brain's activity."""
    power = (source - band_passed(source, fs, 0, _MUSCLE_HERTZ[0])) ** 2
    for _ in range(2):
        power = ndimage.uniform_filter1d(power, round(fs / 4) | 1)
    return source * (1 - 1 / np.maximum(power / (_RESTING * _usual(power)), 1))


def _usual(power: Array) -> float:
    return float(np.median(power[power >= 1e-6 * power.mean()])) + 1e-30
