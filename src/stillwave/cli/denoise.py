"""`stillwave denoise`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import Annotated, Any

import typer

import stillwave as sw
from stillwave.cli import choices
from stillwave.cli.options import Model, option
from stillwave.cli.verb import Treated, Verb
from stillwave.core.errors import InputError, check_count
from stillwave.core.kinds import spelling
from stillwave.core.notes import Option, parts_of

_SPAN = re.compile(r"(\d*\.?\d*)s?(?::|-|\.\.)(\d*\.?\d*)s?")
_LEAST_PLAUSIBLE_RATE = 10
_PART = 2**21  # samples, which are enough work for all cores


@dataclass(kw_only=True)
class Denoise(Verb):
    """Take random noise out of each channel."""

    kind: Annotated[str | None, option("KIND", "ecg, ppg, eeg, emg, speech, vibration or spectrum.", "--kind")] = None
    model: Model = None
    strength: Annotated[float, option("S", "0 changes nothing, and 1 is the default.")] = 1.0
    noise: Annotated[
        str | None,
        option("WHAT", "white, coloured, bursts, counts or all; or noise alone: a file, or seconds such as 0:2.5."),
    ] = None
    sigma: Annotated[
        str | None, option("SIZE", "The noise's known deviation: a number, or the column that holds it. Or A,B.")
    ] = None
    hum: Annotated[bool | None, typer.Option(help="Remove mains hum. [default: as --kind says]")] = None
    hum_hz: Annotated[float | None, option("HZ", "Remove hum of this frequency.")] = None
    drift: Annotated[
        bool | None, typer.Option(help="Remove slow drift, or a spectrum's baseline. [default: as --kind says]")
    ] = None
    drift_hz: Annotated[
        float | None,
        option("N", "Remove drift below N Hz, or a baseline down to humps N wide.", "--drift-hz", "--drift-scale"),
    ] = None
    spikes: Annotated[bool | None, typer.Option(help="Repair spikes and clicks. [default: keep them]")] = None
    spike_width: Annotated[int | None, option("N", "Repair spikes up to N samples wide.")] = None
    fill: Annotated[bool, typer.Option("--fill", help="Estimate what the gaps held.")] = False
    declip: Annotated[bool, typer.Option("--declip", help="Estimate the peaks that were clipped.")] = False
    together: Annotated[
        bool | None, typer.Option("--together/--apart", help="Let channels help one another. [default: an ECG's leads]")
    ] = None
    errors: Annotated[bool, typer.Option("--errors", help="Add each channel's standard error to the output.")] = False
    derivative: Annotated[int | None, option("N", "Add each channel's derivative of order N to the output.")] = None

    def __post_init__(self) -> None:
        """What `sw.denoise` takes as it is goes into `keywords`. `noise` and `sigma` keep what must be looked up."""
        from stillwave.denoising.kind import NOISES

        super().__post_init__()
        self.kind = self.kind and self.kind.lower()
        self.keywords: dict[str, Any] = {
            "hum": self.hum if self.hum_hz is None else self.hum_hz,
            "drift": self.drift if self.drift_hz is None else self.drift_hz,
            "spikes": self.spikes if self.spike_width is None else self.spike_width,
            **{name: getattr(self, name) for name in ("kind", "strength", "fill", "declip", "together")},
        }
        if self.noise and spelling(self.noise) in NOISES:
            self.keywords["noise"], self.noise = self.noise, None
        elif self.noise and Path(self.noise).exists():
            self.noise = str(Path(self.noise).absolute())
        elif self.noise and not _SPAN.fullmatch(self.noise):
            raise InputError(
                f"--noise is {self.noise!r}, which is neither a file nor a span; give one of {', '.join(NOISES)}, "
                "a file, or seconds such as 0:2.5"
            )
        with suppress(ValueError):
            self.keywords["sigma"], self.sigma = self.sigma and float(self.sigma), None

    def check(self) -> None:
        self._method()
        if self.derivative is not None:
            check_count("--derivative", self.derivative, 1, sw.denoising.result.HIGHEST_ORDER)

    def files(self) -> list[Path]:
        return [Path(name) for name in (self.model, self.noise) if name and not _SPAN.fullmatch(str(name))]

    def apply(self, recording: "sw.Recording", target: Path) -> Treated:
        stated = [recording.position(name.strip()) for name in self.sigma.split(",")] if self.sigma else []
        recording, positions = choices.chosen(recording, self.channels, stated)
        if len(parts := self._parts(recording, positions)) > 1:
            from stillwave.cli.parts import in_parts

            return in_parts(self._clean, recording, parts, target.parent)
        return self._clean(recording, positions, stated)

    def _parts(self, recording: "sw.Recording", positions: list[int]) -> list[list[int]]:
        """A few channels at a time, unless their outputs depend on one another, or something needs them all at once."""
        pooled = self.kind and sw.denoising.KINDS.named(self.kind).together if self.together is None else self.together
        from_file = self.noise and not _SPAN.fullmatch(self.noise)
        if pooled or from_file or self.sigma or self.errors or self.derivative or self.report:
            return [positions]
        size = max(_PART // max(len(recording[i].samples) for i in positions), 1)
        return [positions[first : first + size] for first in range(0, len(positions), size)]

    def _clean(self, recording: "sw.Recording", positions: Sequence[int], stated: Sequence[int] = ()) -> Treated:
        """The columns that are `stated` hold the deviations of the noise."""
        noisy, keywords, sources = choices.in_memory(recording.select(*positions)), {**self.keywords}, ()
        if recording.rate_assumed and self.kind == "spectrum":  # that column was no time after all
            noisy = choices.at_rate(noisy, None)
            recording = replace(recording, notes=[n for n in recording.notes if Option("fs") not in parts_of(n)])
        elif recording.rate_assumed and (self.kind or keywords["hum"] or keywords["drift"]):
            _check_plausible(noisy[0].fs)
        if self.noise and (span := _SPAN.fullmatch(self.noise)):
            keywords["noise"] = _stretch(noisy, span)
        elif self.noise:
            noise, names = choices.read_second(self.noise, self.hints), [channel.name for channel in noisy.channels]
            matching = set(names) <= {channel.name for channel in noise.channels}
            keywords["noise"], sources = noise.select(*names) if matching else noise, noise.details["sources"]
        if stated:
            sigma = choices.in_memory(recording.select(*stated))
            keywords["sigma"] = sigma if len(stated) > 1 else sigma[0].samples
        result = sw.denoise(noisy, method=self._method(), channels=range(len(positions)), **keywords)
        treated = choices.treated(recording, positions, noisy, result)
        added = [replace(new, fs=recording[i].fs) for new, i in zip(self._added(result), cycle(positions))]
        output = replace(treated.recording, channels=[*treated.recording.channels, *added])
        return replace(treated, recording=output, sources=sources)

    def _added(self, result: "sw.Denoised") -> list["sw.Channel"]:
        added = {"error": result.error} if self.errors else {}
        if self.derivative:
            added[f"derivative {self.derivative}"] = result.derivative(self.derivative)
        return [
            replace(each, name=f"{each.name} {what}", details={k: v for k, v in each.details.items() if k == "axis"})
            for what, recording in added.items()
            for each in recording.channels
        ]

    def _method(self) -> Any:
        if self.model:
            from stillwave.denoising.published import trained

            return trained.Model.load(self.model)
        built = self.built(sw.denoising.METHODS)
        return built if self.settings else self.method


def _check_plausible(fs: float | None) -> None:
    """Stamps in milliseconds that were taken as seconds give a rate a thousand times too low."""
    if fs and fs < _LEAST_PLAUSIBLE_RATE:
        raise InputError(
            f"the time column has no unit, and as seconds it gives an implausible {fs:.4g} Hz; "
            f"give the rate with --fs (--fs {1000 * fs:.6g} if it counts milliseconds)"
        )


def _stretch(recording: "sw.Recording", span: re.Match[str]) -> "sw.Recording":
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
