"""A table's columns as channels, whatever library holds them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.containers.arrays import checked
from stillwave.data.containers.signals import Signals
from stillwave.data.declared import Declared
from stillwave.data.schema import SIGNAL, Field, Schema, Timeline, infer, with_joined_dates

_Rebuild = Callable[[dict[int, Array]], Any]


def from_fields(
    given: Sequence[Field], rebuild: _Rebuild, fs: float | None, name: str, declared: Declared, layout: Schema | None
) -> Signals:
    """A row for each column of numbers, or in a long table for each series of each. `rebuild` takes whole columns."""
    columns = {
        i: checked(field.values, f"column {field.name!r} of {name}")
        for i, field in enumerate(given)
        if field.texts is None and not (field.clock or field.indexes)
    }
    if not columns:
        raise InputError(f"{name} has no numeric column; convert its values to numbers")
    fields = with_joined_dates(given)
    schema = layout or infer(fields, declared)
    cells = [(i, label) for i in columns for label in schema.series or [""]]
    homes: list[tuple[int, Any]] = [(i, schema.series.get(label, slice(None))) for i, label in cells]
    titles = [schema.title(fields, i, label) for i, label in cells]
    # Series with the same stamps share one axis, so that they may help one another.
    known: dict[tuple[int | None, str], Timeline] = {}
    shared: dict[tuple[int | None, bytes], Timeline] = {}
    lines, usual = [], next(iter(schema.axes.values()), None)
    for i, label in cells:
        axis, rows = schema.axes.get(i, usual), schema.series.get(label)
        if (axis, label) not in known:
            key = axis, fields[axis].values[rows].tobytes() if label and axis is not None else b""
            known[axis, label] = shared[key] = shared.get(key) or schema.timeline(fields, axis, rows, None, fs, False)
        lines.append(known[axis, label])
    return Signals(
        [columns[i][rows] for i, rows in homes],
        [fs or line.fs for line in lines],
        [title if label else given[i].title for (title, _), (i, label) in zip(titles, cells, strict=True)],
        [unit for _, unit in titles],
        [line.axis for line in lines],
        partial(_with_rows, rebuild, columns, homes),
        (*schema.notes, *lines[0].notes),
        layout=schema,
        schema=schema.described(fields),
        _originals=[given[i].values[rows] for i, rows in homes],
        _aside={cell: schema.roles[i] for cell, (i, _) in enumerate(cells) if schema.roles[i] != SIGNAL},
        _columns=[given[i].title for i, _ in cells],
    )


def _with_rows(rebuild: _Rebuild, columns: dict[int, Array], homes: Sequence[Any], new: dict[int, Array]) -> Any:
    changed = {i: np.array(columns[i]) for i in {homes[cell][0] for cell in new}}
    for cell, row in new.items():
        changed[homes[cell][0]][homes[cell][1]] = row
    return rebuild(changed)
