"""Cleans a record that is full of short gaps, by filling them with what they might have held.

The gaps get their expected values, plus and minus a draw of what cannot be known of them, so that the method sees
ordinary noise, and the draw cancels in the mean of the two results. That mean gives better values for the next round.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.pieces import cut, join
from stillwave.core.prediction import expected_at
from stillwave.core.results import Removal
from stillwave.core.scaling import Scale, bridge, long_runs
from stillwave.denoising.channel import ChannelJob, clean_group
from stillwave.denoising.method import DenoiseMethod
from stillwave.denoising.repairs import Repairs
from stillwave.denoising.uneven.placing import Grid
from stillwave.denoising.whitened import WhiteNoiseMethod

_LONGEST_FILL = 40
_MODELS = ((2**14, 128, 6), (512, 24, 4))  # samples, order and refits: for steady tones, and then for what changes
_OVERSHOOT = 1.6  # a method moves a filled value only part of the way to where it will settle
_LONG = 2**17  # cells, above which time counts for more than the last tenths of a decibel
_NO_REPAIRS = Repairs(spikes=False, hum=False, mains=None, drift=None, advise=False)


def short_gaps(row: Array) -> Array:
    missing = np.isnan(row)
    return missing & ~long_runs(missing, _LONGEST_FILL + 1)


@dataclass(eq=False)
class _Filled:
    """A channel on its grid."""

    values: Array
    """Of the rows."""
    grid: Grid
    random: np.random.Generator

    def __post_init__(self) -> None:
        self.centred, self.samples = self.values, self.grid.spread(self.values)
        self.gaps, self.draw = short_gaps(self.samples), np.zeros(len(self.samples))
        self.samples[self.gaps] = bridge(self.samples)[self.gaps]
        self._recentre(self.samples)
        if self.gaps.any() and (scale := Scale.of(self.samples)).spread:
            expected, draw = _by_autoregression(bridge(scale.apply(self.samples)), self.gaps, self.random)
            self.samples[self.gaps], self.draw = scale.undo(expected[self.gaps]), scale.spread * draw
            self._recentre(self.samples)

    def improve(self, removal: Removal) -> None:
        self.samples[self.gaps] -= _OVERSHOOT * removal.removed[self.gaps]
        self._recentre(self.samples - np.where(self.gaps, 0, removal.removed))
        self.draw = self.gaps * removal.settings.get("noise", 0) * self.random.standard_normal(len(self.gaps))

    def _recentre(self, guide: Array) -> None:
        if self.grid.offsets is not None:
            self.centred = self.grid.centred(self.values, bridge(guide))
            self.samples = np.where(self.gaps, self.samples, self.grid.spread(self.centred))


def clean_filled(jobs: Sequence[ChannelJob], method: DenoiseMethod, grid: Grid) -> list[tuple[Removal, Array]]:
    """For each real channel, what goes from its cells, and how far each of its rows lies from its cell's value."""
    channels = [_Filled(job.samples, grid, np.random.default_rng(i)) for i, job in enumerate(jobs)]
    # The rounds need a method that takes out white noise alone, since the gaps must hold all else that the rows do.
    iterable = isinstance(method, WhiteNoiseMethod) and not jobs[0].named_noise and jobs[0].noise is None
    rounds = 1 if not iterable else 2 if len(channels[0].gaps) > _LONG or channels[0].gaps.mean() < 0.15 else 4
    plain = [replace(job, repairs=_NO_REPAIRS) for job in jobs]
    for done in range(rounds - 1):
        with progress.part(done, rounds):
            for channel, removal in zip(channels, _both_ways(plain, method, channels), strict=True):
                channel.improve(removal)
    with progress.part(rounds - 1, rounds):
        removals = _both_ways(jobs, method, channels)
    return [(removal, each.centred - each.samples[grid.cells]) for removal, each in zip(removals, channels, strict=True)]


def _both_ways(jobs: Sequence[ChannelJob], method: DenoiseMethod, channels: Sequence[_Filled]) -> list[Removal]:
    """What goes from the channels' samples, in the mean over adding their draws and subtracting them."""
    signs = (1, -1) if any(channel.draw.any() for channel in channels) else (1,)
    found = []
    for done, sign in enumerate(signs):
        drawn = [replace(job, samples=c.samples + sign * c.draw) for job, c in zip(jobs, channels, strict=True)]
        with progress.part(done, len(signs)):
            found.append(clean_group(drawn, method))
    return [
        replace(first, removed=(first.removed + last.removed) / 2) if first.ok and last.ok else first
        for first, last in zip(found[0], found[-1], strict=True)
    ]


def _by_autoregression(x: Array, gaps: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """The expected record and a draw of its error. Each model is refitted to a record with such a draw in its gaps."""
    found = []
    for length, order, refits in _MODELS:
        pieces = cut(len(x), length, min(length // 4, 2 * order + 128))
        for _ in range(refits):
            parts = [expected_at(x[piece], np.flatnonzero(gaps[piece]), order, random) for piece in pieces]
            expected, draw = (join(pieces, each) for each in zip(*parts, strict=True))
            x = expected + draw
        found.append((expected, draw))
    expected, draw = np.mean(found, axis=0)
    return expected, draw
