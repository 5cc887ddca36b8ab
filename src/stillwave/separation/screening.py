"""Finds the samples that would mislead a fit: gaps, isolated spikes, clipping, and silence in every channel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.errors import InputError
from stillwave.data.defects import clipped_samples
from stillwave.noise.spikes import NARROW, find_spikes
from stillwave.separation.method import thinned

_BLOCK = 64
TRAIN = 8
"""So many spikes may be a source."""
SPIKES = "in isolated spikes"
_SILENT = 0.015  # of the swing in a channel's loud blocks
_FAR = 6.0  # times the distance from the median that nine samples in ten stay within: nearer spikes steer no fit
_SPARE = 2e-3  # of the strongest direction's power


@dataclass(frozen=True, eq=False)
class Screen:
    """The channels that vary, as `rows` with a rough centre and size, and which of their samples to fit."""

    varying: Array
    rows: Array
    centre: Array
    size: Array
    usable: Array
    left_out: dict[str, int]
    """How many samples, for each reason."""


def screen(x: Array, names: Sequence[str], marked: Array, keep_spikes: bool = False) -> Screen:
    """The `marked` samples are left out whatever they hold."""
    low, high, gaps = _survey(x)
    varying = high.max(axis=1) > low.min(axis=1)
    if (count := int(np.count_nonzero(varying))) < 2:
        raise InputError(
            f"{count} of the {len(x)} channels of x vary, and the rest are constant or empty; give two that do"
        )
    if not varying.all():
        x, low, high = x[varying], low[varying], high[varying]
    usable, left_out = np.ones(x.shape[1], bool), {}

    def leave_out(reason: str, where: Array) -> None:
        left_out[reason] = int(np.count_nonzero(usable & where))
        usable[where] = False

    leave_out("in bad stretches", marked[: len(usable)])
    leave_out("in gaps", np.isnan(x[gaps[varying] > 0]).any(axis=0))
    leave_out("in silences", np.repeat(~_sounding(np.maximum(high - low, 0)), _BLOCK)[: len(usable)])
    leave_out("clipped", _clipped(x, low, high, usable))
    if (left := np.count_nonzero(usable)) < (needed := max(50, 10 * count)):
        remedy = "give a longer record, with more outside its silences and bad stretches"
        if left + left_out["in gaps"] >= needed:
            remedy = f"leave out channel {names[(gaps * varying).argmax()]}, which has the most gaps"
        raise InputError(f"x has {left} usable samples, and {count} channels need {needed}; {remedy}")
    sample = x.take(thinned(np.flatnonzero(usable)[None], 1024)[0], axis=1).astype(float)
    centre = np.sort(sample)[:, sample.shape[1] // 2]
    size = np.maximum(high.max(axis=1) - centre, centre - low.min(axis=1))
    if not keep_spikes:
        leave_out(SPIKES, _stray_spikes(x, sample, centre, size))
    return Screen(varying, x, centre, size, usable, left_out)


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


def _stray_spikes(x: Array, sample: Array, centre: Array, size: Array) -> Array:
    """A train of spikes is a source, and no stray, if the other samples leave a direction to spare for it."""
    sample, struck = sample - centre[:, None], np.zeros(x.shape[1], bool)
    far = _FAR * np.sort(np.abs(sample))[:, sample.shape[1] * 9 // 10]
    for channel in np.flatnonzero((far > 0) & (far < size)):
        struck[_far_spikes((x[channel] - centre[channel]) / far[channel])] = True
    if np.count_nonzero(struck) < TRAIN:
        return struck
    sample /= np.where(far, far, size)[:, None]
    calm = sample[:, (np.abs(sample) < 1 / 3).all(axis=0)]
    powers = np.linalg.eigvalsh(calm @ calm.T)
    return struck & (powers[0] > _SPARE * powers[-1])


def _far_spikes(x: Array) -> Array:
    """The samples of the narrow spikes that reach beyond 1. Only the surroundings of those are searched."""
    far = np.abs(x) > 1
    around = np.flatnonzero(scipy.ndimage.maximum_filter1d(far, 2 * _BLOCK) & ~np.isnan(x))
    found = find_spikes(x[around].clip(-_FAR, _FAR).astype(float), plain=True)  # or the tallest would hide the low
    places = around[found.places(found.widths <= 2 * NARROW)]
    return places[far[places]]


@kernel
def _survey(x: Array) -> tuple[Array, Array, Array]:
    """For each channel, the least and greatest value in each block, and the number of gaps."""
    shape = len(x), (x.shape[1] + _BLOCK - 1) // _BLOCK
    low, high, gaps = np.empty(shape), np.empty(shape), np.zeros(len(x), np.int64)
    for channel in range(len(x)):
        row, missing = x[channel], 0
        for b in range(shape[1]):
            least, greatest = np.inf, -np.inf
            block = row[b * _BLOCK : (b + 1) * _BLOCK]
            for t in range(len(block)):
                value = block[t]
                least = value if value < least else least
                greatest = value if value > greatest else greatest
                missing += value != value
            low[channel, b], high[channel, b] = least, greatest
        gaps[channel] = missing
    return low, high, gaps
