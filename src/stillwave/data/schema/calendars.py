"""Joins a date and a time of day that are spread over several columns."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.schema.epochs import DAY
from stillwave.data.schema.field import Field
from stillwave.data.schema.roles import movement

# The whole names of each part, and its range. "MM" is the month, and then the minute.
_PARTS = {
    "year": ("year|yr|yyyy|yy", 1600, 2200),
    "month": ("month|mon|mo|mm", 1, 12),
    "day": ("day|dd|dy", 1, 31),
    "hour": ("hour|hr|hh", 0, 24),
    "minute": ("minute|min|mn|mi|mm", 0, 60),
    "second": ("second|sec|ss", 0, 61),
    "day of year": ("day of year|doy|jday|yday|day", 1, 366),
}
_SECONDS = {"hour": 3600, "minute": 60, "second": 1}


def with_joined_dates(fields: Sequence[Field]) -> list[Field]:
    """The fields, in which each part of a date has become the whole."""
    parts = _parts(fields)
    clocks = [i for i, field in enumerate(fields) if field.clock]
    used = [i for i in clocks if fields[i].origin and not np.nansum(fields[i].values[:DAY] % DAY)][:1]
    if used:
        origin, seconds = fields[used[0]].origin, fields[used[0]].values
    elif "year" in parts and parts.keys() & {"month", "day of year"}:
        dated = {part: i for part, i in parts.items() if part not in _SECONDS}
        used, (origin, seconds) = list(dated.values()), _dates({part: fields[i].values for part, i in dated.items()})
    else:
        return list(fields)
    if hours := [i for i in clocks if i not in used and not fields[i].origin][:1]:
        used, seconds = [*used, *hours], seconds + fields[hours[0]].values % DAY
    for part, size in _SECONDS.items():
        if hours or part not in parts:
            break
        used, seconds = [*used, parts[part]], seconds + float(size) * fields[parts[part]].values
    whole = replace(fields[used[0]], values=seconds, unit="s", clock=True, origin=origin)
    return [
        replace(whole, name=field.name, title=field.title) if i in used else field for i, field in enumerate(fields)
    ]


def _parts(fields: Sequence[Field]) -> dict[str, int]:
    """Where each part is. Columns with no titles hold them in order, each standing still while the next one counts."""
    found: dict[str, int] = {}
    for i, field in enumerate(fields):
        if field.texts is not None or field.clock or field.values.dtype.kind == "c":
            continue
        words = field.words
        follows = not words and (not found or (i - 1 in found.values() and movement(fields[i - 1].values) <= 0.5))
        for place, (part, (names, low, high)) in enumerate(_PARTS.items()):
            if part not in found and ((follows and place == len(found)) or re.fullmatch(names, words)):
                known = field.values[np.isfinite(field.values)]
                if (
                    known.size
                    and low <= known.min() <= known.max() <= high
                    and (part == "second" or not (known % 1).any())
                ):
                    found[part] = i
                    break
    return found


def _dates(parts: dict[str, Array]) -> tuple[datetime, Array]:
    """The first day, and the seconds from it to each."""
    by_month = "month" in parts and ("day" in parts or "day of year" not in parts)
    months = 12 * (parts["year"].astype(float) - 1970) + (parts["month"] - 1 if by_month else 0)
    days = np.nan_to_num(months).astype("M8[M]").astype("M8[D]").astype(float) + 0 * months
    days += parts.get("day" if by_month else "day of year", 1) - 1
    first = np.nanmin(days)
    return np.datetime64(int(first), "D").astype("M8[s]").item(), (days - first) * DAY
