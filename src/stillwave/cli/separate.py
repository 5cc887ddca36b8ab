"""`stillwave separate`."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import stillwave as sw
from stillwave.cli import choices
from stillwave.cli.options import option
from stillwave.cli.verb import Treated, Verb
from stillwave.core.errors import InputError
from stillwave.core.kinds import spelling

_PEAK = 0.9


@dataclass(kw_only=True)
class Separate(Verb):
    """Split several channels into the sources that they mix, and write those to NAME_sources.EXT."""

    kind: Annotated[str | None, option("KIND", "eeg or foetal: label the sources of a raw file.", "--kind")] = None
    remove: Annotated[
        str | None, option("0,2|eyes", "Write the channels without these sources, in place of the sources.")
    ] = None
    sources: Annotated[int | None, option("N", "How many sources to find.")] = None

    @property
    def unwanted(self) -> list[int | str]:
        words = [] if self.remove is None else map(str.strip, self.remove.split(","))
        return [int(word) if word.isdecimal() else word for word in words]

    @property
    def suffix(self) -> str:
        """Looking at the sources and then removing some must not write to one file."""
        return "clean" if self.remove else "sources"

    def check(self) -> None:
        self.built(sw.separation.METHODS)
        labels = sw.separation.KINDS.named(self.kind).labels if self.kind is not None else ()
        others = ", ".join(labels) or "a label with its --kind, as in --kind eeg --remove eyes"
        for word in self.unwanted:
            if isinstance(word, str) and spelling(word) not in labels:
                raise InputError(f"--remove has {word!r}; give the numbers of sources, such as 0,2, or {others}")

    def apply(self, recording: "sw.Recording", target: Path) -> Treated:
        from stillwave.report.numbers import loadings

        recording, method = choices.in_memory(recording), self.built(sw.separation.METHODS)
        channels = choices.named(recording, self.channels) if self.channels else None
        result = sw.separate(recording, kind=self.kind, method=method, sources=self.sources, channels=channels)
        removed, mixed = result.numbers(self.unwanted), recording.select(*result.channels)
        notes = [f"No source is labelled {word}." for word in self.unwanted if not result.numbers(word)]
        output = result.without(removed) if self.remove else _with_sources(recording, result, target, notes)
        strongest = abs(loadings(result.mixing, result.labels)).argmax(axis=0).tolist()
        figures = [
            {"source": i, "reliability": score, "strongest_in": mixed[strongest[i]].name, "removed": i in removed}
            | ({"label": result.labels[i]} if self.kind else {})
            for i, score in enumerate(result.reliability)
        ]
        return Treated(output.noting(*notes), result, figures)

    def row(self, figures: dict[str, Any]) -> dict[str, object]:
        shown = {"source": figures["source"], "reliability": f"{figures['reliability']:.2f}"}
        shown |= {"label": figures["label"] or "-"} if self.kind else {}
        return {**shown, "strongest in": figures["strongest_in"], "": "removed" * figures["removed"]}

    def on_page(self, result: Any, source: Path, target: Path, page: Path) -> dict[str, Any]:
        """The page's command writes beside this output. A run that only listed the sources keeps its own files."""
        output, page = (target, page) if self.remove else (f"{target.parent}/", page.with_stem(f"{page.stem}_clean"))
        own = {"kind": self.kind, "method": self.method, "sources": self.sources, "output": output, "report": page}
        words = [*self.command("separate", source, **own), *(f"--set={pair}" for pair in self.pairs or ())]
        return {"without": result.numbers(self.unwanted), "removal": shlex.join([*words, "--force", "--remove"])}


def _with_sources(recording: "sw.Recording", result: "sw.Separated", target: Path, notes: list[str]) -> "sw.Recording":
    """The sources in place of the channels that they came from."""
    from stillwave.io.formats import writable
    from stillwave.io.steps import extent

    sources, positions = result.sources, result.channels
    if writable(target).module == "audio":
        sources = sources * [[_PEAK / (max(map(abs, extent(row))) or 1)] for row in sources]
        notes.append(f"Each source is scaled to a peak of {_PEAK}, to be played.")
    names = [f"{label or 'source'} {i}" for i, label in enumerate(result.labels)]
    found = [sw.Channel(name, row, result.fs) for name, row in zip(names, sources, strict=True)]
    rest = [channel for i, channel in enumerate(recording.channels) if i not in positions]
    return replace(recording, channels=rest[: positions[0]] + found + rest[positions[0] :])
