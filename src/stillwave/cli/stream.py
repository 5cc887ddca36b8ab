"""`stillwave stream`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from stillwave.cli.options import Force, Model, Reading, Taps, WithMethod, option
from stillwave.core.errors import InputError, check_count
from stillwave.data.declared import NOTHING


@dataclass(kw_only=True)
class Stream(Reading, WithMethod):
    """Clean CSV lines or raw PCM from standard input as they come."""

    reference: Annotated[str | None, option("A,B", "Cancel what these columns hear, in place of denoising.")] = None
    kind: Annotated[str | None, option("KIND", "speech, to take out the noise of its pauses.", "--kind")] = None
    spikes: Annotated[bool, typer.Option("--spikes", help="Repair isolated spikes, which otherwise stay.")] = False
    taps: Taps = None
    model: Model = None
    save: Annotated[Path | None, option("FILE", "Save the state at the end, for --model.")] = None
    learn: Annotated[int, option("N", "The samples that the denoiser first learns from. [default: 4096]")] = 4096
    pcm: Annotated[str | None, option("TYPE", "Raw samples, not lines: s16le, s24le, s32le, f32le or f64le.")] = None
    width: Annotated[int | None, option("N", "The channels in a PCM frame. [default: as many as are named]")] = None
    force: Force = False

    def run(self, words: list[str]) -> int:
        from stillwave.cli.pump import pump

        self._check()
        pump(self)
        return 0

    @property
    def learns(self) -> bool:
        """Whether it runs the default denoiser, which must learn each channel first."""
        return not (self.reference or self.model) and self.method == "auto"

    @property
    def fitting(self) -> dict[str, Any]:
        """The keywords of `Denoiser.fit` that the user gave."""
        return {k: v for k, v in {"kind": self.kind and self.kind.lower(), "spikes": self.spikes}.items() if v}

    @property
    def least_width(self) -> int:
        listed = f"{self.reference or ''},{self.channels or ''}".split(",")
        return max([1 + bool(self.reference), *(int(word) + 1 for word in listed if word.strip().isdecimal())])

    def _check(self) -> None:
        """Refuse now what would otherwise fail, or be ignored, once the input is gone."""
        from stillwave.io.files import check_target

        check_count("--learn", self.learn, 256, 10**7)
        if self.settings and self.learns:
            raise InputError(f"the default denoiser has no setting {min(self.settings)!r}; name a --method")
        if self.fitting and not self.learns:
            raise InputError(f"--{min(self.fitting)} is for the default denoiser; leave it out, or the other options")
        if self.kind and (self.kind.lower() != "speech" or not self.fs):
            raise InputError("as its --kind a stream knows only speech, for which it needs the sample rate in --fs")
        if self.taps is not None and (self.model or not self.reference):
            raise InputError("--taps is the length of a new adaptive filter; give it with --reference and no --model")
        if self.hints.declared.na_values == () or (self.pcm and self.hints.declared != NOTHING):
            raise InputError("a stream takes --time, --by and --na-values only for text, and always knows -9999")
        if self.width is not None and not self.pcm:
            raise InputError("--width counts the channels of raw samples; give --pcm too, or leave it out")
        if self.save:
            check_target(self.save, [], self.force)
            if not (self.save.parent.is_dir() and os.access(self.save.parent, os.W_OK | os.X_OK)):
                raise InputError(f"{self.save.parent} is no folder that may be written to; name another in --save")
