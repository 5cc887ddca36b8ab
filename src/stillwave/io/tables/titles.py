"""A column's title, which holds its name and perhaps its unit."""

from stillwave.data.units import split_title
from stillwave.io.tables.cells import TEXT, from_text, kind_of


def join_title(name: str, unit: str) -> str:
    """A title that `split_title` takes apart again, and that passes for neither data nor a comment."""
    title = f"{name} ({unit})" if unit else name
    if split_title(title) != (name, unit) or kind_of(title) != TEXT or from_text(title) != title:
        title = f"{name} [{unit}]"
    return title
