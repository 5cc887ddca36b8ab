"""Which character parts the cells of a text, and whether a comma is one at all."""

import math
import re
from collections.abc import Sequence
from statistics import median

from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.io.tables.cells import COMMENT, MEASURE, NUMBER, TEXT, kind_of
from stillwave.io.tables.cutting import SPACES, split_row

_ROWS_THAT_TELL = 60  # among so many decimal fractions one starts with a 0, and among so many integers one ends in it


def find_separator(lines: Sequence[str], decimal: str | None) -> str:
    """The separator that leaves the fewest characters outside numbers and times. A lone column gets a tab."""
    shown = [line[:400] for line in lines]

    def unexplained(separator: str) -> tuple[float, float]:
        """In the median row, and in all."""
        counts, split = [], 0
        if separator != SPACES and not any(separator in line for line in shown):
            return math.inf, math.inf
        for row in (split_row(line, separator) for line in shown):
            kinds = [kind_of(cell) for cell in row]
            split += len(row) > 1 and (NUMBER in kinds or MEASURE in kinds)
            counts.append(sum(len(c.replace(" ", "")) for c, kind in zip(row, kinds, strict=True) if kind == TEXT))
        if split < max(0.25 * len(shown), 1):
            return math.inf, math.inf
        return (2 * median(counts), math.inf) if separator == SPACES else (median(counts), sum(counts))

    lone = sum(kind_of(line) in (NUMBER, MEASURE) for line in shown) > len(shown) / 2
    separators = [*"\t;|" * (not lone), *"," * (decimal != "," or not lone), SPACES]
    candidates = {separator: unexplained(separator) for separator in separators}
    best = min(candidates, key=candidates.__getitem__)
    return best if candidates[best][0] < math.inf else "\t"


def is_decimal_comma(above: Sequence[str], lines: Sequence[str]) -> bool:
    """Whether rows like 12,5 are one number each, not two. Their digits tell, or else the titles above them."""
    rows = [line.strip() for line in lines[:2000] if line.strip()]
    found = [re.fullmatch(r"([+-]?[\d.]+)(?:,(\d+)([eE][+-]?\d+)?)?", row) for row in rows]
    pairs = [(match[1], match[2]) for match in found if match]
    wholes, parts = [whole for whole, _ in pairs], [part for _, part in pairs if part]
    if len(pairs) < 0.9 * len(rows) or any(re.search(r"\.(?!\d{3}\b)|^0\.|^\W?0\d", whole) for whole in wholes):
        return False
    heading = next((line for line in reversed(above) if line.strip() and not COMMENT.match(line)), None)
    two_titles = heading is not None and sum(bool(title.strip()) for title in split_row(heading, ",")) >= 2
    varied = len(set(map(len, parts))) > 1
    zero_led = "-0" in wholes or any(re.match(r"0\d", part) for part in parts)
    trimmed = varied and len(set(parts)) >= _ROWS_THAT_TELL and not any(part.endswith("0") for part in parts)
    if trimmed or (zero_led and (varied or not two_titles or not above[-1].strip())):
        return True
    if two_titles:
        return False
    if len(parts) < len(pairs):
        return True
    values = [float(whole.replace(".", "")) for whole in wholes]
    if values == sorted(set(values)) or (len(pairs) >= _ROWS_THAT_TELL and any(len(part) > 1 for part in parts)):
        return False
    if heading is not None:
        return True
    raise InputError(
        f"line {len(above) + 1}, {rows[0]!r}, could be one number with a decimal comma or two numbers; "
        "add a header line, or give ",
        Option("decimal", ","),
        " or ",
        Option("decimal", "."),
    )
