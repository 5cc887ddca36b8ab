"""What was asked of `denoise`, apart from the samples, so that it can be done again to other samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pkgutil import resolve_name

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.notes import Note, Option
from stillwave.data.containers import Signals
from stillwave.data.recording import Axis
from stillwave.data.results import Removal
from stillwave.data.units import angle_period
from stillwave.denoising.kind import DenoiseKind
from stillwave.denoising.method import DenoiseMethod
from stillwave.denoising.stages.annotated import clean_as_annotated
from stillwave.denoising.stages.channel import ChannelJob
from stillwave.denoising.stages.damage import clean_damaged
from stillwave.denoising.stages.known_noise import clean_known
from stillwave.denoising.stages.ranges import is_wrapped, unwrapped
from stillwave.denoising.stages.repairs import Repairs
from stillwave.denoising.table import METHODS
from stillwave.dsp.scaling import Scale
from stillwave.noise.floor import SHORTEST

_STIFF = Note("Removed a stiff baseline; a width in ", Option("drift"), " lets it follow finer humps.")


def default_method(kind: DenoiseKind) -> DenoiseMethod:
    return resolve_name(kind.job)() if kind.job else METHODS.resolve("auto")[1]


def with_angles_unwrapped(signals: Signals) -> Signals:
    turns = zip(signals.rows, map(angle_period, signals.units), strict=True)
    return replace(
        signals, rows=[unwrapped(row, turn) if turn and is_wrapped(row, turn) else row for row, turn in turns]
    )


@dataclass(frozen=True, eq=False)
class Plan:
    kind: DenoiseKind
    method: DenoiseMethod
    named_noise: str | None
    together: bool
    repairs: Mapping[float | None, Repairs]
    """For each rate that the kind allows."""
    samples: Sequence[Array | None]
    """Of each channel's noise."""
    sigmas: Sequence[Array]
    """Each channel's stated deviation, or one for each of its samples. Empty where none is stated."""
    baseline: float | None
    """The finest scale that the baseline may follow, where it is to go."""

    def clean(self, signals: Signals) -> list[Removal]:
        found, groups = dict[int, Removal](), signals.groups()
        for done, members in enumerate(groups):
            with progress.part(done, len(groups)):
                found.update(zip(members, self._clean_group(signals, members), strict=True))
        return [found[i] for i in range(len(signals.rows))]

    def _clean_group(self, signals: Signals, members: Sequence[int]) -> list[Removal]:
        fs, axis, rows = signals.rates[members[0]], signals.axes[members[0]], [signals.rows[i] for i in members]
        if fs not in self.repairs:
            note = f"Left as it is: {fs:g} Hz is too slow for kind {self.kind.name!r}."
            return [Removal(np.zeros_like(row), notes=(note,), ok=False) for row in rows]
        jobs = [
            ChannelJob(row, fs, self.samples[i], self.repairs[fs], self.named_noise, self.together, self.kind)
            for i, row in zip(members, rows, strict=True)
        ]
        annotated = partial(clean_as_annotated, signals=signals, members=members)

        def clean(given: Sequence[ChannelJob]) -> list[Removal]:
            if self.sigmas:
                found = clean_known(given, [self.sigmas[i] for i in members], self.method, annotated)
            else:
                found = annotated(given, self.method)
            if finest := self.baseline:
                return [
                    _less_baseline(job.samples, each, axis, fs, finest) for job, each in zip(given, found, strict=True)
                ]
            return found

        return clean_damaged(jobs, clean, axis, signals.trials)


def _less_baseline(row: Array, found: Removal, axis: Axis | None, fs: float | None, finest: float) -> Removal:
    from stillwave.noise.baseline import baseline  # slow to import

    known, cleaned = ~np.isnan(row), row - found.removed
    places, scale = (axis.values if axis else np.arange(len(row)) / (fs or 1))[known], Scale.of(cleaned)
    if len(places) < SHORTEST:
        return found
    curve, x = np.full_like(row, np.nan), scale.apply(cleaned[known])
    imaginary = 1j * baseline(x.imag, places, finest) if np.iscomplexobj(x) else 0
    curve[known] = scale.undo(baseline(x.real, places, finest) + imaginary)
    notes = (*found.notes, _STIFF if finest == np.inf else f"Removed the baseline, down to a scale of {finest:g}.")
    return replace(found, removed=found.removed + curve, baseline=curve, notes=notes, ok=True)
