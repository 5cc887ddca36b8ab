"""What the page says in words: the headline, the tables that open it, each panel's figures, and the settings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stillwave.data.units import hertz_unit, in_hertz
from stillwave.report.numbers import spectrum
from stillwave.report.panels import Panel

_BANDS = 6
_MOST_ITEMS = 40

Cell = tuple[str, float | None]
"""A text, and what its column is sorted by, if not that."""


def headline(result: Any, summary: str, without: Sequence[int]) -> str:
    if not without:
        return summary
    named = [f"{i} ({result.labels[i]})" if result.labels[i] else str(i) for i in without]
    return f"Source{'s' * (len(named) > 1)} {', '.join(named)} of {len(result.sources)} taken out. {summary}"


def about(panel: Panel) -> str:
    """A panel's figures, in one line."""
    facts = [*panel.remarks, f"{len(panel.samples):,} samples" + (f" at {in_hertz(panel.fs)}" if panel.fs else "")]
    if panel.removed is not None:
        size = f"{panel.removed_rms:.3g} {panel.unit}".strip()
        facts.append(f"removed {size} RMS, {percent(panel.lost)} of the power" if panel.removed_rms else "unchanged")
    for text, rows in panel.events.items():
        facts += [f"{len(rows):,} marked “{text}”"] * bool(len(rows))
    return " · ".join(filter(None, facts))


def bands(panel: Panel) -> list[tuple[str, float, str]]:
    """Each band's name, and the share of its power that went, as a number and in words."""
    if not panel.removed_rms:
        return []
    (frequencies, before), (_, after) = (spectrum(row, panel.fs or 1) for row in [*panel.traces().values()][:2])
    before, after = (np.nan_to_num(10 ** ((level - np.nanmax(before)) / 10)) for level in (before, after))
    # Round edges, two to a decade, down from the highest frequency.
    edges = np.outer(10.0 ** np.arange(-12, 15), (1, 3)).ravel()
    edges = edges[(edges > 2 * frequencies[0]) & (edges < 0.8 * frequencies[-1])][-_BANDS:]
    starts = np.r_[0, np.searchsorted(frequencies, edges)]
    shares = np.clip(1 - np.add.reduceat(after, starts) / np.add.reduceat(before, starts), 0, 1)
    ends = zip([0, *edges], [*edges, (panel.fs or 1) / 2], shares.tolist(), strict=True)
    return [(_band_name(low, high, bool(panel.fs)), share, percent(share)) for low, high, share in ends]


def _band_name(low: float, high: float, rated: bool) -> str:
    if not rated:
        return f"{low:g}–{high:.3g} cycles a sample"
    size, name = hertz_unit(high, smallest=1e3)
    return f"{low / size:g}–{high / size:.3g} {name}"


def percent(share: float) -> str:
    return "under 0.1%" if share < 0.001 else f"{share:.1%}" if share < 0.1 or share > 0.99 else f"{share:.0%}"


def tables(every: Sequence[Panel]) -> list[dict[Panel, dict[str, Cell]]]:
    """One for the sources and one for the cleaned channels, where there are several. All rows have every column."""
    found = []
    for role in ("source", "after"):
        rows = {panel: _row(panel) for panel in every if panel.role == role}
        blank: dict[str, Cell] = {column: ("", 0) for row in rows.values() for column in row}
        if len(rows) > 1 or (rows and role == "source"):
            found.append({panel: blank | row for panel, row in rows.items()})
    return found


def _row(panel: Panel) -> dict[str, Cell]:
    cells: dict[str, Cell] = {
        f"“{text}”": (f"{len(rows):,}", len(rows)) for text, rows in panel.events.items() if len(rows)
    }
    if source := panel.source:
        own = {
            "strongest in": next(iter(source.weights)),
            "reliability": f"{source.reliability:.2f}",
            "label": source.label,
        }
        return {title: (text, None) for title, text in own.items() if text} | cells
    share, size = percent(panel.lost) if panel.lost else "none", f"{panel.removed_rms:.3g} {panel.unit}".strip()
    return {"power removed": (share, panel.lost), "RMS removed": (size, panel.removed_rms), **cells}


def settings(chosen: Mapping[str, Any]) -> dict[str, str]:
    """A line for each setting of the whole, and one for each channel."""
    whole = {key.replace("_", " "): value for key, value in chosen.items() if key != "channels"}
    return {name: _spelled(value) for name, value in (whole | chosen.get("channels", {})).items()}


def _spelled(value: Any) -> str:
    if isinstance(value, Mapping):
        value = [f"{key.replace('_', ' ')} {_spelled(item)}" for key, item in value.items()]
    if isinstance(value, list | tuple):
        more = f" and {len(value) - _MOST_ITEMS:,} more" * (len(value) > _MOST_ITEMS)
        return ", ".join(map(_spelled, value[:_MOST_ITEMS])) + more or "none"
    if value is None or isinstance(value, bool):
        return {None: "none", True: "yes", False: "no"}[value]
    return f"{value:.4g}" if isinstance(value, float) else str(value)
