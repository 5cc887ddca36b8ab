"""Splits the body of a table into columns of text. Arrow does it, once each row has as many cells as the others."""

import re
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.io.tables.arrow import each
from stillwave.io.tables.finder import SPACES, Frame, split_row

_PIECE = 2**19
_UNUSED = "\x1f"


def split_body(frame: Frame) -> list[Any]:
    """One Arrow column of text for each column, with a row for every line."""
    first, separator = frame.opening[0], frame.separator
    width = len(split_row(first, separator))
    if separator != SPACES or first.count(" ") == width - 1:
        with suppress(pa.ArrowInvalid):
            if not re.search(rf'{re.escape(separator)} +"', first):
                return _split_even(frame.body, separator, width, frame.quoted)
    if separator == SPACES and not frame.quoted:
        with suppress(pa.ArrowInvalid):
            return _split_even(_single_spaced(frame.body), separator, width, quoted=False)
    lines = [_UNUSED.join(split_row(row.replace(_UNUSED, " "), separator)) for row in frame.rows]
    counts = [line.count(_UNUSED) for line in lines]
    most = max(counts)
    if most * len(lines) > 20 * len(frame.body) + 10_000:
        raise InputError(f"line {len(frame.above) + counts.index(most) + 1:,} has {most + 1:,} cells; correct it")
    padded = (
        line.replace("\n", " ") + _UNUSED * (most - count) + "\n" for line, count in zip(lines, counts, strict=True)
    )
    return _split_even("".join(padded).encode(), _UNUSED, most + 1, quoted=False)


def _split_even(body: Any, separator: str, width: int, quoted: bool) -> list[Any]:
    names = [str(i) for i in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(body)),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=len(body) > 2**21),
        pyarrow.csv.ParseOptions(
            delimiter=separator, quote_char=quoted and '"', newlines_in_values=quoted, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
    ).columns


def _single_spaced(body: memoryview) -> Array:
    """With one space between cells, and none at the ends of a line."""
    line_end, cuts = re.compile(rb"\n|\Z"), [0]
    while cuts[-1] < len(body):
        cuts.append(next(line_end.finditer(body, min(cuts[-1] + _PIECE, len(body)))).end())

    def squeeze(span: tuple[int, int]) -> Array:
        text = np.frombuffer(body[span[0] : span[1]], np.uint8)
        kept = (text != 32) & (text != 9)
        kept[:-1] |= text[1:] > 32
        text = text.compress(kept)
        text[text == 9] = 32
        kept = text != 32
        kept[1:] |= text[:-1] > 32
        return text[kept]

    return np.concatenate(each(squeeze, list(pairwise(cuts)), large=len(cuts) > 4))
