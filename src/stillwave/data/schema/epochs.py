"""The unit and the origin of time stamps: as their title says, or by their size."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from stillwave.data.schema.field import LOOKED_AT, Field
from stillwave.data.units import seconds_in

DAY = 86_400
SINCE = re.compile(r"(\w+) since (\d{4}-\d\d-\d\d.*)")

_UNIX, _SPREADSHEET = datetime(1970, 1, 1, tzinfo=UTC), datetime(1899, 12, 30)
_TICKS = {1.0: "seconds", 1e-3: "milliseconds", 1e-6: "microseconds", 1e-9: "nanoseconds"}
# From, to, the tick in seconds, and the epoch where the size leaves no doubt of it.
_OTHERS = [
    (6.3e17, 6.5e17, 1e-7, datetime(1, 1, 1)),  # .NET
    (1.25e17, 1.4e17, 1e-7, datetime(1601, 1, 1, tzinfo=UTC)),  # Windows
    (7.3e5, 7.45e5, DAY, None),  # MATLAB
    (2.45e6, 2.47e6, DAY, None),  # Julian
    *((3e8 / tick, 5e9 / tick, tick, None) for tick in _TICKS if tick < 1),  # from some year between 1900 and 2010
]
_LONGEST_STEP = 70  # seconds; a clock that counts from switching on can reach the same size
_SHORTEST_TICK = 1e5  # no clock in seconds is so slow, and older than Unix


def unix_tick(first: float) -> float | None:
    """The tick in seconds, if a stamp of this size is a Unix time of our years."""
    return next((tick for tick in _TICKS if 9e8 < first * tick < 2.2e9), None)


def in_seconds(field: Field) -> tuple[Field, float, str]:
    """The stamps in seconds. If their title spells a unit that counts from no epoch, also its length and spelling."""
    if field.clock:
        return field, 1.0, ""
    values, unit, origin, doubt, remark = field.values.astype(float, copy=False), field.unit, None, "", ""
    if since := SINCE.fullmatch(unit):
        unit = since[1]
        with suppress(ValueError):
            origin = datetime.fromisoformat(since[2])
    spelled = next(filter(seconds_in, [unit, *reversed(field.words.split())]), "")
    tick, first, step = seconds_in(spelled), abs(values[0]), np.abs(np.diff(values[:LOOKED_AT])).mean()
    what = f"The time column {field.name!r}" if field.name else "The first column rises like time. It"
    others = [(size, epoch) for low, high, size, epoch in _OTHERS if low < first < high and step * size < _LONGEST_STEP]
    if (unix := unix_tick(first)) and tick in (None, unix) and not origin:
        tick, origin = unix, _UNIX
    elif not tick and _counts_days(field, first):
        values, tick, origin = np.round(DAY * values, 3), 1, _SPREADSHEET
    elif not tick and others:
        tick, origin = others[0]
        taken = _TICKS.get(tick, "days")
        remark = "" if origin else f"{what} has no unit, and by its size is taken as {taken} since some epoch."
    elif not tick:
        tick = 1e-9 if first > _SHORTEST_TICK**2 and step > _SHORTEST_TICK else 1.0
        doubt = f"{what} has no unit and is taken as {_TICKS[tick]}"
    stamps = replace(field, values=values * tick if tick != 1 else values, origin=origin, doubt=doubt, remark=remark)
    return (stamps, tick, spelled) if spelled and not origin else (stamps, 1.0, "")


def _counts_days(field: Field, first: float) -> bool:
    """Whether these are a spreadsheet's dates: by name, or by a step that is round only in days."""
    if not 20_000 < first < 80_000:
        return False
    step = DAY * abs(np.median(np.diff(field.values[:LOOKED_AT])))
    return "date" in field.words or bool(np.isclose(step, [0.1, 0.5, 1, 2, 5, 10, 30, 60], 1e-3).any())
