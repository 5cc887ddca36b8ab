"""Takes a user's array, list, pandas object or Recording apart into rows, and puts results back in kind."""

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.defects import find_signals
from stillwave.core.errors import InputError, check_count, check_positive
from stillwave.core.recording import Channel, Recording

_FEWEST_SAMPLES = 16


@dataclass(frozen=True)
class Signals:
    """Checked channels: 1-D, float or complex, never infinite, NaN in the gaps. Rows may be views of the input."""

    rows: Sequence[Array]
    rates: Sequence[float | None]
    names: Sequence[str]
    _rebuild: Callable[[dict[int, Array]], Any]
    """Puts new rows in the place of the channels at these positions."""
    _passed: Mapping[int, Array] = field(default_factory=dict)
    """The channels that are left as they are, by position."""
    notes: Sequence[str] = ()

    def chosen(self, channels: Iterable[str | int] | str | int | None) -> "Signals":
        """Only the `channels` with these names or positions; by default, those that measure something."""
        if channels is None:
            positions, notes = find_signals(self.names, self.rows)
        else:
            named = Recording([Channel(name, row) for name, row in zip(self.names, self.rows, strict=True)])
            keys = [channels] if isinstance(channels, str | int) else channels
            positions, notes = sorted(set(map(named.position, keys))), []
        if not positions:
            raise InputError("channels is empty; name at least one, or leave it out")
        passed = {i: self.rows[i] for i in set(range(len(self.rows))).difference(positions)}
        rows, rates, names = zip(*((self.rows[i], self.rates[i], self.names[i]) for i in positions), strict=True)
        return Signals(rows, rates, names, self._rebuild, passed, notes)

    @property
    def positions(self) -> list[int]:
        """Where the rows lie among all of the user's channels."""
        return [i for i in range(len(self.rows) + len(self._passed)) if i not in self._passed]

    def groups(self) -> list[list[int]]:
        """The positions of the channels that share a rate and a length."""
        found: dict[object, list[int]] = {}
        for i, (row, fs) in enumerate(zip(self.rows, self.rates, strict=True)):
            found.setdefault((fs, len(row), row.dtype.kind), []).append(i)
        return list(found.values())

    def pack(self, rows: Sequence[Array], removed: bool = False) -> Any:
        """`rows` in the container, shape and precision that the user gave.

        The channels that were not chosen are as they came, or zero if `rows` are what was `removed`.
        """
        new = {
            i: row.astype(old.dtype, copy=False) for i, row, old in zip(self.positions, rows, self.rows, strict=True)
        }
        return self._rebuild(new | {i: 0 * row for i, row in self._passed.items() if removed})

    def matrix(self) -> tuple[Array, float | None]:
        """The channels as one (channels, samples) array, and their common rate."""
        if len({(len(row), fs) for row, fs in zip(self.rows, self.rates, strict=True)}) > 1:
            found = ", ".join(
                f"{n} ({len(r)} at {fs} Hz)" for n, r, fs in zip(self.names, self.rows, self.rates, strict=True)
            )
            raise InputError(f"the channels differ in length or rate: {found}; choose channels that match")
        return np.stack(self.rows), self.rates[0]


def unpack(x: Any, fs: float | None = None, axis: int | None = None, name: str = "x") -> Signals:
    """Check `x` and split it into channels. `name` is what error messages call it.

    With no `axis`, time is the last, and an array with more channels than samples is refused as a likely slip.
    """
    if fs is not None:
        fs = check_positive("fs", fs)
    if isinstance(x, Recording):
        return _from_recording(x, fs, name)
    pandas = sys.modules.get("pandas")  # whoever holds a pandas object has imported it
    if pandas and isinstance(x, pandas.Series | pandas.DataFrame):
        return _from_pandas(x, fs, name)
    return _from_array(x, fs, axis, name)


def as_samples(x: Any, name: str = "x") -> Array:
    """`x` as floats or complex numbers, not copied where it already is. Masked values become gaps."""
    try:
        values = np.asarray(x)
        if values.dtype.kind == "O":
            values = values.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} is not an array of numbers ({error}); give numbers, in rows of equal length"
        ) from None
    if values.dtype.kind not in "biufc":
        raise InputError(f"{name} holds {values.dtype} values; give numbers (stillwave.read opens a file)")
    if values.dtype.char not in "fdFD":
        values = values.astype(complex if values.dtype.kind == "c" else float)
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    if isinstance(x, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(x), np.nan, values)
    infinite = np.isinf(values)
    if infinite.any():
        where = ", ".join(str(i) for i in np.unravel_index(infinite.argmax(), values.shape))
        raise InputError(f"{name} is infinite at index {where}; give finite values, and NaN for a missing one")
    return values


def _checked(x: Any, name: str) -> Array:
    values = as_samples(x, name)
    if values.ndim == 0 or values.size == 0:
        raise InputError(f"{name} has shape {values.shape}, so it holds no signal; give a series of samples")
    return values


def _from_array(x: Any, fs: float | None, given_axis: int | None, name: str) -> Signals:
    values, axis = _checked(x, name), -1 if given_axis is None else given_axis
    check_count("axis", axis, -values.ndim, values.ndim - 1)
    timed = np.moveaxis(values, axis, -1)
    channels, samples = math.prod(timed.shape[:-1]), timed.shape[-1]
    if channels > samples and (given_axis is None or samples < _FEWEST_SAMPLES):
        raise InputError(
            f"{name} has shape {values.shape}: {channels} channels of {samples} samples along axis {axis}; "
            f"if time runs along the longest axis, pass axis={np.argmax(values.shape)}, and if not, axis={axis}"
        )

    rows = list(timed.reshape(channels, samples))

    def rebuild(new: dict[int, Array]) -> Array:
        if values.ndim == 1:
            return new[0]
        return np.moveaxis(np.stack([new.get(i, row) for i, row in enumerate(rows)]).reshape(timed.shape), -1, axis)

    return Signals(rows, [fs] * channels, [str(i) for i in range(channels)], rebuild)


def _from_pandas(x: Any, fs: float | None, name: str) -> Signals:
    """Time is the index. Columns that hold no numbers (text, dates, flags) come through untouched."""
    table = x.to_frame() if x.ndim == 1 else x
    numeric = [i for i, dtype in enumerate(table.dtypes) if dtype.kind in "iufc"]
    if not numeric:
        raise InputError(f"{name} has no numeric column; convert its values with pandas.to_numeric")
    names = [str(table.columns[i]) for i in numeric]
    rows = []
    for i, label in zip(numeric, names, strict=True):
        column = table.iloc[:, i]
        plain = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.to_numpy(float, na_value=np.nan)
        rows.append(_checked(plain, f"column {label!r} of {name}"))

    def rebuild(new: dict[int, Array]) -> Any:
        if x.ndim == 1:
            return type(x)(new[0], index=x.index, name=x.name)
        rebuilt = table.copy()
        for i, row in new.items():
            rebuilt.isetitem(numeric[i], row)
        return rebuilt

    return Signals(rows, [fs] * len(rows), names, rebuild)


def _from_recording(x: Recording, fs: float | None, name: str) -> Signals:
    """A given `fs` overrides the recording's own, which is possible only where its channels share one rate."""
    if not x.channels:
        raise InputError(f"{name} has no channels; give a recording with at least one")
    own_rates = [channel.fs for channel in x.channels]
    if fs is not None and len(set(own_rates) - {None}) > 1:
        raise InputError(f"fs is {fs:g}, but the channels of {name} have rates of their own that differ; leave fs out")
    rows = [_checked(channel.samples, f"channel {channel.name!r} of {name}") for channel in x.channels]

    def rebuild(new: dict[int, Array]) -> Recording:
        return x.with_samples([new.get(i, channel.samples) for i, channel in enumerate(x.channels)])

    return Signals(rows, [fs or own for own in own_rates], [channel.name for channel in x.channels], rebuild)
