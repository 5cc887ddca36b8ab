"""xarray's DataArray and Dataset."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_count
from stillwave.data.containers.arrays import from_array, from_channels
from stillwave.data.containers.frames import field_of
from stillwave.data.containers.signals import Signals
from stillwave.data.declared import Declared
from stillwave.data.recording import Channel
from stillwave.data.schema import Field, Timeline, infer


def from_xarray(x: Any, fs: float | None, given_axis: int | str | None, name: str) -> Signals:
    """Of a Dataset, the variables that do not hold numbers along time come through untouched."""
    time, single = _dimension(x, given_axis, name), not hasattr(x, "data_vars")
    variables = {x.name: x} if single else {k: v for k, v in x.items() if time in v.dims and v.dtype.kind in "iufc"}
    if not variables:
        raise InputError(f"{name} has no numeric variable along {time!r}; name another dimension in axis")
    line = Timeline()
    if time in x.coords:
        stamps = replace(field_of(time, x[time].to_numpy()), indexes=True)
        fields = [replace(stamps, unit=stamps.unit or str(x[time].attrs.get("units", ""))), Field("", np.zeros(1))]
        schema = infer(fields, Declared(by=()))
        line = schema.timeline(fields, schema.axes[1], None, None, fs, gaps=False)
    parts, channels = {}, list[Channel]()
    for key, variable in variables.items():
        values = variable.to_numpy()
        parts[key] = from_array(values, None, variable.dims.index(time), name if single else f"{key!r} of {name}")
        labels = [[key]] if not single or (variable.ndim == 1 and key) else []
        labels += [variable[dimension].to_numpy().tolist() for dimension in variable.dims if dimension != time]
        unit = str(variable.attrs.get("units", ""))
        for each, row in zip(product(*labels), [values] if values.ndim == 1 else parts[key].rows, strict=True):
            channels.append(Channel(" ".join(map(str, each)) or "0", row, fs or line.fs, unit, {"axis": line.axis}))
    return from_channels(channels, partial(_with_variables, x, parts), name, notes=line.notes, uniform=single)


def _dimension(x: Any, axis: int | str | None, name: str) -> Any:
    dimensions: Sequence[Any] = list(x.sizes)
    if axis in dimensions:
        return axis
    named = [each for each in dimensions if str(each).casefold() in ("time", "t") or x[each].dtype.kind in "mM"]
    if axis is None and len(named) == 1:
        return named[0]
    if isinstance(axis, str) or not dimensions or (len(dimensions) > 1 and (axis is None or hasattr(x, "data_vars"))):
        listed = ", ".join(map(repr, dimensions)) or "none"
        raise InputError(
            f"axis is {axis!r}; name the dimension of {name} along which time runs, of which it has {listed}"
        )
    return dimensions[check_count("axis", axis or 0, -len(dimensions), len(dimensions) - 1)]


def _with_variables(x: Any, parts: dict[Any, Signals], new: dict[int, Array]) -> Any:
    rebuilt, first = {}, 0
    for key, part in parts.items():
        if own := {i: new[first + i] for i in range(len(part.rows)) if first + i in new}:
            rebuilt[key] = (x[key] if hasattr(x, "data_vars") else x).copy(data=part._rebuild(own))
            rebuilt[key].encoding = {}  # it may pack the values into integers
        first += len(part.rows)
    return x.copy(deep=True).assign(rebuilt) if hasattr(x, "data_vars") else rebuilt[x.name]
