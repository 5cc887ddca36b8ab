"""The Series and DataFrames of pandas and Polars. Columns that hold no numbers come through untouched."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.containers.arrays import checked, from_channels
from stillwave.data.containers.signals import Rebuild, Signals
from stillwave.data.declared import Declared
from stillwave.data.recording import Channel
from stillwave.data.schema import SIGNAL, Field, Schema, Timeline, infer, with_joined_dates
from stillwave.data.schema.flags import LONGEST_EXACT
from stillwave.data.units import STAMP, split_title


def from_frame(x: Any, fs: float | None, name: str, declared: Declared, layout: Schema | None) -> Signals:
    if hasattr(x, "iloc"):
        levels = [x.index.get_level_values(i) for i in range(x.index.nlevels)]
        index = [replace(field_of(level.name, _pandas_values(level)), indexes=True) for level in levels]
        columns = x.items() if x.ndim > 1 else [(x.name or 0, x)]
        fields = [*index, *(field_of(title, _pandas_values(column)) for title, column in columns)]
        return _from_fields(fields, partial(_with_pandas_columns, x, len(index)), fs, name, declared, layout)
    table = x.collect() if hasattr(x, "collect") else x.to_frame() if hasattr(x, "to_frame") else x
    fields = [field_of(column.name, _polars_values(column)) for column in table.get_columns()]
    return _from_fields(fields, partial(_with_polars_columns, x, table), fs, name, declared, layout)


def _from_fields(
    given: Sequence[Field], rebuild: Rebuild, fs: float | None, name: str, declared: Declared, layout: Schema | None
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
    shared: dict[bytes, Timeline] = {}

    @cache
    def timeline(axis: int | None, label: str) -> Timeline:
        """Series with the same stamps share one axis, so that they may help one another."""
        line = schema.timeline(fields, axis, schema.series.get(label), None, fs, gaps=False)
        return shared.setdefault(line.axis.values.tobytes(), line) if label and line.axis else line

    channels, homes, usual = [], [], next(iter(schema.axes.values()), None)
    for i, label in product(columns, schema.series or [""]):
        line, (title, unit) = timeline(schema.axes.get(i, usual), label), schema.title(fields, i, label)
        aside, rows = schema.roles[i] != SIGNAL and schema.roles[i], schema.series.get(label, slice(None))
        title = title if label and not aside else given[i].title
        details = {"axis": line.axis, "aside": aside, "column": given[i].title}
        channels.append(Channel(title, given[i].values[rows], fs or line.fs, unit, details))
        homes.append((i, rows))
    rebuild, notes = partial(_with_rows, rebuild, columns, homes), (*schema.notes, *line.notes)
    return from_channels(channels, rebuild, name, notes=notes, layout=schema, schema=schema.described(fields))


def _with_rows(rebuild: Rebuild, columns: dict[int, Array], homes: Sequence[Any], new: dict[int, Array]) -> Any:
    changed = {i: np.array(columns[i]) for i in {homes[cell][0] for cell in new}}
    for cell, row in new.items():
        changed[homes[cell][0]][homes[cell][1]] = row
    return rebuild(changed)


def field_of(title: Any, values: Array) -> Field:
    """Of numbers, NumPy's times, or objects with None in the gaps."""
    title = "" if title is None else str(title)
    if values.dtype.kind in "iufc":
        name, unit = split_title(title)
        return Field(name, values, unit, title)
    if values.dtype.kind in "mM":
        first = values[np.isnat(values).argmin()] if len(values) else values
        seconds = (values - (first.astype("M8[D]") if values.dtype.kind == "M" else 0)) / np.timedelta64(1, "s")
        origin = first.astype("M8[D]").astype("M8[us]").item() if values.dtype.kind == "M" else None
        return Field(title, seconds, "s", clock=True, origin=origin if hasattr(origin, "year") else None)
    first = next((value for value in values if value is not None), None)
    if hasattr(first, "calendar"):  # cftime's dates, which no other type can hold
        return Field(title, np.array([(value - first) / timedelta(seconds=1) for value in values]), "s", clock=True)
    texts = ["" if value is None else str(value) for value in values.tolist()]
    if first is not None and re.fullmatch(STAMP, str(first)):
        from stillwave.data.arrow import from_strings
        from stillwave.data.schema.dates import read_stamps

        if dated := read_stamps(title, from_strings(texts)):
            return dated
    seen: dict[str, int] = {}
    return Field(title, np.array([seen.setdefault(text, len(seen)) for text in texts], int), texts=list(seen))


def _pandas_values(column: Any) -> Array:
    dtype = column.dtype.subtype if column.dtype.name.startswith("Sparse") else column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return np.asarray(column, dtype)
    if dtype.kind in "mM" and not re.match("date(32|64)", dtype.name):
        return column.to_numpy(f"{dtype.kind}8[ns]", na_value=np.array("NaT", f"{dtype.kind}8[ns]"))
    if dtype.name.startswith("period"):
        return column.array.to_timestamp().to_numpy()
    if dtype.kind in "iuf" and not column.hasnans:
        return column.to_numpy(dtype.numpy_dtype)
    if dtype.kind == "f" or (dtype.kind in "iu" and _fit_floats(column.dropna())) or _are_decimals(column.dropna()):
        return column.to_numpy(dtype.numpy_dtype if dtype.kind == "f" else float, na_value=np.nan)
    return column.to_numpy(object, na_value=None)


def _fit_floats(whole: Any) -> bool:
    """Whether whole numbers keep their digits as floats, which their gaps would make them."""
    return not len(whole) or max(int(whole.max()), -int(whole.min())) <= LONGEST_EXACT


def _are_decimals(known: Any) -> bool:
    return len(known) > 0 and all(isinstance(value, Decimal) for value in known)


def _with_pandas_columns(x: Any, levels: int, new: dict[int, Array]) -> Any:
    import pandas as pd

    def like(old: Any, row: Array) -> Any:
        """A nullable column stays nullable, and one of Arrow stays Arrow's."""
        if isinstance(old.dtype, pd.ArrowDtype):
            return pd.array(row, f"{row.dtype}[pyarrow]")
        return pd.array(row) if getattr(old.dtype, "na_value", None) is pd.NA else row

    if x.ndim == 1:
        rebuilt = type(x)(like(x, new[levels]) if new else x, index=x.index, name=x.name)
    else:  # in one go, since setting the columns one by one takes time by their square
        columns = enumerate((column for _, column in x.reset_index(drop=True).items()), levels)
        rebuilt = type(x)({i: like(column, new[i]) if i in new else column for i, column in columns})
        rebuilt.index, rebuilt.columns = x.index, x.columns
    rebuilt.attrs = x.attrs
    return rebuilt


def _polars_values(column: Any) -> Array:
    import polars as pl

    if column.dtype == pl.Time:
        return column.cast(pl.Duration).to_numpy()
    long = column.dtype.is_integer() and (column.has_nulls() or "128" in str(column.dtype))
    if column.dtype.is_decimal() or (long and _fit_floats(column.drop_nulls())):
        return column.cast(pl.Float64).to_numpy()
    if long or not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        return np.fromiter(column.to_list(), object, len(column))
    return column.to_numpy()


def _with_polars_columns(x: Any, table: Any, new: dict[int, Array]) -> Any:
    """A null stays a null, and a NaN a NaN."""
    import polars as pl

    columns = [(table.to_series(i), row) for i, row in new.items()]
    rebuilt = table.with_columns(pl.Series(old.name, row).set(old.is_null(), None) for old, row in columns)
    return (
        rebuilt.lazy() if isinstance(x, pl.LazyFrame) else rebuilt.to_series() if isinstance(x, pl.Series) else rebuilt
    )
