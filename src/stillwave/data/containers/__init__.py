"""Takes a user's array, table, labelled array or recording apart into rows, and puts results back in kind."""

from collections.abc import Mapping
from typing import Any

from stillwave.core.arrays import Array
from stillwave.core.errors import check_positive
from stillwave.data.containers.arrays import as_samples, from_array
from stillwave.data.containers.recordings import from_mne, from_recording
from stillwave.data.containers.signals import Signals
from stillwave.data.declared import Declared, Names, NaValues
from stillwave.data.recording import Recording

__all__ = ["NaValues", "Names", "Signals", "as_samples", "unpack"]


def unpack(
    x: Any,
    fs: float | None = None,
    axis: int | str | None = None,
    name: str = "x",
    series: Mapping[str, Array] | None = None,
    *,
    time: str | None = None,
    by: Names = None,
    na_values: NaValues = None,
) -> Signals:
    """Check `x` and split it into channels. `name` is what error messages call it.

    With no `axis`, time is the last, and an array with more channels than samples is refused as a likely slip.
    A long table is split into the `series` of another's `Signals`, where they are given.
    """
    Declared.of(time, by, na_values)
    if fs is not None:
        fs = check_positive("fs", fs)
    if isinstance(x, Recording):
        return from_recording(x, fs, name)
    # Known by their classes' names, so that no library is imported which the user has not.
    classes = {(base.__module__.partition(".")[0], base.__name__) for base in type(x).__mro__}
    if classes & {("mne", "BaseRaw"), ("mne", "BaseEpochs"), ("mne", "Evoked")}:
        return from_mne(x, fs, name)
    if classes & {("xarray", "DataArray"), ("xarray", "Dataset")}:
        from stillwave.data.containers.labelled import from_xarray

        return from_xarray(x, fs, axis, name)
    if classes & {(library, kind) for library in ("pandas", "polars") for kind in ("Series", "DataFrame", "LazyFrame")}:
        from stillwave.data.containers.frames import from_frame

        return from_frame(x, fs, name, series)
    return from_array(x, fs, axis, name)
