"""Takes a user's array, table, labelled array or recording apart into rows, and puts results back in kind."""

from dataclasses import replace
from functools import partial
from typing import Any

from stillwave.core.errors import InputError, check_positive
from stillwave.core.notes import Option
from stillwave.data.containers.arrays import as_samples, from_array
from stillwave.data.containers.recordings import from_mne, from_recording
from stillwave.data.containers.signals import Signals
from stillwave.data.declared import Declared, Names, NaValues
from stillwave.data.recording import Recording
from stillwave.data.schema import Schema

__all__ = ["NaValues", "Names", "Signals", "as_samples", "unpack"]


def unpack(
    x: Any,
    fs: float | None = None,
    axis: int | str | None = None,
    name: str = "x",
    *,
    layout: Schema | None = None,
    time: str | None = None,
    by: Names = None,
    na_values: NaValues = None,
) -> Signals:
    """Check `x` and split it into channels. `name` is what error messages call it.

    With no `axis`, time is the last, and an array with more channels than samples is refused as a likely slip.
    A frame has the `layout` of another's `Signals`, where that is given, and nothing is inferred.
    """
    declared = Declared.of(time, by, na_values)
    if fs is not None:
        fs = check_positive("fs", fs)
    if words := [code for code in declared.na_values or () if isinstance(code, str)]:
        raise InputError(f"na_values holds the word {words[0]!r}, but {name} is read already; give it to the reader")
    # Known by their classes' names, so that no library is imported which the user has not.
    classes = {(base.__module__.partition(".")[0], base.__name__) for base in type(x).__mro__}
    if classes & {(library, kind) for library in ("pandas", "polars") for kind in ("Series", "DataFrame", "LazyFrame")}:
        from stillwave.data.containers.frames import from_frame

        signals = from_frame(x, fs, name, declared, layout)
    elif declared.time or declared.by:
        remedy = "give it to `read` instead" if isinstance(x, Recording) else "give a DataFrame, or leave it out"
        option = Option("time" if declared.time else "by")
        raise InputError(option, f" names a column of a table, but {name} is a {type(x).__name__}; {remedy}")
    elif isinstance(x, Recording):
        declared = declared if na_values is not None else x.details.get("declared", declared)
        signals = from_recording(x, fs, name)
    elif classes & {("mne", "BaseRaw"), ("mne", "BaseEpochs"), ("mne", "Evoked")}:
        signals = from_mne(x, fs, name)
    elif classes & {("xarray", "DataArray"), ("xarray", "Dataset")}:
        from stillwave.data.containers.labelled import from_xarray

        signals = from_xarray(x, fs, axis, name)
    else:
        signals = from_array(x, fs, axis, name)
    alike = partial(unpack, fs=fs, axis=axis, layout=signals.layout, na_values=declared.na_values)
    return replace(signals, declared=declared, unpack_alike=alike)
