"""Finds waves of a blink's shape in one row, and tells single ones from those of a seizure or a heart."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

from stillwave.core.arrays import Array
from stillwave.dsp.robust import robust_deviation
from stillwave.dsp.scaling import runs
from stillwave.separation.filtering import band_passed

TALL = 5  # deviations of the background
_SMOOTH = 15  # hertz: a blink has little above, and a spike much
NARROWEST = 0.05  # seconds, at half the height. The widest blink lasts half a second.
_LOPSIDED = 4  # the fall of a pulse over its rise, in time. An electrode that pops is more so.
_WIDEST_SPIKE = 0.045  # seconds, at half the height
_SPIKE = 0.1  # the least that it has above _SMOOTH, over the height of its wave
_SPIKE_LEAD = 0.35  # seconds from a spike to its wave
_STEADY = 0.2  # the change from one interval to the next
SLOWEST_RHYTHM = 1.5  # seconds from wave to wave
_FEWEST_WAVES = 8  # in a rhythm. Someone may well blink six times in a row.


class Pulses(NamedTuple):
    peaks: Array
    suspect: Array
    """True for those that come with a spike, or go on in a rhythm for seconds. Eyes do neither."""


def background(row: Array) -> float:
    """The robust deviation where the row is not flat."""
    live = row[np.abs(row) > 1e-4 * row.std()]
    return float(robust_deviation(live)) if live.size else np.inf


def find_pulses(row: Array, fs: float, least: float) -> Pulses:
    """The upward pulses that stand out by `least`."""
    smooth = band_passed(row, fs, 0, _SMOOTH)
    find = partial(signal.find_peaks, prominence=least, wlen=fs, plateau_size=(1, 2))  # a gap is a long plateau
    peaks, shapes = find(smooth, width=(NARROWEST * fs, fs / 2))
    rounded = shapes["right_ips"] - peaks < _LOPSIDED * (peaks - shapes["left_ips"])
    peaks, heights = peaks[rounded], shapes["prominences"][rounded]
    sharp, spikes = row - smooth, np.zeros(len(row))
    for sign in (1, -1):
        places, shapes = find(sign * row, width=(0, _WIDEST_SPIKE * fs))
        spikes[places] = np.minimum(sign * sharp[places], shapes["prominences"] / 2)
    before = np.maximum(peaks[:, None] - np.arange(round(NARROWEST * fs), round(_SPIKE_LEAD * fs)), 0)
    muscle = robust_deviation(sharp[before], axis=1)  # it is as sharp as a spike, but goes on
    spiked = spikes[before].max(axis=1) > np.maximum(_SPIKE * heights, TALL * muscle)
    return Pulses(peaks, spiked | in_rhythm(peaks / fs, heights, unbroken=0.5))


def in_rhythm(times: Array, heights: Array, unbroken: float) -> Array:
    """Which waves keep a steady beat and size for seconds. No interval under `unbroken` ends one."""
    intervals, found = np.diff(times), np.zeros(len(times), bool)
    steady = np.abs(intervals - ndimage.median_filter(intervals, _FEWEST_WAVES - 1)) < _STEADY * intervals
    in_time = (intervals < unbroken) | (steady & (intervals < SLOWEST_RHYTHM))
    for first, last in runs(in_time & (np.abs(np.diff(np.log(heights))) < 1)):
        found[first : last + 1] = last + 1 - first >= _FEWEST_WAVES and times[last] - times[first] > 2
    return found
