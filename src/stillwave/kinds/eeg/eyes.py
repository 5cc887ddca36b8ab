"""Learns the field of the blinks over the channels, and takes out the single events that have it.

ICA is not relied on for this. It spreads blinks over several sources, and puts a seizure into the same ones.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, ndimage, signal

from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads
from stillwave.dsp.scaling import bridge
from stillwave.kinds.ecg.heart import beats_in
from stillwave.kinds.eeg.body import HEART_SECONDS
from stillwave.kinds.eeg.pulses import NARROWEST, TALL, background, find_pulses
from stillwave.separation.filtering import band_passed
from stillwave.separation.method import thinned

_BAND = (1, 10)  # hertz
_ALIKE = 0.8  # the cosine between the fields of two events of the eyes
_FEWEST_BLINKS = 3  # unless the channels' names put them at the forehead
_ROUNDS = 3  # of finding events, and learning from them and from the calm between
_MOST_COMPARED = 1000
_FAR = 0.35  # of a blink's greatest height: it is less at the far side of a cap, where a jolt is not
_WIDER = 1.2  # than the usual field of a blink, at most
_CAP = 5  # channels, or more
_CORE = 0.2  # seconds to either side of a peak, which hold the fast part of a blink
_REACH = 0.7  # and which hold the slow part, and the undershoot that an amplifier adds
_STANDS_OUT = 4  # deviations of the background
_SMALLEST = 0.25  # of the usual blink
_LEAST_SHARE = 0.005  # of the blinks' power, for a further source to count as the eyes'


class EyeEvents(NamedTuple):
    peaks: Array
    """Of all that is to go: blinks, and glances up or down, which have the same field."""
    blinks: Array
    kept: Array
    """The peaks of what stands out as they do, but has another field, a spike or a rhythm."""


@dataclass(frozen=True, eq=False)
class Eyes:
    """The eyes' sources are `filters @ channels`. The first has the blinks upward."""

    filters: Array
    fields: Array
    """(channels, sources)"""
    backgrounds: Array
    """Of the channels."""
    least: float
    """The height from which an event of the first source counts."""

    @classmethod
    def learn(cls, x: Array, fs: float, usable: Array, loud: Array, forehead: Array) -> "Eyes | None":
        """From the `usable` samples of channels that have no hum. `forehead` marks those known to lie at the eyes."""
        slow = band_passed(x, fs, *_BAND)
        backgrounds = np.array([background(row[usable]) for row in slow])
        peaks = _plain_blinks(x, slow, fs, backgrounds, usable, forehead)
        if not len(peaks):
            return None
        usable = usable & ~loud
        peaks = peaks[usable[peaks]] if usable[peaks].any() else peaks  # on a headband, blinks in a row are loud
        blinks = moved = peaks
        for _ in range(_ROUNDS):
            eyes = cls._around(blinks, moved, slow, fs, usable)
            found = eyes.events(x, fs)
            blinks, moved = np.union1d(peaks, found.blinks[usable[found.blinks]]), np.union1d(peaks, found.peaks)
        heights = np.abs(eyes.fields[:, 0] / eyes.backgrounds).max() * eyes.filters[0] @ slow[:, peaks]
        if not len(found.blinks) or np.quantile(heights, 0.75) < TALL + 1:  # the brain's largest waves come near
            return None
        first = eyes.filters[0] @ x[:, : round(HEART_SECONDS * fs)]
        at_a_beat = near(beats_in(first, fs), len(first), 2 * NARROWEST * fs)[found.blinks[found.blinks < len(first)]]
        return None if 2 * at_a_beat.sum() > len(at_a_beat) else eyes  # ventricular beats have a blink's shape

    @classmethod
    def _around(cls, blinks: Array, moved: Array, slow: Array, fs: float, usable: Array) -> "Eyes":
        """The directions that are far stronger in events than between them: the generalised eigenvectors."""
        length = slow.shape[1]
        calm = usable & ~near(moved, length, _CORE * 2 * fs)
        backgrounds = np.array([background(row[calm]) for row in slow])
        rows = slow / backgrounds[:, None]
        during, between = (np.cov(rows[:, where]) for where in (near(blinks, length, _CORE * fs), calm))
        between += 1e-3 * np.eye(len(rows))  # an average reference leaves a direction empty
        ratios, filters = (part[..., ::-1] for part in linalg.eigh(during, between))
        fields = between @ filters
        shares = ratios * np.square(fields).sum(axis=0)
        chosen = (ratios > TALL * 2) & (shares > _LEAST_SHARE * shares[0])
        chosen[0] = True
        signs = np.sign(filters.T @ rows[:, blinks].sum(axis=1))[chosen]
        filters, fields = filters[:, chosen] * signs, fields[:, chosen] * signs
        source = filters[:, 0] @ rows
        least = max(_STANDS_OUT * background(source[calm]), _SMALLEST * np.median(source[blinks]))
        return cls(filters.T / backgrounds, fields * np.nan_to_num(backgrounds, posinf=0)[:, None], backgrounds, least)

    def events(self, x: Array, fs: float) -> EyeEvents:
        slow, field, length = band_passed(x, fs, *_BAND), self.fields[:, 0] / self.backgrounds, x.shape[1]
        source, nearest = self.filters[0] @ slow, np.abs(field).argmax()
        peaks = signal.find_peaks(np.abs(source), self.least, distance=2 * NARROWEST * fs)[0]
        seen = slow[:, peaks]
        seen, own = (each / self.backgrounds[:, None] for each in (seen, self.fields @ self.filters @ seen))
        seen -= np.clip(seen - own, -1, 1)  # so much is the background's
        foreign = peaks[(_pattern(own) * _pattern(seen)).sum(axis=0) < _ALIKE]
        # The filter may hide a spike, so shape and rhythm are judged in the channel nearest to the eyes.
        least = self.backgrounds[nearest] * max(TALL, self.least * abs(field[nearest]))
        both = [find_pulses(sign * x[nearest], fs, least) for sign in (1, -1)]
        suspects = np.concatenate([each.peaks[each.suspect] for each in both])
        outweighed = _outweighed(np.abs(source), foreign, 1, fs) | _outweighed(np.abs(slow[nearest]), suspects, 2, fs)
        ocular, others = peaks[~outweighed[peaks]], np.union1d(peaks, suspects)
        pulses = find_pulses(self.filters[0] @ x, fs, self.least).peaks
        blinks = pulses[near(ocular[source[ocular] > 0], length, NARROWEST * fs)[pulses]]
        return EyeEvents(ocular, blinks, others[~near(ocular, length, 2 * _CORE * fs)[others]])


def _outweighed(sizes: Array, rivals: Array, weight: float, fs: float) -> Array:
    """Where one of the `rivals` is near, whose size times `weight` is no less."""
    tallest = np.zeros(len(sizes))
    tallest[rivals] = weight * sizes[rivals]
    return ndimage.maximum_filter1d(tallest, 2 * round(2 * _CORE * fs) + 1) >= sizes


def ocular_part(source: Array, fs: float, peaks: Array, kept: Array) -> Array:
    """The source above its own baseline around `peaks`, and zero elsewhere: there it holds the brain's activity."""
    distance, rival = (_distance(each, len(source)) / fs for each in (peaks, kept))
    active = (distance < _REACH) & ((distance < rival) | (distance < _CORE))
    calm, span, fade = (~active).astype(float), round(_CORE * fs), round(_CORE * fs / 2) | 1
    level = ndimage.uniform_filter1d(source * calm, span) / np.maximum(ndimage.uniform_filter1d(calm, span), 1e-9)
    slow = band_passed(source, fs, 0, 1 / _CORE)
    wide, narrow = (ndimage.convolve1d(mask * 1.0, np.ones(fade) / fade) for mask in (active, distance < _CORE))
    return wide * (slow - bridge(np.where(active, np.nan, level))) + narrow * (source - slow)


def near(places: Array, length: int, reach: float) -> Array:
    return _distance(places, length) <= reach


def _distance(places: Array, length: int) -> Array:
    """From each sample to the nearest of `places`."""
    edges, at = np.r_[-np.inf, np.sort(places), np.inf], np.arange(length)
    after = np.searchsorted(edges, at)
    return np.minimum(edges[after] - at, at - edges[after - 1])


def _pattern(fields: Array) -> Array:
    """Columns of unit length. They are squared, so that the many channels far from an event do not drown it."""
    squares = fields * np.abs(fields)
    return squares / np.linalg.norm(squares, axis=0)


def _plain_blinks(x: Array, slow: Array, fs: float, backgrounds: Array, usable: Array, forehead: Array) -> Array:
    """The peaks of the largest family of single pulses with a sign and a field which the eyes could have."""
    heights, suspect = np.zeros((2, x.shape[1]))

    def pulses_of(channel: int) -> list:
        return [find_pulses(sign * x[channel], fs, TALL * backgrounds[channel]) for sign in (1, -1)]

    for channel, both in enumerate(in_threads(pulses_of, range(len(x)))):
        for sign, (peaks, doubted) in zip((1, -1), both, strict=True):
            height = sign * slow[channel, peaks] / backgrounds[channel]
            taller = height > heights[peaks]
            heights[peaks[taller]], suspect[peaks[taller]] = height[taller], doubted[taller]
    peaks = signal.find_peaks(heights * usable, _STANDS_OUT, distance=_CORE * fs)[0]
    peaks = thinned(peaks[suspect[peaks] == 0][None], _MOST_COMPARED)[0]
    patterns = _pattern(slow[:, peaks] / backgrounds[:, None])
    cosines = patterns.T @ patterns
    votes = np.sign(cosines) * (np.abs(cosines) > _ALIKE)  # the brain's waves go both ways
    fields = np.abs(slow[:, peaks] @ (votes > 0))
    fields /= fields.max(axis=0)
    if forehead.any():
        possible = (fields[forehead].max(axis=0) > _ALIKE) & (votes.sum(axis=1) > 0)
    else:
        possible = ((fields.min(axis=0) < _FAR) | (len(x) < _CAP)) & (votes.sum(axis=1) >= _FEWEST_BLINKS)
    if not possible.any():
        return peaks[:0]
    best = np.where(possible, votes @ np.minimum(heights[peaks] / TALL, 2) ** 2, -np.inf).argmax()
    # One eye may close further than the other. Such families are largest where the first is, and fall off as it does.
    at_the_eyes = (fields[fields.argmax(axis=0), best] > 0.5) & (fields.sum(axis=0) < _WIDER * fields[:, best].sum())
    related = possible & at_the_eyes & (cosines[best] > _FAR) & (heights[peaks] > 2 * _STANDS_OUT)
    return peaks[(votes[best] > 0) | related]
