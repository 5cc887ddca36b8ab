"""Puts new numbers into the cells of an Excel workbook, and leaves every other byte of it alone.

A library that loads and saves the whole would drop charts, pictures and the stored results of formulas.
"""

import html
import io
import math
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from openpyxl.formula.translate import Translator
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter, range_boundaries

_ROW, _CELL, _FORMULA = (
    re.compile(rf"(?s)<(?P<prefix>(?:\w+:)?){tag}\b(?P<attributes>[^>]*?)(?:/>|>(?P<inside>.*?)</(?P=prefix){tag}>)")
    for tag in ("row", "c", "f")
)


def write_edited(path: Path, content: bytes, title: str, numbers: Mapping[int, Mapping[int, float]]) -> list[str]:
    """The workbook `content` with `numbers`, by row and column from 1, in the sheet `title`."""
    reader = ExcelReader(io.BytesIO(content), read_only=True)
    reader.read_manifest()
    reader.read_workbook()
    sheets = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
    source, book, edit = reader.archive, reader.parser.workbook_part_name, _SheetEdit(numbers)
    parts = {name: source.read(name) for name in source.namelist()}
    parts[sheets[title]] = _ROW.sub(edit.row, parts[sheets[title]].decode()).encode()
    notes = []
    if edit.replaced:
        _drop_order_of_calculation(parts)
        notes.append(f"Cleaned cells that held formulas ({edit.replaced:,}) now hold numbers.")
    if numbers and any(re.search(rb"<(\w+:)?f[ >]", parts[name]) for name in sheets.values()):
        parts[book] = _recalculating(parts[book].decode()).encode()
        notes.append("Formulas keep their old results until a spreadsheet recalculates them, as Excel does on opening.")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return notes


def _attribute(element: re.Match[str], name: str) -> str:
    found = re.search(rf"""\s{name}=["']([^"']*)""", element["attributes"])
    return found[1] if found else ""


@dataclass
class _SheetEdit:
    """Edits the rows of a sheet's XML in turn."""

    numbers: Mapping[int, Mapping[int, float]]
    replaced: int = 0
    at: int = 0
    orphaned: dict[str, Translator] = field(default_factory=dict)
    """The formulas that other cells shared with one that has become a number."""

    def row(self, row: re.Match[str]) -> str:
        self.at = int(_attribute(row, "r") or self.at + 1)
        prefix, new, inside = row["prefix"], self.numbers.get(self.at, {}), row["inside"] or ""
        if not new and f"<{prefix}f" not in inside:
            return row[0]
        cells, styles, column = {}, {}, 0
        for cell in _CELL.finditer(inside):
            place = _attribute(cell, "r")
            column = coordinate_to_tuple(place)[1] if place else column + 1
            styles[column] = _attribute(cell, "s")
            cells[column] = self._with_formula(cell[0], column)
        for column, value in new.items():
            cells[column] = self._number(prefix, column, styles.get(column), value)
        ordered = "".join(cell for _, cell in sorted(cells.items()))
        return f"<{prefix}row{row['attributes']}>{ordered}</{prefix}row>"

    def _place(self, column: int) -> str:
        return f"{get_column_letter(column)}{self.at}"

    def _number(self, prefix: str, column: int, style: str | None, value: float) -> str:
        opening = f'<{prefix}c r="{self._place(column)}"' + (f' s="{style}"' if style else "")
        if math.isnan(value):
            return f'{opening} t="inlineStr"><{prefix}is><{prefix}t>NaN</{prefix}t></{prefix}is></{prefix}c>'
        return f"{opening}><{prefix}v>{value!r}</{prefix}v></{prefix}c>"

    def _with_formula(self, cell: str, column: int) -> str:
        """A cell with a formula that still works, and that will not write over a new number."""
        formula = _FORMULA.search(cell)
        if not formula:
            return cell
        shared, prefix = _attribute(formula, "si"), formula["prefix"]
        if column in self.numbers.get(self.at, ()) or self._spills_on_numbers(formula):
            self.replaced += 1
            if shared and formula["inside"]:
                self.orphaned[shared] = Translator("=" + html.unescape(formula["inside"]), self._place(column))
            return cell.replace(formula[0], "")
        if shared in self.orphaned:
            own = html.escape(self.orphaned[shared].translate_formula(self._place(column))[1:], quote=False)
            return cell.replace(formula[0], f"<{prefix}f>{own}</{prefix}f>")
        return cell

    def _spills_on_numbers(self, formula: re.Match[str]) -> bool:
        if _attribute(formula, "t") != "array":
            return False
        left, top, right, bottom = range_boundaries(_attribute(formula, "ref"))
        return any(left <= column <= right for row in range(top, bottom + 1) for column in self.numbers.get(row, ()))


def _drop_order_of_calculation(parts: dict[str, bytes]) -> None:
    """Excel takes a workbook for damaged if that list names a cell with no formula, and rebuilds a missing one."""
    for name in list(parts):
        if name.endswith("calcChain.xml"):
            del parts[name]
        elif name == "[Content_Types].xml" or name.endswith(".rels"):
            parts[name] = re.sub(rb"<[^<>]*calcChain\.xml[^<>]*/>", b"", parts[name])


def _recalculating(book: str) -> str:
    book = re.sub(r"""\sfullCalcOnLoad=["']\w+["']""", "", book)
    book, found = re.subn(r"(<(?:\w+:)?calcPr)\b", r'\1 fullCalcOnLoad="1"', book)
    if found:
        return book
    before = r"(?s)(.*</((?:\w+:)?)(?:sheets|functionGroups|externalReferences|definedNames)>)"
    return re.sub(before, r'\1<\2calcPr fullCalcOnLoad="1"/>', book, count=1)
