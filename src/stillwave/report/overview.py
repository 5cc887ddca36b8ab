"""The tables that open the page, with a row for every channel or source, and which of those are drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

from stillwave.report.facts import percent
from stillwave.report.panels import Panel

_MOST_PANELS, _MOST_BESIDE = 32, 8


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None
    """What its column is sorted by, if not the text."""


def drawn(every: Sequence[Panel]) -> list[Panel]:
    """The panels that matter most, in their order. References, and channels beside sources, are never crowded out."""
    ranked = sorted(every, key=lambda panel: -panel.interest)
    first = [panel for panel in ranked if panel.role == every[0].role][:_MOST_PANELS]
    beside = [panel for panel in ranked if panel.role != every[0].role][: max(_MOST_PANELS - len(first), _MOST_BESIDE)]
    kept = {*first, *beside}
    return [panel for panel in every if panel in kept]


def tables(every: Sequence[Panel]) -> list[dict[Panel, dict[str, Cell]]]:
    """One for the sources and one for the cleaned channels, where there are several. All rows have every column."""
    found = []
    for role in ("source", "after"):
        rows = {panel: _row(panel) for panel in every if panel.role == role}
        columns = dict.fromkeys(column for row in rows.values() for column in row)
        if len(rows) > 1 or (rows and role == "source"):
            found.append({panel: {key: row.get(key, Cell("", 0)) for key in columns} for panel, row in rows.items()})
    return found


def _row(panel: Panel) -> dict[str, Cell]:
    if source := panel.source:
        cells = {"strongest in": Cell(source.strongest), "reliability": Cell(f"{source.reliability:.2f}")}
        cells |= {"label": Cell(source.label)} if source.label else {}
    else:
        cells = {
            "power removed": Cell(percent(panel.lost) if panel.lost else "none", panel.lost),
            "RMS removed": Cell(f"{panel.removed_rms:.3g} {panel.unit}".strip(), panel.removed_rms),
        }
    return cells | {f"“{text}”": Cell(f"{len(rows):,}", len(rows)) for text, rows in panel.events.items() if len(rows)}
