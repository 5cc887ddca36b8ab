"""`denoise(kind="eeg")`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from stillwave.core.notes import Note, Option
from stillwave.denoising.auto.method import Auto
from stillwave.denoising.method import Estimate, Trace
from stillwave.dsp.scaling import runs
from stillwave.noise.artefacts import Artefacts

_KEPT = Note(
    "Random noise was kept, as removing it would change the power of the brain's bands; ",
    Option("noise", "white"),
    " removes it.",
)
BAD_CHANNEL = "This may be a bad channel: its size is unlike the others'."


@dataclass(frozen=True)
class Eeg(Auto):
    """The default denoiser where the noise is named, and otherwise none. It points out bad channels and movements."""

    def run(self, group: Sequence[Trace]) -> list[Estimate]:
        first = group[0]
        assert first.fs
        named = first.named_noise or first.noise is not None
        estimates = super().run(group) if named else [Estimate(trace.samples, notes=(_KEPT,)) for trace in group]
        found = Artefacts.find([trace.scale.spread * trace.samples for trace in group], first.fs)
        events = {"doubtful": runs(found.samples)}
        return [
            replace(each, notes=(*each.notes, *[BAD_CHANNEL] * int(bad)), events={**each.events, **events})
            for each, bad in zip(estimates, found.channels, strict=True)
        ]
