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
_FORMULA = r"'*[=+@-]"


def _written(cell: str) -> re.Match[str] | None:
    if len(cell) > 100:
        return None
    found = _WRITTEN.fullmatch(unicodedata.normalize("NFKC", cell).strip(WRAPPING).replace("−", "-").replace("’", "'"))
    return found if found and (not found["unit"] or is_unit(found["unit"].strip())) else None


def number(cell: str, decimal: str, suffix: str = "") -> float | None:
    """The value of a cell as people write it: 1 234,5, (0.25), 3- or, where `suffix` is " mV", 5 mV."""
    found = _written(cell)
    if not found or not _DIGITS[decimal].fullmatch(found["digits"]):
        return None
    if found["unit"] and found["unit"].strip() != suffix.strip():
        return None
    digits = re.sub(rf"[^\d{decimal}]", "", found["digits"]).replace(",", ".")
    value = float(f"{digits}e{found['power'] or 0}")
    return -value if found["sign"] == "-" or found["minus"] or found["open"] else value


def suffix_of(cell: str) -> str:
    """The unit after a number, with the space before it."""
    found = not _PLAIN.fullmatch(cell[:101]) and _written(cell)
    return (found and found["unit"]) or ""


def kind_of(cell: str) -> str:
    bare = cell.strip(WRAPPING)
    if _PLAIN.fullmatch(bare[:101]) and len(bare) <= 100:
        return NUMBER
    if len(bare) > 100:
        return TEXT
    if _MISSING.fullmatch(bare):
        return MISSING
    found = _written(bare)
    if found and any(pattern.fullmatch(found["digits"]) for pattern in _DIGITS.values()):
        return MEASURE if found["unit"] else NUMBER
    return TIME if _STAMP.fullmatch(bare) else TEXT


def decimal_marks(cells: Iterable[str]) -> tuple[set[str], str | None]:
    """The decimal marks that some cell proves, and a cell such as 1,234 that could be read either way."""
    proven, unclear = set(), None
    for cell in cells:
        if ("," in cell or ("." in cell and "." not in proven)) and (found := _written(cell)):
            marks = [mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(found["digits"])]
            if len(marks) == 1:
                proven.add(marks[0])
            elif marks and "," in cell:
                if found["power"]:
                    proven.add(",")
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
