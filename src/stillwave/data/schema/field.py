"""A column of a table as the schema sees it, whatever file or library holds it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from stillwave.core.arrays import Array

LOOKED_AT = 200_000
"""The rows by which a column's shape is judged."""


@dataclass(frozen=True, eq=False)
class Field:
    """Numbers, with NaN in the gaps. Dates and clock times are seconds from `origin`, with `clock` set."""

    name: str
    values: Array
    unit: str = ""
    title: str = ""
    """The name and the unit as a frame spells them."""
    texts: Sequence[str] | None = None
    """Of a column of text, whose `values` are positions in this list. Empty where the texts are of no use."""
    indexes: bool = False
    """Whether the table says that it is no data, but the index of the rows."""
    clock: bool = False
    origin: datetime | None = None
    doubt: str = ""
    """What was assumed about the unit of these time stamps."""
    remark: str = ""

    @classmethod
    def opaque(cls, name: str, length: int) -> "Field":
        """A column that neither measures, places nor labels anything."""
        return cls(name, np.broadcast_to(0, length), texts=())

    @property
    def words(self) -> str:
        """The name as lower-case words, without its numbers: "elapsed time" for "ElapsedTime_2"."""
        return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).casefold()))

    @property
    def start(self) -> datetime | None:
        first = float(self.values[np.isfinite(self.values[:LOOKED_AT]).argmax()]) if self.origin else np.nan
        return None if np.isnan(first) else self.origin and self.origin + timedelta(seconds=first)

    def at(self, rows: Array | slice | None) -> "Field":
        return self if rows is None else replace(self, values=self.values[rows])

    def text(self, row: int) -> str:
        value = self.values[row]
        return self.texts[value] if self.texts else str(value).removesuffix(".0")


def direction(steps: Array) -> tuple[int, int, int]:
    """The sign of most steps, how many have it, and how many have the other."""
    up, down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return (1, int(up), int(down)) if up >= down else (-1, int(down), int(up))
