"""Rough estimates of the noise floor, along frequency and along time, from spectrograms at several resolutions.

Each is unbiased where there is only steady noise. A signal raises some more than others: a brief one hardly moves the
quiet frames, and a tone hardly moves the mean of logs.
"""

from functools import cached_property, lru_cache

import numpy as np
import scipy
from scipy import fft, special

from stillwave.core.arrays import Array
from stillwave.dsp.stft import hann, periodograms

TIMES = 48
LONGEST = 33_000  # samples that are looked at as one
# Cycles per sample at the middle of each band: dense where signals are, and even where anti-alias filters cut.
BANDS = np.r_[np.geomspace(0.001, 0.08, 9), np.linspace(0.112, 0.49, 13)]
_SPACING = np.gradient(BANDS)
WIDTHS = _SPACING / _SPACING.sum()
_FRAMES = (32, 128, 512, 4096)
_QUANTILES = np.array([0.1, 0.3, 0.6])
_USUAL_QUANTILE = 1  # the lowest is too noisy, and the highest catches signal
_MIDDLE_BANDS = slice(5, 16)  # above most trends, and below most anti-alias filters
_UPPER_BANDS = slice(7, None)  # where slow signals have little, so that a change is the noise's
_GROUPS = [0, 7, 9, 11, 14, 18]  # the first band of each group


class FloorFeatures:
    """What the floor finder is shown of one stretch."""

    def __init__(self, x: Array) -> None:
        x = x - x.mean()
        self._spread = x.std() or 1.0
        self._x = (x / self._spread).astype(np.float32)
        self._whole = 2 * fft.prev_fast_len(len(x) // 2, real=True)
        self._spectrograms = [_Spectrogram(self._x, min(frame, self._whole)) for frame in _FRAMES]

    def along_frequency(self) -> tuple[Array, float]:
        """Features for each band, and the log power that they are relative to."""
        whole = self._spectrograms[-1] if self._whole <= _FRAMES[-1] else _Spectrogram(self._x, self._whole)
        quiet = [row for s in self._spectrograms for row in s.quiet]
        means_of_logs = [s.log_spectrum for s in (*self._spectrograms, whole)]
        means = [np.log(s.means.sum(axis=0) / len(s.means)) for s in self._spectrograms[1:]]
        estimates = np.array(quiet + means_of_logs + means)
        # The two middle resolutions pass over brief signals, and the two long ones over tones.
        between_events = [s.quiet[_USUAL_QUANTILE] for s in self._spectrograms[1:3]]
        usual = np.add.reduce([*between_events, *means_of_logs[2:4]]) / 4
        reference = np.sort(usual[_MIDDLE_BANDS])[5]  # the median
        slopes = np.concatenate([[0], np.arcsinh(3 * (usual[1:] - usual[:-1])), [0]])
        about = [
            slopes[:-1],
            slopes[1:],
            np.arcsinh(3 * (usual - np.minimum.accumulate(usual))),
            np.arcsinh(3 * (usual - np.minimum.accumulate(usual[::-1])[::-1])),
            usual / 4,
            np.log(BANDS) / 2 + 1,
            4 * BANDS - 1,
        ]
        return self._features(estimates - reference, about), float(reference + 2 * np.log(self._spread))

    def along_time(self) -> Array:
        """Features for each of `TIMES` equal stretches: how far the power in groups of bands is from its mean."""
        short, middle, long = self._spectrograms[:3]
        cells = np.array(
            [
                s.in_times(logs)
                for s, logs in ((short, short.log_means), (middle, middle.mean_logs), (long, long.mean_logs))
            ]
        )
        usual = np.sort(cells, axis=1)[:, TIMES // 3]
        changes = cells - cells.mean(axis=1, keepdims=True)
        grouped = np.add.reduceat(changes * _SPACING, _GROUPS, axis=2) / np.add.reduceat(_SPACING, _GROUPS)
        overall = np.sort(changes[1, :, _UPPER_BANDS], axis=1)[:, [3, 7]].T
        loudness = np.log(middle.in_times(middle.means) @ _SPACING * 2)
        peakiness = np.log(middle.in_times(middle.means[:, _UPPER_BANDS].mean(axis=1))) - cells[
            1, :, _UPPER_BANDS
        ].mean(axis=1)
        about = [np.arcsinh(loudness), np.arcsinh(peakiness), *(usual[1, [4, 8, 10, 13, 19]] / 4)]
        return self._features(np.concatenate([*grouped.transpose(0, 2, 1), overall]), about)

    def level_in(self, floor: Array, count: int) -> Array:
        """At `count` times, the log power over that of `floor`, in the bands that hold little else most of the time."""
        short = self._spectrograms[0]
        over = short.log_means - np.log(floor / self._spread**2)
        usual = np.median(over, axis=0)[BANDS > 0.07]
        trusted = np.r_[np.zeros(len(BANDS) - len(usual), bool), usual < np.median(usual) + 0.1]
        level = np.log(np.exp(over[:, trusted]).mean(axis=1))
        level = scipy.ndimage.median_filter(level, 5, mode="nearest")
        return np.interp((np.arange(count) + 0.5) / count, np.arange(1, len(level) + 1) / (len(level) + 1), level)

    def continuum(self) -> Array:
        """The log power in each band that is neither brief nor narrow."""
        return np.min([s.log_spectrum for s in self._spectrograms[1:]], axis=0) + 2 * np.log(self._spread)

    def envelope(self) -> Array:
        """The log power in each band between brief and narrow parts, from the frames that are long enough for it."""
        lows = [
            np.where(BANDS * frame > 3, np.minimum(s.log_spectrum, s.quiet[_USUAL_QUANTILE]), np.inf)
            for s, frame in zip(self._spectrograms[1:], (*_FRAMES[1:-1], np.inf), strict=True)
        ]
        return np.min(lows, axis=0) + 2 * np.log(self._spread)

    def mean_power(self) -> Array:
        """The log of all power in each band."""
        return np.log(self._spectrograms[-1].means.mean(axis=0)) + 2 * np.log(self._spread)

    def _features(self, estimates: Array, about: list[Array]) -> Array:
        rows = np.empty((len(estimates) + len(about) + 1, estimates.shape[1]), np.float32)
        rows[: len(estimates)], rows[-1] = estimates, np.log(len(self._x)) / 2 - 4
        for i, row in enumerate(about, len(estimates)):
            rows[i] = row
        return rows


class _Spectrogram:
    """Power under Hann windows that overlap by half, on a scale where white noise gives its variance."""

    def __init__(self, x: Array, frame: int) -> None:
        self._frame, (window, self._to_bands) = frame, _window_and_bands(frame)
        self._power = periodograms(x, window, -(-2 * (len(x) - frame) // frame) + 1) + np.float32(1e-12)
        self.means = self._power @ self._to_bands
        self.log_means = np.log(self.means)

    @cached_property
    def mean_logs(self) -> Array:
        return np.log(self._power) @ self._to_bands + np.float32(np.euler_gamma)

    @cached_property
    def log_spectrum(self) -> Array:
        return self.mean_logs.sum(axis=0) / len(self.means)

    @cached_property
    def quiet(self) -> Array:
        """Quantiles over the frames, less what they are for unit noise, whose mean over a band has a gamma law."""
        ranks, expected = _ranks_and_expected(self._frame, len(self.means))
        return np.sort(self.log_means.T, axis=1)[:, ranks].T - expected

    def in_times(self, by_frame: Array) -> Array:
        return _time_weights(len(by_frame)) @ by_frame


def _hats(points: Array, centres: Array) -> Array:
    """Weights, one row for each centre, that average nearby points, or interpolate where the points are sparser."""
    reach = np.maximum(np.gradient(centres), points[1] - points[0] if len(points) > 1 else 1)[:, None]
    weights = np.maximum(1 - np.abs(points - np.clip(centres, points[0], points[-1])[:, None]) / reach, 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@lru_cache(maxsize=16)
def _window_and_bands(frame: int) -> tuple[Array, Array]:
    """The bin at zero frequency is in no band: each frame's mean is taken off."""
    return hann(frame), np.pad(_hats(fft.rfftfreq(frame)[1:], BANDS).T, ((1, 0), (0, 0)))


@lru_cache(maxsize=16)
def _ranks_and_expected(frame: int, count: int) -> tuple[Array, Array]:
    ranks = (_QUANTILES * count).astype(int)
    freedom = np.maximum(0.52 / np.square(_window_and_bands(frame)[1]).sum(axis=0), 1)
    return ranks, np.log(special.gammaincinv(freedom, (ranks[:, None] + 0.5) / count) / freedom)


@lru_cache(maxsize=16)
def _time_weights(frames: int) -> Array:
    return _hats(np.arange(1, frames + 1) / (frames + 1), (np.arange(TIMES) + 0.5) / TIMES)
