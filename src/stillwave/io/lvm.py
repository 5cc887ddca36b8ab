"""LabVIEW's measurement files: delimited text whose header may come again before each segment."""

import re
from pathlib import Path

from stillwave.data.declared import Hints
from stillwave.data.recording import Recording
from stillwave.io import text

_SEGMENT = re.compile(rb"(?m)^Channels[\t,].*\n(?:.*\n){1,30}?\*\*\*End_of_Header\*\*\*.*\n(?:X_Value.*\n)?")


def read(path: Path, hints: Hints) -> Recording:
    content = re.sub(rb"\r\n?", b"\n", text.load(path, hints.encoding)[0])
    if first := _SEGMENT.search(content):
        content = content[: first.end()] + _SEGMENT.sub(b"", content[first.end() :])
    separator = "," if re.search(rb"(?m)^Separator.Comma", content[:2000]) else "\t"
    return text.parse(re.sub(rb"\n\t+(?=\n)", b"", content), hints, separator)[0]
