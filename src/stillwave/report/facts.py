"""What the page says in words: the headline, each panel's figures, the settings, and how to remove sources."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stillwave.data.units import hertz_unit, in_hertz
from stillwave.report.numbers import spectrum
from stillwave.report.panels import Panel

_BANDS = 6
_MOST_ITEMS = 40


def headline(result: Any, summary: str, without: Sequence[int]) -> str:
    if not without:
        return summary
    named = [f"{i} ({result.labels[i]})" if result.labels[i] else str(i) for i in without]
    return f"Source{'s' * (len(named) > 1)} {', '.join(named)} of {len(result.sources)} taken out. {summary}"


def about(panel: Panel) -> str:
    """A panel's figures, in one line."""
    facts = [panel.remark, f"{len(panel.samples):,} samples" + (f" at {in_hertz(panel.fs)}" if panel.fs else "")]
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
    (frequencies, before), (_, after) = (spectrum(panel.trace(name), panel.fs or 1) for name in ("before", "after"))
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


def setting_tables(settings: Mapping[str, Any]) -> list[list[list[str]]]:
    """One table with a row for each setting of the whole, and one with a row for each channel."""
    channels = settings.get("channels", {})
    whole = [[key.replace("_", " "), _spelled(value)] for key, value in settings.items() if key != "channels"]
    keys = dict.fromkeys(key for own in channels.values() for key in own)
    each = [[name, *(_spelled(own.get(key)) for key in keys)] for name, own in channels.items()]
    return [table for table in (whole, [*keys] and [["", *(key.replace("_", " ") for key in keys)], *each]) if table]


def _spelled(value: Any) -> str:
    if isinstance(value, Mapping):
        value = [f"{key} {_spelled(item)}" for key, item in value.items()]
    if isinstance(value, list | tuple):
        more = f" and {len(value) - _MOST_ITEMS:,} more" * (len(value) > _MOST_ITEMS)
        return ", ".join(map(_spelled, value[:_MOST_ITEMS])) + more or "none"
    if value is None or isinstance(value, bool):
        return {None: "none", True: "yes", False: "no"}[value]
    return f"{value:.4g}" if isinstance(value, float) else str(value)
