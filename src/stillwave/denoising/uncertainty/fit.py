"""How far a cleaned record may lie from the truth, found by cleaning it again under new noise.

Only the default methods come near the mean of all signals that the record allows, so they are the ones that are run.
The output of any other lies further from the truth by its own distance from theirs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.data.containers import Signals, as_samples
from stillwave.data.results import Removal
from stillwave.denoising.stages.plan import Plan
from stillwave.denoising.uncertainty.noise_model import NoiseModel
from stillwave.nets.error_finder import standard_errors

_DRAWS = 32
_MOST_DRAWN = 2**22  # samples of all channels: their draws then take 1 GB


@dataclass(frozen=True, eq=False)
class Fit:
    """The `best` estimate of the signal in the `records`, which a default method has `found` by this `plan`."""

    plan: Plan
    records: Signals
    best: Sequence[Array]
    found: Sequence[Removal]

    @cached_property
    def noises(self) -> list[NoiseModel]:
        plan, models = self.plan, []
        for i, (record, found) in enumerate(zip(self.records.rows, self.found, strict=True)):
            named = "coloured" if plan.method.needs_its_signal else plan.named_noise  # it takes all that is no beat
            sigma = plan.sigmas[i] if plan.sigmas else None
            models.append(NoiseModel.of(record, self._truth(i), found, named, plan.samples[i], sigma))
        return models

    def check_measured(self) -> None:
        if all(np.isnan(noise.deviations).all() for noise in self.noises):
            unknown = "no noise could be told from the signal, so its size is not known; state it in "
            raise InputError(unknown, Option("sigma"), ", or name it in ", Option("noise"))

    def errors(self, signals: Sequence[Array]) -> list[Array]:
        """The standard error of each sample of these estimates."""
        self.check_measured()
        errors = []
        for i, (noise, miss) in enumerate(zip(*self.trial(0), strict=True)):
            best, error = self.best[i], self.noises[i].deviations + 0 * self.best[i].real
            found, live, axis = self.found[i], np.flatnonzero(error > 0), self.records.axes[i]
            live = live[axis.values[live].argsort(kind="stable")] if axis else live
            if found.ok and len(live) and ("noise" in found.settings or self.plan.method.needs_its_signal):
                parts = (np.real, np.imag) if np.iscomplexobj(best) else (np.real,)
                each, rows = error[live] / np.sqrt(len(parts)), np.array([best, noise, np.nan_to_num(miss)])[:, live]
                error[live] = np.hypot.reduce(
                    [standard_errors(x, each, *rest) for x, *rest in (part(rows) for part in parts)]
                )
            if found.repair_error is not None:
                error = np.where(found.repair_error > 0, np.hypot(np.nan_to_num(error), found.repair_error), error)
            errors.append(np.hypot(error, np.abs(signals[i] - best)))
        return errors

    def interval(self, figure: Callable[[Sequence[Array]], Any], level: float) -> tuple[Any, Any]:
        """A bootstrap interval for a `figure` of the true rows. The bias is taken off, and trusted only roughly."""
        value = as_samples(figure(self.best), "the figure")
        values = np.array([figure(rows) for rows in self._draws], value.dtype)
        bias = values.mean(axis=0) - value
        half = special.stdtrit(_DRAWS - 1, (1 + level) / 2) * np.hypot(values.std(axis=0, ddof=1), bias)
        return value - bias - half, value - bias + half

    @cached_property
    def _draws(self) -> list[list[Array]]:
        if (count := sum(map(len, self.best))) > _MOST_DRAWN:
            raise InputError(
                f"an interval cleans the record {_DRAWS} times, and takes at most {_MOST_DRAWN:,} samples, but x has "
                f"{count:,}; clean only the stretch and the channels that the figure needs"
            )
        self.check_measured()
        draws, rng = [], np.random.default_rng(0)
        repairs = [0 if each.repair_error is None else each.repair_error for each in self.found]
        for seed in range(_DRAWS):
            with progress.part(seed, _DRAWS):
                misses = self.trial(seed)[1]
            shift = rng.standard_normal()  # the samples of a repaired stretch err together
            draws.append(
                [best + miss + shift * each for best, miss, each in zip(self.best, misses, repairs, strict=True)]
            )
        return draws

    def trial(self, seed: int) -> tuple[list[Array], list[Array]]:
        """New noise for each channel, and the error that is left when the best estimate is cleaned of it."""
        rng = np.random.default_rng([seed, _DRAWS])  # unlike any seed that a user's own simulation is likely to have
        noises = [model.draw(row, rng) for model, row in zip(self.noises, self.best, strict=True)]
        rows = [(self._truth(i) + noise).astype(self.best[i].dtype) for i, noise in enumerate(noises)]
        again = self.plan.clean(replace(self.records, rows=rows))
        return noises, [row - each.removed - best for row, each, best in zip(rows, again, self.best, strict=True)]

    def _truth(self, i: int) -> Array:
        """What a trial takes for the record without its noise."""
        baseline = self.found[i].baseline
        return self.best[i] if baseline is None else self.best[i] + baseline
