"""Finds the samples that would mislead a fit: gaps, isolated spikes, clipping, and silence in every channel."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.data.defects import clipped_samples
from stillwave.noise.spikes import NARROW, find_spikes
from stillwave.separation.method import thinned

_BLOCK = 64
_TRAIN = 8  # so many spikes may be a source
_SILENT = 0.015  # of the swing in a channel's loud blocks
_FAR = 6.0  # times the distance from the median that nine samples in ten stay within: nearer spikes steer no fit
_ORDINARY = 2.0  # likewise


@dataclass(frozen=True, eq=False)
class Screen:
    """Which channels vary and which samples to fit, with each channel's rough centre and size."""

    varying: Array
    usable: Array
    centre: Array
    size: Array
    gaps: int
    silent: int
    clipped: int
    spikes: Array
    """Where they are. They do not count as usable."""
    spikes_are_shared: bool = False
    """Whether they are many and strike several channels at once, as impulsive sources would."""

    def with_spikes(self) -> "Screen":
        usable = self.usable.copy()
        usable[self.spikes] = True
        return replace(self, usable=usable, spikes=self.spikes[:0], spikes_are_shared=False)


def screen(x: Array) -> Screen:
    low, high, missing = _survey(x)
    varying = high.max(axis=1) > low.min(axis=1)
    centre, size = np.zeros(len(x)), np.ones(len(x))
    usable = np.ones(x.shape[1], bool)
    for channel in np.flatnonzero(varying & missing):
        usable &= ~np.isnan(x[channel])
    complete = int(np.count_nonzero(usable))
    if not complete or not varying.any():
        return Screen(varying, usable, centre, size, len(usable) - complete, 0, 0, np.empty(0, int))

    usable &= np.repeat(_sounding(np.maximum(high - low, 0)[varying]), _BLOCK)[: len(usable)]
    sounding = np.count_nonzero(usable)
    usable &= ~_clipped(x, low, high, usable)
    unclipped = np.count_nonzero(usable)
    struck = np.zeros(len(usable), np.uint16)
    if unclipped:
        sample = x.take(thinned(np.flatnonzero(usable)[None], 1024)[0], axis=1)[varying].astype(float)
        centre[varying] = np.sort(sample)[:, sample.shape[1] // 2]
        size[varying] = np.maximum(high.max(axis=1) - centre, centre - low.min(axis=1))[varying]
        usual = np.sort(np.abs(sample - centre[varying, None]))[:, sample.shape[1] * 9 // 10]
        for channel, distance in zip(np.flatnonzero(varying), usual, strict=True):
            if 0 < _FAR * distance < size[channel]:
                struck[_far_spikes((x[channel] - centre[channel]) / (_FAR * distance))] += 1
    spikes = np.flatnonzero(usable & (struck > 0))
    if len(spikes) >= _TRAIN and _spikes_are_a_source(
        sample / size[varying, None], x[:, spikes][varying], size[varying]
    ):
        spikes = spikes[:0]
    usable[spikes] = False
    shared = len(spikes) >= _TRAIN and struck[spikes].mean() > 1.3
    gaps, silent, clipped = len(usable) - complete, complete - sounding, sounding - unclipped
    return Screen(varying, usable, centre, size, gaps, int(silent), int(clipped), spikes, shared)


def _sounding(swings: Array) -> Array:
    """The blocks where some channel moves. A few blocks may hold spikes, so the loudest do not set the level."""
    blocks = swings.shape[1]
    loud = np.sort(swings)[:, -min(max(8, blocks // 50), (blocks + 1) // 2)]
    return (swings > _SILENT * loud[:, None]).any(axis=0)


def _clipped(x: Array, low: Array, high: Array, usable: Array) -> Array:
    """Samples where a channel sits on a rail, unless leaving them out would distort what is left too much."""
    railed = np.zeros_like(usable)
    reach = np.array([-low, high])
    blocks_at_extreme = (reach == reach.max(axis=2, keepdims=True)).sum(axis=2).max(axis=0)
    for channel in np.flatnonzero(blocks_at_extreme >= 3):  # spares most channels a sort
        railed[usable] |= clipped_samples(x[channel, usable])
    return railed if np.count_nonzero(railed & usable) < 0.2 * np.count_nonzero(usable) else np.zeros_like(usable)


def _spikes_are_a_source(sample: Array, spikes: Array, size: Array) -> bool:
    """A train of impulses is a source if the channels have a direction to spare, where little else happens."""
    centred = sample - np.median(sample, axis=1, keepdims=True)
    usual = np.quantile(np.abs(centred), 0.9, axis=1, keepdims=True) + 1e-12
    calm = (centred / usual)[:, (np.abs(centred) <= _ORDINARY * usual).all(axis=0)]
    powers, axes = np.linalg.eigh(calm @ calm.T)
    spare = axes[:, powers < 2e-3 * powers[-1]]
    impulses = (spikes / size[:, None] - np.median(sample, axis=1, keepdims=True)) / usual
    return bool(np.median(np.linalg.norm(spare.T @ impulses, axis=0) / np.linalg.norm(impulses, axis=0)) > 0.05)


def _far_spikes(x: Array) -> Array:
    """The samples of the narrow spikes that reach beyond 1. Only the surroundings of those are searched."""
    far = np.abs(x) > 1
    around = np.flatnonzero(scipy.ndimage.maximum_filter1d(far, 2 * _BLOCK) & ~np.isnan(x))
    found = find_spikes(x[around].clip(-_FAR, _FAR).astype(float), plain=True)  # or the tallest would hide the low
    places = around[found.places(found.widths <= 2 * NARROW)]
    return places[far[places]]


@kernel
def _survey(x: Array) -> tuple[Array, Array, Array]:
    """For each channel, the least and greatest value in each block, and whether there is a gap."""
    shape = len(x), (x.shape[1] + _BLOCK - 1) // _BLOCK
    low, high, missing = np.empty(shape), np.empty(shape), np.zeros(len(x), np.bool_)
    for channel in range(len(x)):
        row, gap = x[channel], False
        for b in range(shape[1]):
            least, greatest = np.inf, -np.inf
            block = row[b * _BLOCK : (b + 1) * _BLOCK]
            for t in range(len(block)):
                value = block[t]
                least = value if value < least else least
                greatest = value if value > greatest else greatest
                gap |= value != value
            low[channel, b], high[channel, b] = least, greatest
        missing[channel] = gap
    return low, high, missing
