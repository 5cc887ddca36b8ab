"""The table that --events writes."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from stillwave.data.events import Event
from stillwave.io.tables.cells import as_text

SEPARATORS = {".csv": ",", ".tsv": "\t"}
_TITLES = ("onset", "duration", "unit", "text", "channels")


def write_events(path: Path, events: Iterable[Event], unit: str) -> None:
    rows = ((e.onset, e.duration, unit, as_text(e.text), as_text(" | ".join(e.channels))) for e in events)
    _write(path, _TITLES, rows)


def join_events(path: Path, tables: Mapping[str, Path]) -> None:
    """One table from that of each input."""

    def rows() -> Iterator[list[str]]:
        for name, table in tables.items():
            with table.open(encoding="utf-8", newline="") as file:
                next(file)
                yield from ([as_text(name), *row] for row in csv.reader(file))

    _write(path, ("input", *_TITLES), rows())


def _write(path: Path, titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter=SEPARATORS[path.suffix.lower()], lineterminator="\n")
        writer.writerow(titles)
        writer.writerows(rows)
