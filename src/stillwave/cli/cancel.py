"""`stillwave cancel`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import stillwave as sw
from stillwave.cli import choices
from stillwave.cli.options import Model, Taps, option
from stillwave.cli.verb import Treated, Verb
from stillwave.core.errors import InputError


@dataclass(kw_only=True)
class Cancel(Verb):
    """Take out the interference that a reference hears."""

    reference: Annotated[
        list[str],
        option("FILE_OR_CHANNEL", "What hears the interference: channels of the input (A,B), FILE, or FILE:A,B."),
    ]
    kind: Annotated[str | None, option("KIND", "ppg: a pulse wave, against accelerometers.", "--kind")] = None
    model: Model = None
    taps: Taps = None
    delay: Annotated[int | None, option("N", "By how many samples the reference comes first.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.located = list(map(_located, self.reference))

    def check(self) -> None:
        sw.cancelling.METHODS.listed(self.method)

    def files(self) -> list[Path]:
        return [Path(name) for name in (self.model, *(file for file, _ in self.located)) if name]

    def apply(self, recording: "sw.Recording", target: Path) -> Treated:
        recording, heard, inside, sources = choices.in_memory(recording), list[sw.Channel](), [], ()
        for file, listed in self.located:
            holder = choices.read_second(file, self.hints) if file else recording
            try:
                positions = choices.named(holder, listed) if listed else list(range(len(holder.channels)))
            except InputError as error:
                raise InputError(f"--reference {listed} is not a file, and {error}") from None
            heard += holder.select(*positions).channels
            sources += tuple(holder.details["sources"])
            inside += positions if holder.details["sources"] == recording.details["sources"] else []
        recording, positions = choices.chosen(recording, self.channels, besides=inside)
        if not positions or set(positions) & set(inside):
            raise InputError("a channel cannot be its own reference; name different ones in --reference and --channels")
        noisy = recording.select(*positions)
        result = sw.cancel(
            noisy,
            sw.Recording(heard),
            method=self._method(noisy[0].fs),
            kind=self.kind,
            taps=self.taps,
            delay=self.delay,
            channels=None if self.kind and not self.channels else range(len(positions)),
        )
        return replace(choices.treated(recording, positions, noisy, result), sources=sources)

    def _method(self, fs: float | None) -> Any:
        if self.model:
            return sw.adaptive.load(self.model)
        return self.built(sw.cancelling.METHODS, fs=fs, taps=self.taps) if self.settings else self.method


def _located(word: str) -> tuple[str | None, str | None]:
    """The file, or None for the input itself, and the channels, or None for all."""
    file, _, listed = word.rpartition(":")
    if Path(word).is_file():
        return str(Path(word).absolute()), None
    return (str(Path(file).absolute()), listed) if Path(file).is_file() else (None, word)
