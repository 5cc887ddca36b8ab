"""`stillwave separate`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import typer

from stillwave.cli import options as o
from stillwave.cli.job import Job, Treated
from stillwave.core.errors import InputError

if TYPE_CHECKING:
    from stillwave.data.recording import Recording
    from stillwave.separation import Separated

_PEAK = 0.9


def separate(
    context: typer.Context,
    inputs: o.Inputs,
    output: o.Output = None,
    kind: Annotated[str | None, o.option("KIND", "eeg or foetal: label the sources of a raw file.", "--kind")] = None,
    remove: Annotated[
        str | None, o.option("0,2|eyes", "Write the channels without these sources, in place of the sources.")
    ] = None,
    sources: Annotated[int | None, o.option("N", "How many sources to find.")] = None,
    method: o.Method = None,
    settings: o.Settings = None,
    fs: o.Rate = None,
    channels: o.Channels = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    time: o.Time = None,
    by: o.By = None,
    na_values: o.NaValues = None,
    report: o.Report = None,
    events: o.Events = None,
    json: o.Json = False,
    force: o.Force = False,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
) -> int:
    """Split several channels into the sources that they mix."""
    from stillwave.cli import choices, running

    words = [] if remove is None else [word.strip() for word in remove.split(",")]
    unwanted = tuple(int(word) if word.isdecimal() else word for word in words)
    task = Separate(method or "auto", choices.parse_settings(settings), channels, sources, unwanted, kind)
    return running.start(task, context)


@dataclass(frozen=True)
class Separate:
    method: str
    settings: dict[str, Any]
    channels: str | None
    sources: int | None
    remove: tuple[int | str, ...]
    kind: str | None

    verb: ClassVar[str] = "separate"

    @property
    def suffix(self) -> str:
        """Looking at the sources and then removing some must not write to one file."""
        return "clean" if self.remove else "sources"

    def check(self) -> None:
        from stillwave.core.kinds import spelling
        from stillwave.separation import KINDS

        self._method()
        labels = KINDS.named(self.kind).labels if self.kind is not None else ()
        for word in self.remove:
            if isinstance(word, str) and spelling(word) not in labels:
                words = (
                    f"or {', '.join(labels)}"
                    if labels
                    else "or a label with its --kind, as in --kind eeg --remove eyes"
                )
                raise InputError(f"--remove has {word!r}; give the numbers of sources, such as 0,2, {words}")

    def files(self) -> list[Path]:
        return []

    def apply(self, recording: "Recording", job: Job) -> Treated:
        from stillwave.cli import choices
        from stillwave.report.numbers import loadings
        from stillwave.separation import separate

        channels = choices.named(recording, self.channels) if self.channels else None
        result = separate(recording, kind=self.kind, method=self._method(), sources=self.sources, channels=channels)
        removed, mixed, notes = result.numbers(self.remove), recording.select(*result.channels), []
        if self.remove:
            output = result.without(removed)
            notes += [f"No source is labelled {word}." for word in self.remove if not result.numbers(word)]
        else:
            output = _with_sources(recording, result, job.target, notes)
        strongest = abs(loadings(result.mixing, result.labels)).argmax(axis=0).tolist()
        figures = [
            {"source": i, "reliability": score, "strongest_in": mixed[strongest[i]].name, "removed": i in removed}
            | ({"label": result.labels[i]} if self.kind else {})
            for i, score in enumerate(result.reliability)
        ]
        return Treated(output, result, figures, notes, without=removed)

    def _method(self) -> Any:
        from stillwave.cli.choices import build
        from stillwave.separation import METHODS

        return build(METHODS, self.method, self.settings)


def _with_sources(recording: "Recording", result: "Separated", target: Path, notes: list[str]) -> "Recording":
    """The sources in place of the channels that they came from."""
    from stillwave.data.recording import Channel
    from stillwave.io.formats import writable
    from stillwave.io.steps import extent

    sources, positions = result.sources, result.channels
    if writable(target).module == "audio":
        sources = sources * [[_PEAK / (max(map(abs, extent(row))) or 1)] for row in sources]
        notes.append(f"Each source is scaled to a peak of {_PEAK}, to be played.")
    names = [f"{label or 'source'} {i}" for i, label in enumerate(result.labels)]
    found = [Channel(name, row, result.fs) for name, row in zip(names, sources, strict=True)]
    rest = [channel for i, channel in enumerate(recording.channels) if i not in positions]
    return replace(recording, channels=rest[: positions[0]] + found + rest[positions[0] :])
