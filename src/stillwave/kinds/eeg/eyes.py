"""What the eyes do in a source: whether it blinks, and the part of it that is theirs."""

import numpy as np
from scipy import ndimage, signal

from stillwave.core.arrays import Array
from stillwave.dsp.median import running_median
from stillwave.dsp.scaling import bridge
from stillwave.separation.filtering import band_passed
from stillwave.separation.method import standardised

_BAND = (0.7, 10)  # hertz
_BLINK_SECONDS = (0.06, 0.45)  # wide at half its height. Spikes and QRS complexes are narrower.
_BLINK_HEIGHT = 6  # deviations of the background
_FEWEST_BLINKS = 3
_ALIKE = 0.8  # the correlation of a blink with the usual one
_SLOWEST_PULSE, _STEADY = 1.4, 0.25  # waves so many seconds apart, with so little scatter, are a heart's
_STARTS, _LASTS = 4.5, 2  # deviations of the background at which an event begins to count, and down to which it lasts
_MARGIN_SECONDS = 0.15
_MOST_GROWTH = 2  # of a channel's power, by taking an event out


def background(row: Array) -> float:
    """The deviation of the quieter half of the samples, were they Gaussian. Someone may blink a third of the time."""
    live = np.abs(row[np.abs(row) > 1e-4 * row.std()])
    return float(np.quantile(live, 0.4) / 0.524) if live.size else np.inf


def find_blinks(source: Array, fs: float) -> Array:
    """The peaks of smooth pulses that share one sign and shape, and stand far out. Empty if they are too few."""
    step = max(int(fs / 50), 1)
    smooth, rate = band_passed(source, fs, 0, 15)[::step], fs / step
    smooth = smooth - running_median(smooth, int(3 * rate) | 1)
    least = _BLINK_HEIGHT * background(band_passed(smooth, rate, *_BAND))
    widths, reach = np.multiply(_BLINK_SECONDS, rate), round(0.2 * rate)
    upward, downward = (
        signal.find_peaks(side, least, prominence=least, width=widths, wlen=rate, distance=reach)[0]
        for side in (smooth, -smooth)
    )
    others, peaks = sorted((upward, downward), key=lambda found: np.abs(smooth[found]).sum())
    if len(peaks) < _FEWEST_BLINKS or np.abs(smooth[others]).sum() > 0.4 * np.abs(smooth[peaks]).sum():
        return peaks[:0]
    pulses = smooth[np.clip(peaks[:, None] + np.arange(-reach, reach + 1), 0, len(smooth) - 1)]
    likeness = standardised(pulses) @ standardised(np.median(pulses, axis=0)[None])[0] / pulses.shape[1]
    shorter, interval, longer = np.quantile(np.diff(peaks), (0.25, 0.5, 0.75))
    unbroken = len(peaks) * interval > len(smooth) / 2
    beating = unbroken and interval < _SLOWEST_PULSE * rate and longer - shorter < _STEADY * interval
    return peaks * step if np.median(likeness) > _ALIKE and not beating else peaks[:0]


def moving(source: Array, fs: float) -> Array:
    """True where the source's slow waves stand out from its background."""
    slow = band_passed(source, fs, *_BAND)
    size, margin = np.abs(slow) / background(slow), 2 * round(_MARGIN_SECONDS * fs) + 1
    stretches = ndimage.label(ndimage.maximum_filter1d(size, margin) > _LASTS)[0]
    near = ndimage.maximum_filter1d(size, 3 * margin) > _STARTS
    return near & np.isin(stretches, stretches[size > _STARTS])


def ocular_part(source: Array, fs: float, channels: Array) -> Array:
    """The source above its own baseline while the eyes move, and zero between: there it holds the brain's activity.

    `channels` are those where it is strongest, each over its gain.
    """
    active, fade = _seen_in(channels, source, moving(source, fs), fs), round(_MARGIN_SECONDS * fs) | 1
    weight = ndimage.uniform_filter1d(ndimage.maximum_filter1d(active.astype(float), fade), fade)
    calm, span = (~active).astype(float), round(0.5 * fs)
    level = ndimage.uniform_filter1d(source * calm, span) / np.maximum(ndimage.uniform_filter1d(calm, span), 1e-9)
    return np.where(weight > 1e-9, weight * (source - bridge(np.where(active, np.nan, level))), 0)


def _seen_in(channels: Array, source: Array, active: Array, fs: float) -> Array:
    """`active` without the events that a channel lacks. One electrode's jolt would be copied into the others."""
    events, slow = ndimage.label(active)[0], band_passed(source, fs, *_BAND)
    for channel in channels:
        before = band_passed(bridge(channel), fs, *_BAND)
        growth = np.bincount(events, (before - slow) ** 2) / (np.bincount(events, before**2) + 1e-30)
        active = active & (growth < _MOST_GROWTH)[events]
    return active
