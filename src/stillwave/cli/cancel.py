"""`stillwave cancel`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import typer

from stillwave.cli import options as o
from stillwave.cli.job import Job, Treated, cleaning_figures
from stillwave.core.errors import InputError

if TYPE_CHECKING:
    from stillwave.data.recording import Recording


def cancel(
    context: typer.Context,
    inputs: o.Inputs,
    reference: Annotated[
        list[str],
        o.option("FILE_OR_CHANNEL", "What hears the interference: channels of the input (A,B), FILE, or FILE:A,B."),
    ],
    output: o.Output = None,
    kind: Annotated[str | None, o.option("KIND", "ppg: a pulse wave, against accelerometers.", "--kind")] = None,
    method: o.Method = None,
    settings: o.Settings = None,
    model: o.Model = None,
    taps: o.Taps = None,
    delay: Annotated[int | None, o.option("N", "By how many samples the reference comes first.")] = None,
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
    """Take out the interference that a reference hears."""
    from stillwave.cli import choices, running

    choices.check_alone(model, method, settings)
    references = tuple(map(_located, reference))
    model = model and str(Path(model).absolute())
    task = Cancel(references, method or "auto", choices.parse_settings(settings), model, channels, taps, delay, kind)
    return running.start(task, context)


def _located(word: str) -> tuple[str | None, str | None]:
    """The file, or None for the input itself, and the channels, or None for all."""
    file, _, listed = word.rpartition(":")
    if Path(word).is_file():
        return str(Path(word).absolute()), None
    return (str(Path(file).absolute()), listed) if Path(file).is_file() else (None, word)


@dataclass(frozen=True)
class Cancel:
    references: tuple[tuple[str | None, str | None], ...]
    method: str
    settings: dict[str, Any]
    model: str | None
    channels: str | None
    taps: int | None
    delay: int | None
    kind: str | None

    verb: ClassVar[str] = "cancel"

    def check(self) -> None:
        from stillwave.cancelling import METHODS

        METHODS.listed(self.method)

    def files(self) -> list[Path]:
        return [Path(name) for name in (self.model, *(file for file, _ in self.references)) if name]

    def apply(self, recording: "Recording", job: Job) -> Treated:
        from stillwave.cancelling import cancel
        from stillwave.cli import choices
        from stillwave.data.recording import Channel, Recording

        heard: list[Channel] = []
        inside, sources = [], []
        for file, listed in self.references:
            holder = choices.read_second(file, job.hints) if file else recording
            try:
                positions = choices.named(holder, listed) if listed else list(range(len(holder.channels)))
            except InputError as error:
                raise InputError(f"--reference {listed} is not a file, and {error}") from None
            heard += holder.select(*positions).channels
            sources += holder.details["sources"]
            inside += positions if holder.details["sources"] == recording.details["sources"] else []
        positions, notes = choices.chosen(recording, self.channels, besides=inside)
        if not positions or set(positions) & set(inside):
            raise InputError("a channel cannot be its own reference; name different ones in --reference and --channels")
        noisy = recording.select(*positions)
        result = cancel(
            noisy,
            Recording(heard),
            method=self._method(noisy[0].fs),
            kind=self.kind,
            taps=self.taps,
            delay=self.delay,
            channels=None if self.kind and not self.channels else range(len(positions)),
        )
        cleaned = choices.merged(recording, positions, result.signal)
        return Treated(cleaned, result, cleaning_figures(noisy, result.removed), notes, sources)

    def _method(self, fs: float | None) -> Any:
        from stillwave.adaptive import load
        from stillwave.cancelling import METHODS
        from stillwave.cli.choices import build

        if self.model:
            return load(self.model)
        return build(METHODS, self.method, self.settings, fs=fs, taps=self.taps) if self.settings else self.method
