"""The Series and DataFrames of pandas and Polars. Columns that hold no numbers come through untouched."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.containers.columns import Column, from_columns
from stillwave.data.containers.signals import Signals


def from_frame(x: Any, fs: float | None, name: str, series: Mapping[str, Array] | None) -> Signals:
    if hasattr(x, "iloc"):
        table = x.to_frame() if x.ndim == 1 else x
        levels = [x.index.get_level_values(i).to_series() for i in range(x.index.nlevels)]
        index = [Column("" if level.name is None else str(level.name), pandas_values(level)) for level in levels]
        columns = [Column(str(title), pandas_values(column)) for title, column in table.items()]
        return from_columns(columns, index, partial(_with_pandas_columns, x), fs, name, series)
    table = x.collect() if hasattr(x, "collect") else x.to_frame() if hasattr(x, "to_frame") else x
    columns = [Column(column.name, _polars_values(column)) for column in table.get_columns()]
    return from_columns(columns, [], partial(_with_polars_columns, x, table), fs, name, series)


def pandas_values(column: Any) -> Array:
    """Of a Series: numbers, times without a zone, or else objects."""
    kind = column.dtype.kind
    if kind in "mM":
        return column.to_numpy(f"{kind}8[{column.dt.unit}]")
    if column.dtype.name.startswith("period"):
        return column.array.to_timestamp().to_numpy()
    if kind in "iuf" and not isinstance(column.dtype, np.dtype):
        if column.hasnans and kind != "f" and _too_long(column.dropna()):
            return np.full(len(column), None)
        if column.hasnans:
            return column.to_numpy("f4" if column.dtype.itemsize == 4 and kind == "f" else float, na_value=np.nan)
        return np.array(column.to_numpy(), getattr(column.dtype, "numpy_dtype", None))
    return column.to_numpy(None if kind in "iufc" else object)


def _too_long(whole: Any) -> bool:
    """Whether whole numbers would lose digits as floats, which their gaps would make them."""
    return len(whole) > 0 and max(int(whole.max()), -int(whole.min())) > 2**53


def _with_pandas_columns(x: Any, new: dict[int, Array]) -> Any:
    if x.ndim == 1:
        rebuilt = type(x)(new[0], index=x.index, name=x.name)
    else:  # in one go, since setting the columns one by one takes time by their square
        plain = x.reset_index(drop=True)
        rebuilt = type(x)({i: new.get(i, column) for i, (_, column) in enumerate(plain.items())})
        rebuilt.index, rebuilt.columns = x.index, x.columns
    rebuilt.attrs = x.attrs
    return rebuilt


def _polars_values(column: Any) -> Array:
    import polars as pl

    if column.dtype == pl.Time:
        column = column.cast(pl.Duration)
    if column.dtype.is_decimal():
        column = column.cast(pl.Float64)
    identifies = column.dtype.is_integer() and column.has_nulls() and _too_long(column.drop_nulls())
    if identifies or column.dtype.is_nested() or column.dtype in (pl.Null, pl.Int128):
        return np.full(len(column), None)
    return column.to_numpy()


def _with_polars_columns(x: Any, table: Any, new: dict[int, Array]) -> Any:
    """A null stays a null, and a NaN a NaN."""
    import polars as pl

    columns = [(table.to_series(i), row) for i, row in new.items()]
    rebuilt = table.with_columns(pl.Series(old.name, row).set(old.is_null(), None) for old, row in columns)
    return (
        rebuilt.lazy() if isinstance(x, pl.LazyFrame) else rebuilt.to_series() if isinstance(x, pl.Series) else rebuilt
    )
