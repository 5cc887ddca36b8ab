"""The report: one HTML file that needs no network."""

import os
from collections import Counter
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from stillwave.core.atomic import atomic_write
from stillwave.data.results import Result
from stillwave.report import facts, figures, packing, sound
from stillwave.report.panels import Panel, drawn, panels

_ROOM = 3_000_000  # values of 16 bits: 8 MB as text, beside 5 MB of Plotly
_ROOM_WITH_SOUND = 2_200_000
_ROOM_FOR_A_SPECTRUM = 12_000
_ROOM_FOR_EVENTS = 400_000  # of one kind: four days of beats
_MOST_WEIGHTS = 12
_SOUND_SECONDS, _MOST_PLAYERS = 120, 6


def _template(name: str) -> Any:
    import jinja2

    loader = jinja2.PackageLoader("stillwave.report")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": _listed}
    return environment.get_template(name)


def _listed(values: Any) -> list[float | None]:
    return [float(f"{value:.6g}") if np.isfinite(value) else None for value in values.tolist()]


def render(
    result: Result,
    *,
    title: str = "Stillwave",
    command: str = "",
    summary: str | None = None,
    notes: Sequence[str] | None = None,
    without: Sequence[int] = (),
    index: Path | None = None,
    removal: str = "",
) -> str:
    """The page for a result.

    Parameters
    ----------
    result : Result
        Of any verb.
    title, command : str
        The heading, and the command that repeats the run.
    summary, notes : optional
        In place of the result's own.
    without : list of int
        The sources that were taken out of a separated recording.
    index : Path, optional
        The page to link back to, relative to this one.
    removal : str
        The command that removes sources, up to their numbers. By default the page spells the call in Python.

    Returns
    -------
    str
        HTML that needs no network.
    """
    every = panels(result, without)
    shown = drawn(every)
    players = np.cumsum([len(panel.names) * sound.is_sound(panel) for panel in shown])
    audible = [p for p, count in zip(shown, players, strict=True) if sound.is_sound(p) and count <= _MOST_PLAYERS]
    seconds = min(_SOUND_SECONDS // max(sum(len(panel.names) for panel in audible), 1), 30)
    room = (_ROOM_WITH_SOUND if audible else _ROOM) - _ROOM_FOR_A_SPECTRUM * sum(len(panel.names) for panel in shown)
    most_events = _ROOM_FOR_EVENTS // max(sum(bool(panel.events) for panel in shown), 1)
    data = [packing.pack(panel, room // len(shown), most_events) for panel in shown]
    paths_left_out, *paths = figures.path(result) or [""]
    call = [f"{removal} ", ",", ""] if removal else ["result.without([", ", ", "])"]  # around the sources' numbers
    return _template("page.html").render(
        title=title,
        result=result,
        headline=facts.headline(result, summary or result.summary, without),
        notes=result.notes if notes is None else notes,
        settings=facts.settings(result.settings),
        command=command,
        index=index and quote(os.fsencode(index)),
        sections=[_section(panel, seconds * (panel in audible), most_events) for panel in shown],
        tables=facts.tables(every),
        drawn={panel: i for i, panel in enumerate(shown)},
        left_out=len(shown) < len(every) and figures.left_out(len(shown), len(every)),
        data={"panels": data, "path": paths, "removal": call if shown[0].source else None},
        paths=paths_left_out,
        plotly=resources.files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8"),
    )


def _section(panel: Panel, seconds: int, most_events: int) -> dict[str, Any]:
    weights = list(panel.source.weights.items()) if panel.source else []
    limits = [
        f"The page has room for only the first {most_events:,} marks for “{text}”."
        for text, rows in panel.events.items()
        if len(rows) > most_events
    ]
    if sound.is_sound(panel) and not seconds:
        limits.append(f"The page has room for {_MOST_PLAYERS} players, so there is none here.")
    elif seconds and len(panel.samples) > seconds * (panel.fs or 0):
        limits.append(f"The players hold the first {seconds} s.")
    if len(weights) > _MOST_WEIGHTS:
        limits.append(f"Of {len(weights)} channels, the {_MOST_WEIGHTS} that hold most of it are listed.")
    return {
        "panel": panel,
        "facts": facts.about(panel),
        "height": figures.course(panel)["layout"]["height"],
        "bands": facts.bands(panel),
        "weights": [(name, abs(weight), f"{weight:+.2f}") for name, weight in weights[:_MOST_WEIGHTS]],
        "sounds": sound.sounds(panel, seconds) if seconds else {},
        "limits": limits,
    }


def save(path: str | os.PathLike[str], result: Result, **details: Any) -> None:
    """Write the page of `render`."""
    _write(Path(path), render(result, **details))


def save_index(path: Path, command: str, rows: Sequence[tuple[str, str, str, str | None]]) -> None:
    """A page for many files: each one's name, status, output or reason, and own page."""
    linked = [(*row[:3], row[3] and quote(os.fsencode(os.path.relpath(row[3], path.parent)))) for row in rows]
    path.parent.mkdir(parents=True, exist_ok=True)
    counts = Counter(row[1] for row in rows)
    _write(
        path, _template("index.html").render(title=f"{len(rows)} files", command=command, rows=linked, counts=counts)
    )


def is_index(path: Path) -> bool:
    """Whether `save_index` wrote this page."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return " files · Stillwave</title>".encode() in file.read(1000)


def _write(path: Path, page: str) -> None:
    with atomic_write(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
