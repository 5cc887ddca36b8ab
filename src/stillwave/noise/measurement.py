"""The one measurement of a channel's random noise, which `denoise`, `inspect` and `Denoiser` share."""

from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads
from stillwave.data.defects import dead_samples
from stillwave.dsp.pieces import cut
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
    """The short ones. A stretch that is far cleaner than the floor allows counts as one too."""
    sections: list[slice]
    floors: list[Floor]

    @classmethod
    def measure(
        cls, x: Array, missing: Array | None = None, sample: Array | None = None, named: str | None = None
    ) -> "Noise":
        """The noise in `x`, blind or from a `sample` of it. `named` is the user's word for it, if any."""
        # Few counts, and a coarse converter, rest on one value for long, and are live all the same.
        flicker = None if named == "counts" else flicker_sample(x)
        missing = np.zeros(len(x), bool) if missing is None else missing
        dead = dead_samples(x, missing) if flicker is None and named != "counts" else missing
        sample = flicker if sample is None else sample
        noise = cls._outside(dead, x, sample, named, in_parts=True)
        if any(floor.no_room is not None for floor in noise.floors):
            dead, places = dead.copy(), np.arange(len(x))[noise.kept]
            for at, floor in zip(noise.sections, noise.floors, strict=True):
                if floor.no_room is not None:
                    dead[places[at][~noise.dead[at]][floor.no_room]] = True
            noise = cls._outside(dead, x, sample, named, in_parts=False)
        return noise

    @classmethod
    def _outside(cls, dead: Array, x: Array, sample: Array | None, named: str | None, in_parts: bool) -> "Noise":
        kept = ~long_runs(dead, _LONGEST_FILL) if dead.any() else slice(None)
        x, dead = x[kept], dead[kept]
        sections = cut(len(x), _SECTION, _OVERLAP)
        if sample is not None:
            return cls(kept, dead, sections, [Floor.from_sample(sample)] * len(sections))

        def floor(at: slice) -> Floor:
            return Floor.measure(x[at][~dead[at]] if dead[at].any() else x[at], named, in_parts)

        return cls(kept, dead, sections, in_threads(floor, sections))

    @property
    def deviation(self) -> float:
        return float(np.sqrt(np.mean([floor.deviation**2 for floor in self.floors])))

    @property
    def typical(self) -> Floor:
        return sorted(self.floors, key=lambda floor: floor.deviation)[len(self.floors) // 2]

    @property
    def steady(self) -> bool:
        return all(floor.steady for floor in self.floors)
