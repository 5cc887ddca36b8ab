"""Clock times and dates, as seconds."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stillwave.core.arrays import Array
from stillwave.data.arrow import distinct, from_strings, scalar, to_numpy
from stillwave.data.schema.epochs import DAY
from stillwave.data.schema.field import Field
from stillwave.data.units import STAMP

_ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d")
_NAMED_ORDERS = ("%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y")


def moment(text: str) -> datetime | None:
    """A single date and time, unless the order of its day and month is in doubt."""
    found = read_stamps("", from_strings([text]))
    return found.start if found else None


def read_stamps(name: str, cells: Any, wrapping: str = " ") -> Field | None:
    """A column of text, or of Arrow's times, as seconds from an origin. None where its dates are no real ones."""
    if pa.types.is_duration(cells.type):
        return Field(name, cells.to_numpy() / np.timedelta64(1, "s"), "s", clock=True)
    text = cells.cast(pa.string())
    if not text[0].is_valid or text[0].as_py().strip(wrapping) != text[0].as_py():
        text = pc.utf8_trim(text, wrapping)
    with suppress(pa.ArrowInvalid):  # ISO 8601 with no zone and no holes: the quick case
        if not text.null_count and text[:1].cast(pa.timestamp("ns")):
            ticks = to_numpy(text.cast(pa.timestamp("ns")).cast(pa.int64()))
            midnight = int(ticks[0]) // (DAY * 10**9) * DAY
            origin = datetime(1970, 1, 1) + timedelta(seconds=midnight)
            return Field(name, (ticks - midnight * 10**9) / 1e9, "s", clock=True, origin=origin)
    parts = pc.extract_regex(pc.utf8_trim(text, wrapping), STAMP)

    def part(key: str) -> Any:
        return pc.struct_field(parts, key).fill_null(scalar(""))

    seconds, doubt = _time_of_day(part)
    dates, which = distinct(pc.binary_join_element_wise(part("date"), part("later"), scalar("")))
    if not any(dates):
        known = ~np.isnan(seconds)
        if known.any() and seconds[known].max() < DAY:
            seconds[known] = np.unwrap(seconds[known], period=DAY)
        return Field(name, seconds, "s", clock=True, doubt=doubt) if known.any() else None
    zones, zone_of = distinct(part("zone"))
    offsets = np.array([_zone_seconds(zone) for zone in zones])[zone_of]
    seconds = np.nan_to_num(seconds) - (offsets - offsets[0])
    zone = timezone(timedelta(seconds=float(offsets[0]))) if any(zones) and abs(offsets[0]) < DAY else None
    found = _dated(name, dates, which, seconds, zone)
    if not found and any("." in date for date in dates):  # some countries write the time of day as 18.00.00
        return read_stamps(name, pc.replace_substring(text, ".", ":"), wrapping)
    return found


def _time_of_day(part: Any) -> tuple[Array, str]:
    def digits(cells: Any) -> Array:
        return to_numpy(pc.if_else(pc.equal(cells, scalar("")), scalar("nan"), cells).cast(pa.float64()))

    first, second, third = (digits(part(key)) for key in ("first", "second", "third"))
    fraction = digits(pc.binary_join_element_wise(scalar("0."), part("fraction"), scalar("")))
    halves, half_of = distinct(pc.ascii_lower(part("half")))
    if any(halves):
        first = first % 12 + 12 * np.array([half == "pm" for half in halves])[half_of]
    short = np.isnan(third) & ~np.isnan(first)
    # 12:30 is hours and minutes, unless seconds show elsewhere in the column or the first part passes 24.
    minutes = bool(fraction.any() or (first[short] > 24).any()) and not any(halves)
    seconds = np.where(short & minutes, 60 * first + second, 3600 * first + 60 * second + np.nan_to_num(third))
    doubt = "Times like 12:30 are taken as hours and minutes" if short.any() and not minutes else ""
    return seconds + fraction, doubt


def _zone_seconds(zone: str) -> int:
    found = re.fullmatch(r"([+-])(\d\d):?(\d\d)?", zone)
    return int(f"{found[1]}1") * (3600 * int(found[2]) + 60 * int(found[3] or 0)) if found else 0


def _dated(name: str, dates: list[str], which: Array, seconds: Array, zone: timezone | None) -> Field | None:
    """Of the orders of day, month and year that fit every date, the one under which time runs most evenly."""
    spaced = [" ".join(re.findall(r"[A-Za-z]+|\d+", date)) for date in dates]
    dotted = all("." in date for date in dates if date)
    readings = []
    for order in _ORDERS + _NAMED_ORDERS:
        with suppress(ValueError):
            if not (dotted and order.startswith(("%m", "%y"))):
                days = np.array([datetime.strptime(date, order).toordinal() if date else np.nan for date in spaced])
                first = np.nanmin(days)
                stamps = (days - first)[which] * DAY + seconds
                steps = np.diff(stamps[~np.isnan(stamps)])
                readings.append((float(np.ptp(steps)) if steps.size else 0, int(first), stamps))
    if not readings:
        return None
    least, first, stamps = min(readings, key=lambda reading: reading[0])
    rivals = [other for unevenness, day, other in readings if unevenness == least and day != first]
    found, unclear = (
        Field(name, stamps, "s", clock=True),
        f"Dates like {max(dates)} could have the day or the month first",
    )
    if not rivals:
        return replace(found, origin=datetime.fromordinal(first).replace(tzinfo=zone))
    if all(np.array_equal(stamps, other, equal_nan=True) for other in rivals):
        return replace(found, remark=f"{unclear}, so the start is left open; the rate is not affected.")
    return replace(found, doubt=f"{unclear}, and the day is taken")
