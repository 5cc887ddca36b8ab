"""Cleans a record that is full of short gaps, by filling them with what they might have held.

The gaps get a guess at their signal, plus and minus a draw of noise, so that the method sees an ordinary record, and
the draw cancels in the mean of the two results. That mean is the guess for the next round.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.data.results import Removal
from stillwave.denoising.classical.wavelet import Wavelet
from stillwave.denoising.method import DenoiseMethod
from stillwave.denoising.stages.channel import ChannelJob, clean_group
from stillwave.denoising.stages.repairs import Repairs
from stillwave.denoising.stages.uneven.placing import Grid
from stillwave.denoising.whitened import WhiteNoiseMethod
from stillwave.dsp.median import running_median
from stillwave.dsp.pieces import cut, join
from stillwave.dsp.prediction import expected_at
from stillwave.dsp.scaling import Scale, bridge
from stillwave.noise.spikes import NARROW

_MODELS = ((2**14, 128, 6), (512, 24, 4))  # samples, order and refits: for steady tones, and then for what changes
_HIGH_JUMPS = 0.98  # a quantile. Lost rows leave jumps in a fast signal, and a spike must be twice as high.
_LONG = 2**17  # cells, above which time counts for more than the last tenths of a decibel
_MANY = 0.15  # of the cells are gaps


def clean_filled(
    jobs: Sequence[ChannelJob], method: DenoiseMethod, grid: Grid, gaps: Array
) -> tuple[list[Removal], Array]:
    """What goes from the cells of real channels, and how far each of their rows lies from its cell's value."""
    rows, rng = np.array([job.samples for job in jobs], float), np.random.default_rng(0)
    rounds = 2 if gaps.shape[1] > _LONG or gaps.mean() < _MANY else 4
    if jobs[0].named_noise or not isinstance(method, WhiteNoiseMethod):
        rounds = 1  # more than white noise will go, and the gaps must hold all else that the rows do
    plain = [replace(job, repairs=Repairs(), named_noise=None) for job in jobs]
    calm = list(map(_without_spikes, rows))
    found = clean_group([replace(job, samples=row) for job, row in zip(plain, calm, strict=True)], Wavelet())
    guesses, draws = np.stack(list(map(partial(_predicted, grid, rng), calm, gaps, found)), axis=1)
    for done in range(rounds):
        asked, values = (jobs, rows) if done == rounds - 1 else (plain, calm)
        centred = np.array(list(map(grid.centred, values, map(bridge, guesses))))
        cells = np.where(gaps, guesses, list(map(grid.spread, centred)))
        with progress.part(done, rounds):
            found = _both_ways(asked, method, cells, draws)
        guesses = cells - [each.removed for each in found]
        draws = gaps * [[each.settings.get("noise", 0)] for each in found] * rng.standard_normal(gaps.shape)
    return found, centred - cells[:, grid.cells]


def _without_spikes(row: Array) -> Array:
    """They would ring into the gaps beside them."""
    median = running_median(whole := bridge(row), 2 * NARROW + 1)
    return np.where(np.abs(row - median) > 2 * np.quantile(np.abs(np.diff(whole)), _HIGH_JUMPS), median, row)


def _predicted(grid: Grid, rng: np.random.Generator, row: Array, gaps: Array, found: Removal) -> tuple[Array, Array]:
    """A first guess at each cell, and a draw of its error in the gaps, by autoregression refitted to the last draw."""
    scale = Scale.of(row)
    # Lines between noisy rows make the floor seem to fall, and where gaps are regular no refit undoes that.
    # So the start is what was `found` to be their signal, with the rows taken as even.
    row, guess = scale.apply(row), bridge(grid.spread(scale.apply(row - found.removed)))
    draw = gaps * found.settings.get("noise", 0) / (scale.spread or 1) * rng.standard_normal(len(gaps))
    by_model = []
    for length, order, refits in _MODELS:
        pieces = cut(len(gaps), length, 4 * order)
        for _ in range(refits):
            x = bridge(np.where(gaps, guess + draw, grid.spread(grid.centred(row, guess))))
            parts = [expected_at(x[piece], np.flatnonzero(gaps[piece]), order, rng) for piece in pieces]
            guess, draw = (join(pieces, each) for each in zip(*parts, strict=True))
        by_model.append((guess, draw))
    guess, draw = np.mean(by_model, axis=0)
    if grid.offsets is not None:  # nearly regular gaps set the floor that is found, so theirs must be whole
        draw *= np.sqrt(len(by_model))
    return scale.undo(guess), scale.spread * draw


def _both_ways(jobs: Sequence[ChannelJob], method: DenoiseMethod, cells: Array, draws: Array) -> list[Removal]:
    """What goes from the `cells`, in the mean over adding the `draws` and subtracting them."""
    more, less = (
        clean_group([replace(job, samples=row, filled=True) for job, row in zip(jobs, rows, strict=True)], method)
        for rows in (cells + draws, cells - draws)
    )
    return [
        replace(first, removed=(first.removed + last.removed) / 2) if first.ok and last.ok else first
        for first, last in zip(more, less, strict=True)
    ]
