"""Where a line of text is cut into cells. A cell keeps its quotes, and a stray quote swallows nothing.

Whatever is not a plain cut at each separator is settled first, by marking the text with control characters.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from mmap import mmap
from typing import TypeVar

import numpy as np

from stillwave.io.tables.cells import JOINT

Text = bytes | mmap
AnyText = TypeVar("AnyText", bound=Text)

SPACES = " "
"""The separator that stands for any run of spaces and tabs."""
NO_SEPARATOR = "\x13"
"""Parts nothing, and so leaves each line whole."""
SHIELDS = b"\x0e\x0f\x10\x11"

_LONGEST_CELL = 2**16
_NUMERIC = re.compile(rb"""[\s"']*[-+.]*\d[-+.,:/\dTZeE ]*[\s"']*""")
_LABEL_END = r"(?:\b[A-Za-z_]\w*|[)\]]) ?[:=]"
_VALUE = r"(?:[-+]?\.?\d+(?![\d:])|(?i:nan|inf)\b)"
_LABEL = re.compile(rf"(?:[^\W\d][\w ()\[\]/%°]*)?{_LABEL_END} *(?={_VALUE})")
_ARROW = " -> "  # a serial monitor puts it between its own time stamp and the line that it got


def shielded_bytes(separator: str) -> bytes:
    """What each of the `SHIELDS` stands for."""
    return b"\r\n" + (b" \t" if separator == SPACES else 2 * separator.encode())


def shielded(content: AnyText, separator: str) -> AnyText | bytes:
    """`content` with the separators and line breaks in quoted cells hidden. The same object if there are none."""
    first = content.find(b'"')
    if first < 0:
        return content
    last, special = content.rfind(b'"') + 1, shielded_bytes(separator)
    before, after = content[first - 1 : first] if first else b"\n", content[last : last + 1] or b"\n"
    text = np.frombuffer(before + content[first:last].replace(b'""', b"  ") + after, np.uint8)
    is_special, is_edge = np.zeros((2, 256), bool)
    is_special[list(special)] = is_edge[list(special + b" \t")] = True
    quotes = np.flatnonzero(text == ord('"'))
    opens = np.append(is_edge[text[quotes[:-1] - 1]] & is_edge[text[quotes[1:] + 1]], False)  # a cell, to the next
    quotes += first - 1
    raw = np.frombuffer(content, np.uint8)
    places = first + np.flatnonzero(is_special[raw[first:last]])
    owner = np.searchsorted(quotes, places) - 1
    for k in np.unique(owner[opens[owner] & np.isin(raw[places], list(b"\r\n"))]).tolist():
        opens[k] = not _spans_rows(content, int(quotes[k]), int(quotes[k + 1]), separator)
    for k in np.flatnonzero(opens[:-1] & opens[1:]):  # a quote that closes one cell cannot open the next
        opens[k + 1] = not opens[k]
    places = places[opens[owner]]
    if not places.size:
        return content
    hidden = raw.copy()
    hidden[places] = np.frombuffer(bytes.maketrans(special, SHIELDS), np.uint8)[raw[places]]
    return hidden.tobytes()


def _spans_rows(content: Text, opening: int, closing: int, separator: str) -> bool:
    """Whether the lines between two quotes are rows: two in turn have their first number in the same column."""
    if closing - opening > _LONGEST_CELL:
        return True
    head = re.split(rb"[\r\n]", content[max(opening - 1000, 0) : opening])[-1]
    tail = re.split(rb"[\r\n]", content[closing : closing + 1000], maxsplit=1)[0]
    lines = filter(None, (head + content[opening:closing] + tail).splitlines())
    rows = (line.split(None if separator == SPACES else separator.encode()) for line in lines)
    firsts = (next((i for i, cell in enumerate(row) if _NUMERIC.fullmatch(cell)), None) for row in rows)
    return any(upper is not None and upper == lower for upper, lower in pairwise(firsts))


def unshielded(content: bytes, separator: str) -> bytes:
    return content.translate(bytes.maketrans(SHIELDS, shielded_bytes(separator)))


def split_row(line: str, separator: str) -> list[str]:
    """The cells of a line as they are written."""
    if '"' not in line:
        return re.findall(r"[^ \t]+", line) if separator == SPACES else line.split(separator)
    hidden = shielded(line.encode(), separator)
    cells = hidden.split(None if separator == SPACES else separator.encode())
    return [unshielded(cell, separator).decode() for cell in cells]


def without_labels(lines: Sequence[str]) -> list[str] | None:
    """Lines like "ecg:512,ref:3" as their numbers alone. None unless most lines label most of their numbers."""
    bare, labelled = [], 0
    for line in lines:
        _, arrow, rest = line[:400].rpartition(_ARROW)
        rest, labels = _LABEL.subn("", rest) if ":" in rest or "=" in rest else (rest, 0)
        numbers = len(re.findall(r"\d(?:[,;|\s]|$)", rest))
        labelled += bool(arrow) or (labels > 0 and 2 * labels >= numbers)
        bare.append(rest)
    # Settings above a table have labels too, but theirs do not come again and again.
    openings = {re.sub(r"[-+. ]*\d.*", "", line[:400]) for line in lines[len(lines) // 2 :]}
    return bare if labelled > 0.8 * len(lines) and len(openings) <= max(len(lines) / 4, 1) else None


def jointed(content: Text, separator: str) -> bytes:
    """With each label in a cell of its own. A `JOINT` marks the separators that are not in the file."""
    cut = (JOINT + separator).encode()
    if separator == SPACES:
        return re.sub(f"({_LABEL_END})(?={_VALUE})".encode(), rb"\1" + cut, content)
    parted = re.sub(f"({_LABEL_END} *)(?={_VALUE})".encode(), rb"\1" + cut, content[:])
    return parted.replace(_ARROW.encode(), cut + _ARROW.encode() + cut)


def as_written(line: bytes, separator: str) -> str:
    """A line without its marks and its end."""
    return unjointed(unshielded(line.rstrip(b"\r\n"), separator), separator).decode()


def unjointed(content: bytes, separator: str) -> bytes:
    return content.replace((JOINT + separator).encode(), b"")
