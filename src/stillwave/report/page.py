"""The report: one HTML file that needs no network."""

import os
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from stillwave.core.atomic import atomic_write
from stillwave.core.results import Result
from stillwave.report import figures, packing
from stillwave.report.numbers import deviation
from stillwave.report.panels import Panel, panels

_ROOM = 3_000_000  # values of 16 bits: 8 MB as text, beside 5 MB of Plotly
_ROOM_WITH_SOUND = 2_200_000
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
    notes: Sequence[str] | None = None,
    without: Sequence[int] = (),
    index: Path | None = None,
) -> str:
    """The page for a result. `without` names the sources that were taken out of a separated recording."""
    every = panels(result, without)
    shown = every[: figures.MOST_PANELS]
    players = np.cumsum([len(panel.names) * packing.is_sound(panel) for panel in shown])
    audible = [
        panel for panel, count in zip(shown, players, strict=True) if packing.is_sound(panel) and count <= _MOST_PLAYERS
    ]
    seconds = min(_SOUND_SECONDS // max(sum(len(panel.names) for panel in audible), 1), 30)
    sizes = [len(panel.samples) * len(packing.stored_traces(panel)) for panel in shown]
    room = (_ROOM_WITH_SOUND if audible else _ROOM) - 35_000 * sum(len(panel.names) for panel in shown) // 3
    sections, data = [], []
    for panel, share in zip(shown, _shares(sizes, room), strict=True):
        data.append({**packing.pack(panel, share), "course": figures.course(panel), "spectra": figures.spectra(panel)})
        sections.append(
            {
                "name": panel.name,
                "facts": _facts(panel),
                "height": data[-1]["course"]["layout"]["height"],
                "sounds": packing.sounds(panel, seconds) if panel in audible else {},
                "cut": panel in audible and len(panel.samples) > seconds * (panel.fs or 0) and seconds,
            }
        )
    return _template("page.html").render(
        title=title,
        result=result,
        verdict=_verdict(result),
        notes=result.notes if notes is None else notes,
        settings=_setting_tables(result.settings),
        command=command,
        index=index and quote(os.fsencode(index)),
        sections=sections,
        hidden=len(every) - len(shown),
        data={"panels": data, "path": figures.path(result) if hasattr(result, "response") else None},
        plotly=resources.files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8"),
    )


def save(path: str | os.PathLike[str], result: Result, **details: Any) -> None:
    """Write the page of `render`."""
    _write(Path(path), render(result, **details))


def save_index(path: Path, command: str, rows: Sequence[tuple[str, str, str, str | None]]) -> None:
    """A page for many files: each one's name, status, output or reason, and own page."""
    linked = [(*row[:3], row[3] and quote(os.fsencode(os.path.relpath(row[3], path.parent)))) for row in rows]
    path.parent.mkdir(parents=True, exist_ok=True)
    _write(path, _template("index.html").render(title=f"{len(rows)} files", command=command, rows=linked))


def is_index(path: Path) -> bool:
    """Whether `save_index` wrote this page."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return " files · Stillwave</title>".encode() in file.read(1000)


def _write(path: Path, page: str) -> None:
    with atomic_write(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _shares(sizes: Sequence[int], room: int) -> list[int]:
    """Equal shares of `room`, but what a small panel does not need goes to the larger ones."""
    shares = list(sizes)
    for served, i in enumerate(np.argsort(sizes, kind="stable")):
        shares[i] = min(sizes[i], room // (len(sizes) - served))
        room -= shares[i]
    return shares


def _verdict(result: Result) -> str:
    if hasattr(result, "sources"):
        return "The sources were separated" if result.ok else "No reliable sources were found"
    if hasattr(result, "response"):
        return (
            "The interference was cancelled" if result.ok else "The reference explains nothing, so nothing was changed"
        )
    return "The recording was cleaned" if result.ok else "No signal was found, so nothing was changed"


def _facts(panel: Panel) -> str:
    facts = [panel.remark, f"{len(panel.samples):,} samples" + (f" at {panel.fs:g} Hz" if panel.fs else "")]
    if panel.removed is not None:
        facts.append(f"removed {f'{deviation(panel.removed):.3g} {panel.unit}'.strip()} RMS")
    return " · ".join(filter(None, facts))


def _setting_tables(settings: Mapping[str, Any]) -> list[list[list[str]]]:
    """A row for each setting: one table for those of the whole, and one with a column for each channel."""
    channels = settings.get("channels", {})
    if isinstance(channels, list):
        channels = {own["name"]: {key: own[key] for key in own if key != "name"} for own in channels}
    whole = [[key.replace("_", " "), _spelled(value)] for key, value in settings.items() if key != "channels"]
    shown = dict(list(channels.items())[: figures.MOST_PANELS])
    keys = dict.fromkeys(key for own in shown.values() for key in own)
    each = [[key.replace("_", " "), *(_spelled(own.get(key)) for own in shown.values())] for key in keys]
    return [table for table in (whole, each and [["", *shown], *each]) if table]


def _spelled(value: Any) -> str:
    if isinstance(value, Mapping):
        value = [f"{key} {_spelled(item)}" for key, item in value.items()]
    if isinstance(value, list | tuple):
        return ", ".join(map(_spelled, value[:40])) + ", …" * (len(value) > 40) or "none"
    if value is None or isinstance(value, bool):
        return {None: "none", True: "yes", False: "no"}[value]
    return f"{value:.4g}" if isinstance(value, float) else str(value)
