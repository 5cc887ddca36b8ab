"""The annotation signal of EDF+: for each record, lists of texts under a time stamp. The first times the record."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.recording import Annotation
from stillwave.io.description import decoded

_LIST = re.compile(rb"([+-]\d+\.?\d*)(?:\x15(\d*\.?\d*))?\x14([^\0]*)")


def parse(signals: Sequence[Iterable[bytes]]) -> tuple[list[str], list[Annotation]]:
    """Each record's stamp as it is written, and the annotations, timed from the header's start."""
    stamps, annotations = [], []
    for position, records in enumerate(signals):
        for record in records:
            lists = _LIST.findall(record)
            if not lists and record.strip(b"\0"):
                raise InputError(f"its annotations are malformed at {record[:30]!r}; export it again")
            if lists and position == 0:
                stamps.append(lists[0][0].decode())
            annotations += [
                Annotation(float(onset), decoded(text), float(duration) if duration else None)
                for onset, duration, texts in lists
                for text in texts.split(b"\x14")
                if text
            ]
    return stamps, sorted(annotations, key=lambda annotation: annotation.onset)


def encode(annotations: Sequence[Annotation], stamps: Array, width: int) -> Array:
    """The bytes of each record. It gets an even share of the annotations, so that a crowd of them bloats none."""

    def number(value: float, sign: bool = True) -> str:
        return np.format_float_positional(value, 12, trim="-", sign=sign)

    lists = [f"{number(round(stamp, 7))}\x14\x14\0" for stamp in stamps.tolist()]
    for i, annotation in enumerate(sorted(annotations, key=lambda annotation: annotation.onset)):
        lasting = "" if annotation.duration is None else f"\x15{number(annotation.duration, sign=False)}"
        text = re.sub(r"[\0\x14\x15]", " ", annotation.text) or " "
        lists[i * len(lists) // len(annotations)] += f"{number(stamps[0] + annotation.onset)}{lasting}\x14{text}\x14\0"
    encoded = [text.encode() for text in lists]
    size = -(-max(map(len, encoded)) // width) * width
    return np.array(encoded, f"S{size}").view(np.uint8).reshape(len(lists), size)
