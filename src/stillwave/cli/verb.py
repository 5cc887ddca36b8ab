"""What `denoise`, `cancel` and `separate` have in common as commands."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import stillwave as sw
from stillwave.cli import terminal
from stillwave.cli.options import Force, ReadingFiles, WithMethod, option

_NO_SETTINGS = ("inputs", "output", "report", "events", "json", "force", "jobs", "scheduler")


@dataclass(frozen=True, eq=False)
class Treated:
    """The whole recording to write, the verb's result, and a few figures for each channel or source."""

    recording: "sw.Recording"
    result: "sw.Result"
    figures: list[dict[str, Any]]
    sources: tuple[Path, ...] = ()
    """The further files that were read."""


@dataclass(kw_only=True)
class Verb(ReadingFiles, WithMethod):
    """It holds plain values, so that it can be sent to another process."""

    output: Annotated[
        str | None, option("OUT", "A folder, or a file of any format. [default: NAME_clean.EXT]", "-o", "--output")
    ] = None
    report: Annotated[Path | None, option("PAGE.html", "Also write a page that shows what was done.")] = None
    events: Annotated[Path | None, option("FILE.csv", "Also write a table of what was found, such as beats.")] = None
    force: Force = False
    jobs: Annotated[int, option("N", "Work on this many files at once.", min=1)] = 1
    scheduler: Annotated[str | None, option("ADDRESS", "Work on the Dask cluster with this scheduler.")] = None

    def run(self, words: list[str]) -> int:
        from stillwave.cli.running import start

        return start(self, words)

    @property
    def verb(self) -> str:
        return type(self).__name__.lower()

    @property
    def suffix(self) -> str:
        """What ends the default name of an output."""
        return "clean"

    @property
    def fingerprint(self) -> str:
        """All that decides the output, but for the files that are read."""
        settings = {key: value for key, value in vars(self).items() if key not in _NO_SETTINGS}
        return f"{sw.__version__} {settings}"

    def check(self) -> None:
        """Refuse options that no file could satisfy."""

    def files(self) -> list[Path]:
        """The files that the options name."""
        return []

    def apply(self, recording: "sw.Recording", target: Path) -> Treated:
        """Work on a recording, whose samples may be `Deferred`, for the output `target`."""
        raise NotImplementedError

    def row(self, figures: dict[str, Any]) -> dict[str, object]:
        """One channel's `figures` as they are printed."""
        removed = f"{figures['removed']:.3g} {figures['unit']}".strip()
        return {**terminal.about(figures), "removed (RMS)": removed, "of the power": f"{figures['share'] ** 2:.1%}"}

    def on_page(self, result: Any, source: Path, target: Path, page: Path) -> dict[str, Any]:
        """Further keywords for the report."""
        return {}
