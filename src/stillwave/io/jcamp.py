"""JCAMP-DX: a channel for each spectrum, in all blocks and on all pages.

The numbers are expanded here. The jcamp package reads no NTUPLES, and misreads repeats and mixed forms in silence.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.declared import Hints
from stillwave.data.recording import Axis, Channel, Recording
from stillwave.data.units import seconds_in
from stillwave.io.description import decoded, with_axes
from stillwave.io.limits import check_memory

# In the compressed forms, a letter stands for the sign and the first digit of a value, a difference or a repeat count.
_VALUES, _DIFFERENCES, _REPEATS = "ihgfedcba@ABCDEFGHI", "rqponmlkj%JKLMNOPQR", "STUVWXYZs"
_DIGITS = {letter: str(i - 9) for letters in (_VALUES, _DIFFERENCES) for i, letter in enumerate(letters)}
_DIGITS |= {letter: str(i) for i, letter in enumerate(_REPEATS, 1)} | {"?": "nan"}
_NUMBER = re.compile(r"[-+]?[\d.]+(?:[Ee][-+]\d+)?|[^\s,;][\d.]*")
_OF_PAGES = {"VARNAME": "{}NAME", "UNITS": "{}UNITS", "FACTOR": "{}FACTOR", "FIRST": "FIRST{}", "LAST": "LAST{}"}


def read(path: Path, hints: Hints) -> Recording:
    tables = list(_tables(re.sub(r"\$\$.*", "", re.sub(r"\r\n?", "\n", decoded(path.read_bytes())))))
    spectra = [table for table in tables if "PEAK" not in table[0]]
    if not tables:
        raise InputError("it holds no table of a spectrum; export the spectrum itself")
    found, axes = zip(*(_spectrum(*table[1:]) for table in spectra or tables), strict=True)
    names = Counter(channel.name for channel in found)
    channels = [replace(each, name=each.name + f" {i}" * (names[each.name] > 1)) for i, each in enumerate(found)]
    notes = ["It lists peaks, and holds no continuous spectrum."] * (not spectra)
    return with_axes(Recording(channels, notes=notes, details={"extras": (".jdx", "the labels in its header")}), axes)


def _tables(text: str) -> Iterator[tuple[str, dict[str, str], str, str]]:
    """For each table, its kind, the labels that describe it, its form such as "(X++(Y..Y))", and its lines."""
    labels: dict[str, str] = {}
    for record in re.split(r"(?m)^[ \t]*##", text.lstrip("\ufeff"))[1:]:
        label, _, content = record.partition("=")
        label, (form, _, lines) = re.sub(r"[\s/_-]", "", label).upper(), content.strip().partition("\n")
        labels = ({} if label == "TITLE" else labels) | {label: " ".join(content.split())}
        if label in ("XYDATA", "XYPOINTS", "PEAKTABLE"):
            yield label, labels, form, lines
        elif label == "DATATABLE":
            yield form, _page(labels, form), form, lines


def _page(labels: dict[str, str], form: str) -> dict[str, str]:
    """The labels of a page of NTUPLES, which lists each for all variables, as a simple block would have them."""
    page, symbols = dict(labels), [symbol.strip() for symbol in labels["SYMBOL"].split(",")]
    named = re.findall("|".join(sorted(filter(None, symbols), key=len, reverse=True)), form.partition(")")[0])
    for letter, symbol in zip("XY", named, strict=False):
        for listed, single in (_OF_PAGES | {"VARDIM": "{}POINTS"}).items():
            cells = dict(zip(symbols, labels.get(listed, "").split(","), strict=False))
            page[single.format(letter)] = cells.get(symbol, "").strip()
    return {"NPOINTS": page["XPOINTS"]} | page | {"TITLE": page["YNAME"] or labels["TITLE"]}


def _spectrum(labels: dict[str, str], form: str, lines: str) -> tuple[Channel, Axis]:
    def number(label: str, default: str = "") -> float:
        return float((labels.get(label) or default or labels[label]).replace(",", "."))

    if "++" in form:
        check_memory(64 * (count := int(number("NPOINTS"))), "reading it")
        x, y = np.linspace(number("FIRSTX"), number("LASTX"), count), _expanded(lines, count)
    else:
        width = len(re.findall("[A-Z]", form.partition("..")[0]))
        x, y, *_ = np.array(re.findall(r"[^\s,;()]+", lines.replace("?", "nan")), float).reshape(-1, width).T
        x = x * number("XFACTOR", "1")
    unit = labels.get("XUNITS", "")
    if tick := seconds_in(unit):
        axis, fs = Axis("time", x * tick, "s"), 1 / abs(float(np.median(np.diff(x))) * tick)
    else:
        axis, fs = Axis("x", x, unit), None
    return Channel(labels.get("TITLE") or "y", y * number("YFACTOR", "1"), fs, labels.get("YUNITS", "")), axis


def _expanded(lines: str, count: int) -> Array:
    """Each line starts with its x. After a line that ends in a difference, the next repeats its last y as a check."""
    y: list[float] = []
    step = None
    for line in filter(str.strip, lines.splitlines()):
        for i, token in enumerate(_NUMBER.findall(line)[1:]):
            value = float(_DIGITS.get(token[0], token[0]) + token[1:])
            if not i and step is not None:
                if len(y) < count and not np.isclose(value, y[-1], atol=1):
                    raise InputError(f"it is damaged: the check fails at {line.strip()[:20]!r}; copy it again")
                step = None
            elif token[0] in _REPEATS:
                y += (y[-1] + (step or 0) * np.arange(1, min(value, count + 2))).tolist()
            else:
                step = value if token[0] in _DIFFERENCES else None
                y.append(value if step is None else y[-1] + step)
            if len(y) > count:
                raise InputError(f"it holds more than the {count:,} points that it states; export it again")
    if len(y) < count:
        raise InputError(f"it is cut short: {len(y):,} of {count:,} points are there; copy it again")
    return np.array(y)
