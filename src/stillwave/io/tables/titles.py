"""A column's title, which holds its name and perhaps its unit."""

import re

from stillwave.io.tables.cells import TEXT, from_text, kind_of
from stillwave.io.units import is_unit


def split_title(title: str) -> tuple[str, str]:
    """The name and the unit in "Voltage (mV)", "Voltage [mV]" or "t / s"."""
    if found := re.fullmatch(r"(.+?)\s*\[(?!\d+\])([^\[\]]*)\]", title):
        return found[1], found[2].strip()
    found = re.fullmatch(r"(.+?)\s*\(([^()]*)\)", title) or re.fullmatch(r"(.+?) ?/ ?(.+)", title)
    return (found[1], found[2].strip()) if found and is_unit(found[2].strip()) and not is_unit(title) else (title, "")


def join_title(name: str, unit: str) -> str:
    """A title that `split_title` takes apart again, and that passes for neither data nor a comment."""
    title = f"{name} ({unit})" if unit else name
    if split_title(title) != (name, unit) or kind_of(title) != TEXT or from_text(title) != title:
        title = f"{name} [{unit}]"
    return title
