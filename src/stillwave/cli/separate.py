"""`stillwave separate`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import typer

from stillwave.cli import options as o
from stillwave.cli.job import Job, Treated
from stillwave.core.errors import InputError

if TYPE_CHECKING:
    from stillwave.core.arrays import Array
    from stillwave.core.recording import Recording

_PEAK = 0.9


def separate(
    context: typer.Context,
    inputs: o.Inputs,
    output: o.Output = None,
    remove: Annotated[
        str | None, o.option("0,2", "Write the channels without these sources, in place of the sources.")
    ] = None,
    sources: Annotated[int | None, o.option("N", "How many sources to find.")] = None,
    method: o.Method = None,
    settings: o.Settings = None,
    fs: o.Rate = None,
    channels: o.Channels = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    report: o.Report = None,
    json: o.Json = False,
    force: o.Force = False,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
) -> int:
    """Split several channels into the sources that they mix."""
    from stillwave.cli import choices, running

    numbers = [] if remove is None else [number.strip() for number in remove.split(",")]
    if not all(number.isdecimal() for number in numbers):
        raise InputError(f"--remove is {remove!r}; give the numbers of sources, such as 0,2")
    task = Separate(method or "auto", choices.parse_settings(settings), channels, sources, tuple(map(int, numbers)))
    return running.start(task, context)


@dataclass(frozen=True)
class Separate:
    method: str
    settings: dict[str, Any]
    channels: str | None
    sources: int | None
    remove: tuple[int, ...]

    verb: ClassVar[str] = "separate"

    @property
    def suffix(self) -> str:
        """Looking at the sources and then removing some must not write to one file."""
        return "clean" if self.remove else "sources"

    def check(self) -> None:
        self._method()

    def files(self) -> list[Path]:
        return []

    def apply(self, recording: "Recording", job: Job) -> Treated:
        from stillwave.cli import choices
        from stillwave.report.numbers import strongest_channels
        from stillwave.separation import separate

        positions, notes = choices.chosen(recording, self.channels)
        mixed = recording.select(*positions)
        result = separate(mixed, method=self._method(), sources=self.sources, channels=range(len(positions)))
        if self.remove:
            output = choices.merged(recording, positions, result.without(self.remove))
        else:
            output = _with_sources(recording, positions, result.sources, job.target, notes)
        strongest = strongest_channels(result.mixing, [channel.samples for channel in mixed.channels])
        figures = [
            {"source": i, "reliability": score, "strongest_in": mixed[strongest[i]].name, "removed": i in self.remove}
            for i, score in enumerate(result.reliability)
        ]
        return Treated(output, result, figures, notes, without=self.remove)

    def _method(self) -> Any:
        from stillwave.cli.choices import build
        from stillwave.separation import METHODS

        return build(METHODS, self.method, self.settings)


def _with_sources(
    recording: "Recording", positions: list[int], sources: "Array", target: Path, notes: list[str]
) -> "Recording":
    """The sources in place of the channels that they came from."""
    from stillwave.core.recording import Channel
    from stillwave.io.formats import writable
    from stillwave.io.steps import extent

    if writable(target).module == "audio":
        sources = sources * [[_PEAK / (max(map(abs, extent(row))) or 1)] for row in sources]
        notes.append(f"Each source is scaled to a peak of {_PEAK}, to be played.")
    found = [Channel(f"source {i}", row, recording[positions[0]].fs) for i, row in enumerate(sources)]
    rest = [channel for i, channel in enumerate(recording.channels) if i not in positions]
    return replace(recording, channels=rest[: positions[0]] + found + rest[positions[0] :])
