"""One column of a table: what it holds, its numbers, and its cells once some of those have changed."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.data.arrow import distinct, from_numpy, from_strings, scalar, to_floats, to_numpy, translated
from stillwave.data.schema.roles import names_axis
from stillwave.io.tables.cells import (
    MEASURE,
    MISSING,
    NUMBER,
    PLAIN,
    TEXT,
    TIME,
    WRAPPING,
    decimal_marks,
    kind_of,
    label_in,
    number,
    suffix_of,
)

EMPTY, ANNOTATION = "empty", "annotation"
QUOTED = r'^ *"((?:[^"]|"")*)" *$'
_SAMPLE = 200
_GOLDEN = 0.618034
_BLANK = ' \t"'


@dataclass(frozen=True, eq=False)
class Column:
    """`cells` is an Arrow column, as the file has it. `values` are numbers to be written in their place."""

    name: str
    unit: str = ""
    cells: Any = None
    kind: str = NUMBER
    decimal: str = "."
    suffix: str = ""
    """The unit that is typed after each number."""
    values: Array | None = None
    quoted: bool = False
    """Whether its numbers stand in quotes."""
    indexes: bool = False
    """Whether the file says that it is no data, but the index of the rows."""

    def __len__(self) -> int:
        return len(self.cells if self.values is None else self.values)

    def part(self, rows: slice | Array) -> "Column":
        cells = self.cells
        if cells is not None:
            cells = cells[rows] if isinstance(rows, slice) else cells.take(from_numpy(rows))
        return replace(self, cells=cells, values=None if self.values is None else self.values[rows])

    @property
    def textual(self) -> bool:
        return self.cells is not None and self.cells.type == pa.string()

    @property
    def labels(self) -> bool:
        """Whether it holds the labels of the next column's numbers, as in ecg:512."""
        return self.kind == TEXT and self.textual and not self.name and bool(label_in(self.cells[-1].as_py()))

    def numbers(self) -> tuple[Array, Array]:
        """The number in each cell or NaN, and the rows whose text is neither a number nor a mark for a missing one."""
        if self.textual:
            values, odd = self._parsed()
        else:
            single = self.cells.type == pa.float32()
            values = np.array(self.cells.cast(pa.float32() if single else pa.float64(), safe=False).to_numpy())
            odd = np.zeros(0, int)
        if (infinite := np.flatnonzero(np.isinf(values))).size:
            values[infinite] = np.nan
            odd = np.union1d(odd, infinite) if self.textual else odd
        return values, odd

    def _parsed(self) -> tuple[Array, Array]:
        text, none = self.cells, np.zeros(0, int)
        if self.decimal == ",":
            text = translated(text, b".,", b"_.")
        with suppress(pa.ArrowInvalid):
            if text[0].as_buffer().to_pybytes()[:1] not in b' "\t':  # Arrow is slow to fail
                return to_floats(text), none
        text = pc.ascii_trim(text, WRAPPING.replace("\xa0", ""))
        with suppress(pa.ArrowInvalid):
            return to_floats(pc.if_else(pc.equal(text, scalar("")), scalar("nan"), text)), none
        plain = pc.match_substring_regex(text, f"^{PLAIN}$")
        values = to_floats(pc.if_else(plain, text, scalar("nan")))
        rest = np.flatnonzero(~to_numpy(plain))
        texts, which = distinct(self.cells.take(from_numpy(rest)))
        parsed = [number(cell, self.decimal, self.suffix) for cell in texts]
        odd = np.array(
            [value is None and kind_of(cell) != MISSING for cell, value in zip(texts, parsed, strict=True)], bool
        )
        values[rest] = np.array(parsed, float)[which]
        return values, rest[odd[which]]

    def filled(self, rows: Array, samples: Array) -> "Column":
        values = self.numbers()[0] if self.values is None else self.values
        values = values.astype(np.result_type(values, samples), copy=False)
        values[rows] = samples
        return replace(self, values=values)

    def changed(self) -> Array:
        """The rows in which `values` differs from the cells."""
        before = self.numbers()[0]
        return (before != self.values) & ~(np.isnan(before) & np.isnan(np.asarray(self.values)))

    def strings(self) -> Any:
        """The cells as text. A number that has not changed keeps its spelling."""
        if self.values is None:
            if pa.types.is_nested(self.cells.type) or pa.types.is_binary(self.cells.type):
                return from_strings(["" if cell is None else str(cell) for cell in self.cells.to_pylist()])
            return self.cells.cast(pa.string()).fill_null(scalar(""))
        text = from_numpy(self.values).cast(pa.string())
        if self.decimal == ",":
            text = translated(text, b".", b",")
        if self.suffix or self.quoted:
            quote = '"' * self.quoted
            text = pc.binary_join_element_wise(scalar(quote), text, scalar(self.suffix + quote), scalar(""))
        if (gaps := np.isnan(self.values)).any():
            text = pc.if_else(from_numpy(gaps), scalar("NaN"), text)
        if self.cells is None:
            return text
        return pc.if_else(from_numpy(self.changed()), text, replace(self, values=None).strings())

    def typed(self) -> Any:
        """The cells as an Arrow column of their own type, with nulls in the gaps."""
        if self.cells is None:
            return pa.array(self.values, from_pandas=True)
        changed = None if self.values is None else self.changed()
        if changed is not None and changed.any():
            new = pa.array(self.values, from_pandas=True)
            return new if self.textual else pc.if_else(changed, new, self.cells.cast(new.type, safe=False))
        if not self.textual:
            return self.cells
        if self.kind != NUMBER:
            return unquoted(self.cells)
        digits = pc.utf8_trim(self.cells, WRAPPING)
        if not pc.any(pc.match_substring_regex(digits, r"^0\d+$")).as_py():
            with suppress(pa.ArrowInvalid):  # an identifier or a stamp in nanoseconds has more digits than a float
                return pc.if_else(pc.equal(digits, ""), None, digits).cast(pa.int64())
        if pc.all(pc.match_substring_regex(digits, r"^\d*$")).as_py():
            return digits
        return pa.array(self.numbers()[0], from_pandas=True)


def unquoted(cells: Any) -> Any:
    bare = pc.replace_substring(pc.replace_substring_regex(cells, QUOTED, r"\1"), '""', '"')
    return pc.if_else(pc.match_substring_regex(cells, QUOTED), bare, cells)


def survey(columns: Sequence[Column], decimal: str | None, separator: str) -> list[Column]:
    """The columns with their kind and decimal mark, judged from cells all along each."""
    samples = [_sample(column.cells) if column.textual else [] for column in columns]
    marks = [decimal_marks(sample) for sample in samples]
    usual = Counter(mark for proven, _ in marks for mark in sorted(proven)).most_common(1)
    surveyed: list[Column] = []
    for column, sample, (proven, unclear) in zip(columns, samples, marks, strict=True):
        kind = _text_kind(sample, column, first=not surveyed) if column.textual else _arrow_kind(column.cells.type)
        if len(proven) > 1:
            proven = {max(",.", key=lambda mark: sum(number(cell, mark) is not None for cell in sample))}
        mark = decimal or next(iter(proven), None) or (usual[0][0] if usual else None)
        if not mark and unclear and kind == NUMBER and separator != ";":
            raise InputError(
                f"the comma in {unclear!r} (column {column.name!r}) could mark decimals or thousands; give ",
                Option("decimal", ","),
                " or ",
                Option("decimal", "."),
            )
        suffix = Counter(map(suffix_of, sample)).most_common(1)[0][0] if sample and kind == NUMBER else ""
        mark = mark or ("," if unclear else ".")
        quoted = column.textual and bool(sample) and all(cell.lstrip().startswith('"') for cell in sample)
        unit = column.unit or suffix.strip()
        surveyed.append(replace(column, kind=kind, decimal=mark, suffix=suffix, unit=unit, quoted=quoted))
    return surveyed


def _sample(cells: Any) -> list[str]:
    """Filled cells from all along a column."""
    # At uneven steps, since a slower sensor's rows could all lie between even ones.
    rows = np.unique(np.arange(_SAMPLE) * _GOLDEN % 1 * len(cells) // 1) if len(cells) > _SAMPLE else range(len(cells))
    some = [cells[int(i)].as_py() for i in rows]
    filled = [cell for cell in some if cell.strip(_BLANK)]
    if len(filled) >= len(some) / 2:
        return filled
    rest = cells.filter(pc.not_equal(pc.utf8_trim(cells, _BLANK), scalar("")))
    return _sample(rest) if len(rest) else []


def _text_kind(sample: Sequence[str], column: Column, first: bool) -> str:
    kinds = Counter(NUMBER if kind == MEASURE else kind for kind in map(kind_of, sample))
    if kinds.keys() <= {MISSING}:
        return NUMBER if any(cell.strip(WRAPPING).casefold() == "nan" for cell in sample) else EMPTY
    del kinds[MISSING]
    words = {cell.strip(WRAPPING) for cell in sample if kind_of(cell) == TEXT} if kinds[NUMBER] > 1 else set()
    if len(words) == 1 and not re.search(r"\d", min(words)):  # one word among numbers, such as MM, marks a gap
        del kinds[TEXT]
    kind = max((NUMBER, TIME, TEXT), key=kinds.__getitem__)
    is_setting = len(sample) <= min(20, len(column) / 20) or len(sample) == 1 < len(column)
    stamps_packets = len(sample) > 1 and (first or names_axis(column.name))
    return TEXT if is_setting and not stamps_packets else kind


def _arrow_kind(kind: Any) -> str:
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return NUMBER
    return TIME if pa.types.is_temporal(kind) else TEXT
