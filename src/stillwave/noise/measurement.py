"""The one measurement of a channel's random noise, which `denoise`, `inspect` and `Denoiser` share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.defects import dead_samples
from stillwave.dsp.pieces import cut, join
from stillwave.dsp.scaling import long_runs
from stillwave.noise.flicker import flicker_sample
from stillwave.noise.floor import Floor

_OVERLAP = 1024
_SECTION = 2**19  # samples that share one noise colour and one learned model
_LONGEST_FILL = 1024  # shorter dead stretches stay in their section, to keep the signal's timing


@dataclass(frozen=True, eq=False)
class Noise:
    """A floor for each of the overlapping `sections` of `x[kept]`, measured on the samples that are not `dead`."""

    kept: Array | slice
    """All but the long gaps and flat stretches."""
    dead: Array
    """The short ones."""
    sections: list[slice]
    floors: list[Floor]

    @classmethod
    def measure(
        cls, x: Array, missing: Array | None = None, sample: Array | None = None, named: str | None = None
    ) -> "Noise":
        """The noise in `x`, blind or from a `sample` of it. `named` is the user's word for it, if any."""
        return cls.measure_each([(x, missing, sample)], named)[0]

    @classmethod
    def measure_each(
        cls, given: Sequence[tuple[Array, Array | None, Array | None]], named: str | None
    ) -> list["Noise"]:
        """`measure` for each `x`, `missing` and `sample`, which is quicker than one by one."""
        noises = [cls._laid_out(x, missing, sample, named) for x, missing, sample in given]
        blind = [
            live
            for noise, (x, _, _) in zip(noises, given, strict=True)
            if not noise.floors
            for live in noise._live_parts(x)
        ]
        found = iter(Floor.measure_each(blind, named))
        return [replace(noise, floors=noise.floors or [next(found) for _ in noise.sections]) for noise in noises]

    @classmethod
    def _laid_out(cls, x: Array, missing: Array | None, sample: Array | None, named: str | None) -> "Noise":
        """With floors only where a sample gives them."""
        # Few counts, and a coarse converter, rest on one value for long, and are live all the same.
        flicker = None if named == "counts" else flicker_sample(x)
        missing = np.zeros(len(x), bool) if missing is None else missing
        dead = dead_samples(x, missing) if flicker is None and named != "counts" else missing
        sample = flicker if sample is None else sample
        kept = ~long_runs(dead, _LONGEST_FILL) if dead.any() else slice(None)
        sections = cut(len(dead[kept]), _SECTION, _OVERLAP)
        return cls(kept, dead[kept], sections, [] if sample is None else [Floor.from_sample(sample)] * len(sections))

    def _live_parts(self, x: Array) -> list[Array]:
        x = x[self.kept]
        return [x[at][~self.dead[at]] if self.dead[at].any() else x[at] for at in self.sections]

    def placed_floors(self) -> list[Floor]:
        """The `floors`, with their times counted over the dead samples too."""
        return [
            floor if floor.steady else floor.placed_at(np.flatnonzero(~self.dead[at]))
            for floor, at in zip(self.floors, self.sections, strict=True)
        ]

    def deviations(self) -> Array:
        """The noise's deviation at each sample of `x`. Across long gaps it changes evenly."""
        sections = zip(self.placed_floors(), self.sections, strict=True)
        found = join(self.sections, [floor.deviation * floor.levels(at.stop - at.start) for floor, at in sections])
        if isinstance(self.kept, slice):
            return found
        everywhere = np.arange(len(self.kept))
        return np.interp(everywhere, everywhere[self.kept], found) if len(found) else np.zeros(len(everywhere))

    @property
    def deviation(self) -> float:
        return float(np.sqrt(np.mean([floor.deviation**2 for floor in self.floors])))

    @property
    def typical(self) -> Floor:
        return sorted(self.floors, key=lambda floor: floor.deviation)[len(self.floors) // 2]

    @property
    def steady(self) -> bool:
        return all(floor.steady for floor in self.floors)
