"""`stillwave denoise`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import typer

from stillwave.cli import options as o
from stillwave.cli.job import Job, Treated, cleaning_figures
from stillwave.core.errors import InputError, check_count
from stillwave.core.kinds import spelling
from stillwave.core.notes import Option, parts_of

if TYPE_CHECKING:
    from stillwave.data.recording import Channel, Recording
    from stillwave.denoising.result import Denoised

_SPAN = re.compile(r"(\d*\.?\d*)s?(?::|-|\.\.)(\d*\.?\d*)s?")
_LEAST_PLAUSIBLE_RATE = 10


def denoise(
    context: typer.Context,
    inputs: o.Inputs,
    output: o.Output = None,
    kind: Annotated[
        str | None, o.option("KIND", "ecg, ppg, eeg, emg, speech, vibration or spectrum.", "--kind")
    ] = None,
    method: o.Method = None,
    settings: o.Settings = None,
    model: o.Model = None,
    fs: o.Rate = None,
    channels: o.Channels = None,
    strength: Annotated[float, o.option("S", "0 changes nothing, and 1 is the default.")] = 1.0,
    noise: Annotated[
        str | None,
        o.option("WHAT", "white, coloured, bursts, counts or all; or noise alone: a file, or seconds such as 0:2.5."),
    ] = None,
    sigma: Annotated[
        str | None, o.option("SIZE", "The noise's known deviation: a number, or the column that holds it. Or A,B.")
    ] = None,
    hum: Annotated[bool | None, typer.Option(help="Remove mains hum. [default: as --kind says]")] = None,
    hum_hz: Annotated[float | None, o.option("HZ", "Remove hum of this frequency.")] = None,
    drift: Annotated[
        bool | None, typer.Option(help="Remove slow drift, or a spectrum's baseline. [default: as --kind says]")
    ] = None,
    drift_hz: Annotated[
        float | None,
        o.option(
            "N",
            "Remove drift below N Hz, or a spectrum's baseline down to humps N wide.",
            "--drift-hz",
            "--drift-scale",
        ),
    ] = None,
    spikes: Annotated[bool | None, typer.Option(help="Repair spikes and clicks. [default: keep them]")] = None,
    spike_width: Annotated[int | None, o.option("N", "Repair spikes up to N samples wide.")] = None,
    fill: Annotated[bool, typer.Option("--fill", help="Estimate what the gaps held.")] = False,
    declip: Annotated[bool, typer.Option("--declip", help="Estimate the peaks that were clipped.")] = False,
    together: Annotated[
        bool | None, typer.Option("--together/--apart", help="Let channels help one another. [default: an ECG's leads]")
    ] = None,
    errors: Annotated[bool, typer.Option("--errors", help="Add each channel's standard error to the output.")] = False,
    derivative: Annotated[int | None, o.option("N", "Add each channel's derivative of order N to the output.")] = None,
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
    """Take random noise out of each channel."""
    from stillwave.cli import choices, running
    from stillwave.denoising.kind import NOISES

    choices.check_alone(model, method, settings)
    keywords = {
        "kind": kind and kind.lower(),
        "strength": strength,
        "hum": hum if hum_hz is None else hum_hz,
        "drift": drift if drift_hz is None else drift_hz,
        "spikes": spikes if spike_width is None else spike_width,
        "fill": fill,
        "declip": declip,
        "together": together,
    }
    if noise and spelling(noise) in NOISES:
        keywords["noise"], noise = noise, None
    elif noise and Path(noise).exists():
        noise = str(Path(noise).absolute())
    elif noise and not _SPAN.fullmatch(noise):
        raise InputError(
            f"--noise is {noise!r}, which is neither a file nor a span; give one of {', '.join(NOISES)}, "
            "a file, or seconds such as 0:2.5"
        )
    with suppress(ValueError):
        keywords["sigma"], sigma = sigma and float(sigma), None
    model = model and str(Path(model).absolute())
    task = Denoise(
        method or "auto", choices.parse_settings(settings), model, channels, noise, keywords, sigma, errors, derivative
    )
    return running.start(task, context)


@dataclass(frozen=True)
class Denoise:
    method: str
    settings: dict[str, Any]
    model: str | None
    channels: str | None
    noise: str | None
    keywords: dict[str, Any]
    sigma_columns: str | None = None
    errors: bool = False
    derivative: int | None = None

    verb: ClassVar[str] = "denoise"

    @property
    def by_channel(self) -> bool:
        """Whether each channel's output depends on that channel alone."""
        from stillwave.denoising.table import KINDS

        together, kind = self.keywords["together"], self.keywords["kind"]
        pooled = kind and KINDS.named(kind).together if together is None else together
        from_file = self.noise and not _SPAN.fullmatch(self.noise)
        return not (pooled or from_file or self.sigma_columns or self.errors or self.derivative)

    def check(self) -> None:
        from stillwave.denoising.result import HIGHEST_ORDER

        self._method()
        if self.derivative is not None:
            check_count("--derivative", self.derivative, 1, HIGHEST_ORDER)

    def files(self) -> list[Path]:
        return [Path(name) for name in (self.model, self.noise) if name and not _SPAN.fullmatch(name)]

    def apply(self, recording: "Recording", job: Job, given: Sequence[int] = ()) -> Treated:
        from stillwave.cli import choices
        from stillwave.denoising import denoise

        stated = (
            [recording.position(name.strip()) for name in self.sigma_columns.split(",")] if self.sigma_columns else []
        )
        positions, notes = (list(given), []) if given else choices.chosen(recording, self.channels, stated)
        noisy = recording.select(*positions)
        self._check_rate(noisy)
        if recording.rate_assumed and self.keywords["kind"] == "spectrum":  # that column was no time after all
            noisy = choices.at_rate(noisy, None)
            recording = replace(
                recording, notes=[note for note in recording.notes if Option("fs") not in parts_of(note)]
            )
        noise, sources = None, []
        if self.noise and (span := _SPAN.fullmatch(self.noise)):
            noise = _stretch(noisy, span)
        elif self.noise:
            noise = choices.read_second(self.noise, job.hints)
            sources, names = noise.details["sources"], [channel.name for channel in noisy.channels]
            if set(names) <= {channel.name for channel in noise.channels}:
                noise = noise.select(*names)
        keywords = {"noise": noise, **self.keywords}
        if stated:
            keywords["sigma"] = recording.select(*stated) if len(stated) > 1 else recording[stated[0]].samples
        result = denoise(noisy, method=self._method(), channels=range(len(positions)), **keywords)
        cleaned = choices.merged(recording, positions, result.signal)
        cleaned = replace(cleaned, channels=[*cleaned.channels, *self._added(result)])
        return Treated(cleaned, result, cleaning_figures(noisy, result.removed), notes, sources)

    def _added(self, result: "Denoised") -> list["Channel"]:
        added = {"error": result.error} if self.errors else {}
        if self.derivative:
            added[f"derivative {self.derivative}"] = result.derivative(self.derivative)
        return [
            replace(
                channel,
                name=f"{channel.name} {what}",
                details={key: channel.details[key] for key in channel.details.keys() & {"axis"}},
            )
            for what, recording in added.items()
            for channel in recording.channels
        ]

    def _method(self) -> Any:
        from stillwave.cli.choices import build
        from stillwave.denoising import METHODS

        if self.model:
            from stillwave.denoising.published.trained import Model

            return Model.load(self.model)
        built = build(METHODS, self.method, self.settings)
        return built if self.settings else self.method

    def _check_rate(self, recording: "Recording") -> None:
        """Stamps in milliseconds that were taken as seconds give a rate a thousand times too low."""
        fs, keywords = recording[0].fs, self.keywords
        if keywords["kind"] == "spectrum":
            return
        in_hertz = keywords["hum"] or keywords["drift"] or keywords["kind"]
        if in_hertz and recording.rate_assumed and fs and fs < _LEAST_PLAUSIBLE_RATE:
            raise InputError(
                f"the time column has no unit, and as seconds it gives an implausible {fs:.4g} Hz; "
                f"give the rate with --fs (--fs {1000 * fs:.6g} if it counts milliseconds)"
            )


def _stretch(recording: "Recording", span: re.Match[str]) -> "Recording":
    """Seconds from the start of each channel, or samples where it has no rate."""
    rows = []
    for channel in recording.channels:
        rate, unit = (channel.fs, "s") if channel.fs else (1, "samples")
        end = len(channel.samples) / rate
        first, last = float(span[1].rstrip(".") or 0), float(span[2].rstrip(".") or end)
        if not first < last <= end + 1 / rate:
            raise InputError(f"--noise is {span[0]}, but the recording spans 0:{end:g} {unit}; give a span inside that")
        rows.append(channel.samples[round(first * rate) : round(last * rate)])
    return recording.with_samples(rows)
