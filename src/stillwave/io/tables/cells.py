"""What one cell of text holds, and how text is put into one."""

import re
import unicodedata
from collections.abc import Iterable

from stillwave.data.units import STAMP, is_unit, split_title

NUMBER, MEASURE, TIME, TEXT, MISSING = "number", "number with unit", "time", "text", "missing"

PLAIN = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
JOINT = "\x12"
"""Ends a cell that the file does not part from the next, as the label in ecg:512."""
WRAPPING = f" \t'\"[]\xa0{JOINT}"
COMMENT = re.compile(r"\s*(?:#+|%+|//|;+|!)\s*")

_MISSING = re.compile(
    r"(?i)[-–—?*.]*|[+-]?(?:nan(?:\(\w*\))?|inf(?:inity)?|∞|1[.,]#[a-z]+\d*)"
    r"|n/?a|n\.a\.|null|none|nat|missing|<na>|#n/?[av]|#[\w/]+[!?]|#+"
)
_WRITTEN = re.compile(
    r"(?P<open>\()?(?P<sign>[+-])?(?P<digits>\d[\d.,]*(?:[ ']\d{3}(?:[.,]\d+)?)*|[.,]\d+)"
    r"(?:[eEdD](?P<power>[+-]?\d+))?(?P<minus>-)?(?(open)\))(?P<unit> ?[^\d\s.,:+-].*)?"
)
_DIGITS = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[, ']\d{3})+)(?:\.\d*)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[. ']\d{3})+)(?:,\d*)?"),
}
_STAMP, _PLAIN = re.compile(STAMP), re.compile(PLAIN)
_PLAINER, _LONGEST = str.maketrans("−’", "-'"), 100  # a longer cell is text
_FORMULA = r"'*[=+@-]"


def _written(cell: str) -> tuple[dict[str, float], str]:
    """A cell's value under each decimal mark that fits it, and the unit after it, with the space before that."""
    found = _WRITTEN.fullmatch(unicodedata.normalize("NFKC", cell[:_LONGEST]).strip(WRAPPING).translate(_PLAINER))
    if not found or len(cell) > _LONGEST or (found["unit"] and not is_unit(found["unit"].strip())):
        return {}, ""
    sign, values = "-" * bool(found["sign"] == "-" or found["minus"] or found["open"]), {}
    for mark in "," if found["power"] and "," in found["digits"] else ".,":
        if _DIGITS[mark].fullmatch(found["digits"]):
            digits = re.sub(rf"[^\d{mark}]", "", found["digits"]).replace(",", ".")
            values[mark] = float(f"{sign}{digits}e{found['power'] or 0}")
    return values, found["unit"] or ""


def number(cell: str, decimal: str, suffix: str = "") -> float | None:
    """The value of a cell as people write it: 1 234,5, (0.25), 3- or, where `suffix` is " mV", 5 mV."""
    values, unit = _written(cell)
    return values.get(decimal) if unit.strip() in ("", suffix.strip()) else None


def suffix_of(cell: str) -> str:
    return "" if _PLAIN.fullmatch(cell, 0, _LONGEST) else _written(cell)[1]


def kind_of(cell: str) -> str:
    if len(bare := cell.strip(WRAPPING)) > _LONGEST:
        return TEXT
    if _PLAIN.fullmatch(bare):
        return NUMBER
    if _MISSING.fullmatch(bare):
        return MISSING
    values, unit = _written(bare)
    return (MEASURE if unit else NUMBER) if values else TIME if _STAMP.fullmatch(bare) else TEXT


def decimal_marks(cells: Iterable[str]) -> tuple[set[str], str | None]:
    """The decimal marks that some cell proves, and a cell such as 1,234 that could be read either way."""
    proven, unclear = set[str](), None
    for cell in cells:
        marks = _written(cell)[0] if "," in cell or ("." in cell and "." not in proven) else {}
        if len(marks) == 1:
            proven.update(marks)
        elif marks and "," in cell:
            unclear = unclear or cell
    return proven, unclear


def as_text(text: str) -> str:
    """`text` on one line, marked so that no spreadsheet takes it for a formula."""
    line = re.sub(r"[\0-\x1f\x7f]", " ", text)
    return f"'{line}" if re.match(_FORMULA, line.lstrip()) else line


def from_text(cell: str) -> str:
    """The inverse of `as_text`. Quotes around the whole go too."""
    text = cell.strip()
    if len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1].replace('""', '"').strip()
    if re.match(f"'{_FORMULA}", text):
        return text[1:]
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] == "'" else text


def join_title(name: str, unit: str) -> str:
    """A title that `split_title` takes apart again, and that passes for neither data nor a comment."""
    title = f"{name} ({unit})" if unit else name
    if split_title(title) != (name, unit) or kind_of(title) != TEXT or from_text(title) != title:
        title = f"{name} [{unit}]"
    return title


def label_in(cell: str) -> str | None:
    """The name in a cell such as "ecg:", which stands before each number of a column."""
    found = re.fullmatch(rf"\W*(.+?) ?[:=] *{JOINT}?", cell)
    return found and found[1]
