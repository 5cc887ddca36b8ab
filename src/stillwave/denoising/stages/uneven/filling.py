"""Cleans a record that is full of short gaps, by filling them with what they might have held.

The gaps get their expected values, plus and minus a draw of what cannot be known of them, so that the method sees
ordinary noise, and the draw cancels in the mean of the two results. That mean gives better values for the next round.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy
from scipy.fft import dct, idct

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.data.results import Removal
from stillwave.denoising.method import DenoiseMethod
from stillwave.denoising.stages.channel import ChannelJob, clean_group
from stillwave.denoising.stages.repairs import Repairs
from stillwave.denoising.stages.uneven.placing import Grid
from stillwave.denoising.whitened import WhiteNoiseMethod
from stillwave.dsp.pieces import cut, join
from stillwave.dsp.prediction import expected_at
from stillwave.dsp.scaling import Scale, bridge, long_runs

_LONGEST_FILL = 40
_MODELS = ((2**14, 128, 6), (512, 24, 4))  # samples, order and refits: for steady tones, and then for what changes
_MEDIAN_SQUARE = 0.455  # of unit normal noise
_OVERSHOOT = 1.6  # a method moves a filled value only part of the way to where it will settle
_LONG = 2**17  # cells, above which time counts for more than the last tenths of a decibel
_MANY = 0.15  # of the cells are gaps


def short_gaps(row: Array) -> Array:
    missing = np.isnan(row)
    return missing & ~long_runs(missing, _LONGEST_FILL + 1)


class _Filled:
    """A channel on its grid, with the best `samples` so far in its gaps, and a `draw` of their error."""

    def __init__(self, values: Array, grid: Grid, seed: int) -> None:
        self._values, self._grid, self._random = values, grid, np.random.default_rng(seed)
        self.centred, self.samples, self._noise = values, grid.spread(values).astype(float), 0.0
        self.gaps, self.draw = short_gaps(self.samples), np.zeros(len(self.samples))
        self.samples[self.gaps] = bridge(self.samples)[self.gaps]
        if (scale := Scale.of(values)).spread:
            # Lines between noisy rows make the floor seem to fall, and where gaps are regular no refit undoes that.
            smooth, known = scale.apply(values), ~np.isnan(values)
            smooth[known], noise = _roughly_cleaned(smooth[known])
            self.samples[self.gaps] = scale.undo(bridge(grid.spread(smooth))[self.gaps])
            self.draw = self.gaps * scale.spread * noise * self._random.standard_normal(len(self.gaps))
            found = [self._predict(scale, *model) for model in _MODELS]
            self.samples[self.gaps], self.draw[self.gaps] = np.mean(found, axis=0)
            if grid.offsets is not None:  # nearly regular gaps set the floor that is found, so theirs must be whole
                self.draw *= np.sqrt(len(found))

    def _predict(self, scale: Scale, length: int, order: int, refits: int) -> Array:
        """The gaps and their draw, by an autoregressive model for each piece, refitted with the last draw added."""
        pieces = cut(len(self.gaps), length, min(length // 4, 4 * order + 32))
        for _ in range(refits):
            x = bridge(scale.apply(self.samples + self.draw))
            parts = [expected_at(x[piece], np.flatnonzero(self.gaps[piece]), order, self._random) for piece in pieces]
            expected, draw = (join(pieces, each) for each in zip(*parts, strict=True))
            self.samples[self.gaps], self.draw = scale.undo(expected[self.gaps]), scale.spread * draw
            self._centre(self.samples)
        return np.array([self.samples[self.gaps], self.draw[self.gaps]])

    def improve(self, removal: Removal) -> None:
        guide = self.samples - removal.removed
        self.samples[self.gaps] -= _OVERSHOOT * removal.removed[self.gaps]
        self._centre(guide)
        noise = removal.settings.get("noise", 0)
        self._noise = noise if self._grid.offsets is None else max(noise, self._noise)
        self.draw = self.gaps * self._noise * self._random.standard_normal(len(self.gaps))

    def _centre(self, guide: Array) -> None:
        if self._grid.offsets is not None:
            self.centred = self._grid.centred(self._values, bridge(guide))
            self.samples = np.where(self.gaps, self.samples, self._grid.spread(self.centred))


def _roughly_cleaned(x: Array) -> tuple[Array, float]:
    """`x` through a Wiener filter for the white floor under its spectrum, and the deviation of that."""
    cosines = dct(x, norm="ortho")
    bands = np.array_split(cosines**2, min(len(x) // 64 + 1, 8))
    floor, power = min(map(np.median, bands)) / _MEDIAN_SQUARE, scipy.ndimage.uniform_filter1d(cosines**2, 33)
    return idct(cosines * (1 - floor / np.maximum(power, floor + 1e-300)), norm="ortho"), float(np.sqrt(floor))


def clean_filled(jobs: Sequence[ChannelJob], method: DenoiseMethod, grid: Grid) -> list[tuple[Removal, Array]]:
    """For each real channel, what goes from its cells, and how far each of its rows lies from its cell's value."""
    channels = [_Filled(job.samples, grid, i) for i, job in enumerate(jobs)]
    rounds = 2 if len(channels[0].gaps) > _LONG or channels[0].gaps.mean() < _MANY else 4
    if jobs[0].named_noise or jobs[0].noise is not None or not isinstance(method, WhiteNoiseMethod):
        # More than white noise will go, and the gaps must hold all else that the rows do.
        rounds = 1
    plain = [replace(job, repairs=Repairs()) for job in jobs]
    for done in range(rounds - 1):
        with progress.part(done, rounds):
            for channel, removal in zip(channels, _both_ways(plain, method, channels), strict=True):
                channel.improve(removal)
    with progress.part(rounds - 1, rounds):
        removals = _both_ways(jobs, method, channels)
    return [
        (removal, each.centred - each.samples[grid.cells]) for removal, each in zip(removals, channels, strict=True)
    ]


def _both_ways(jobs: Sequence[ChannelJob], method: DenoiseMethod, channels: Sequence[_Filled]) -> list[Removal]:
    """What goes from the channels' samples, in the mean over adding their draws and subtracting them."""
    signs = (1, -1) if any(channel.draw.any() for channel in channels) else (1,)
    found = []
    for done, sign in enumerate(signs):
        drawn = [
            replace(job, samples=c.samples + sign * c.draw, filled=True) for job, c in zip(jobs, channels, strict=True)
        ]
        with progress.part(done, len(signs)):
            found.append(clean_group(drawn, method))
    return [
        replace(first, removed=(first.removed + last.removed) / 2) if first.ok and last.ok else first
        for first, last in zip(found[0], found[-1], strict=True)
    ]
