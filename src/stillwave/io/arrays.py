"""Makes channels of arrays that share a time base, and puts cleaned samples back into them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.declared import Declared
from stillwave.data.recording import Channel, Recording, deferred
from stillwave.data.schema import SIGNAL, Field, Timeline, infer
from stillwave.io.description import outline, with_axes, with_details

MOST_CHANNELS = 10_000
_LOOKED_AT = 200_000  # samples of each row, to tell an axis from a signal


@dataclass(frozen=True, eq=False)
class Variable:
    """An array as it is stored. It holds a row for each place along its axes other than `time`."""

    path: str
    name: str
    stored: Array
    time: int
    labels: Sequence[str] = ()
    units: Sequence[str] = ()
    scale: float = 1
    offset: float = 0
    missing: Sequence[float] = ()
    """The stored values that stand for no reading."""
    is_coordinate: bool = False

    def __len__(self) -> int:
        return self.stored.size // self.stored.shape[self.time]

    def row(self, i: int, array: Array | None = None) -> Array:
        """A view into the stored array, or into another of its shape."""
        rows = np.moveaxis(self.stored if array is None else array, self.time, -1)[None]
        return rows[np.unravel_index(i, rows.shape[:-1])]

    def values(self, i: int, most: int | None = None) -> Array:
        row = self.row(i)[:most]
        values = row.astype(row.dtype.char if row.dtype.char in "fFD" else float)
        values[np.isin(row, self.missing)] = np.nan
        return values if (self.scale, self.offset) == (1, 0) else values * self.scale + self.offset

    def field(self, i: int, most: int | None = None) -> Field:
        name = self.labels[i] if self.labels else self.name.rpartition(".")[2] * (len(self) == 1)
        return Field(name, self.values(i, most), self.units[i] if self.units else "", indexes=self.is_coordinate)

    def channel_name(self, i: int) -> str:
        numbered = f"ch{i}" if not self.name else self.name if len(self) == 1 else f"{self.name}.{i}"
        return self.labels[i] if self.labels and self.labels[i] else numbered


@dataclass(frozen=True, eq=False)
class Home:
    """Where a channel came from."""

    variable: Variable
    row: int
    line: Timeline

    def samples(self) -> Array:
        return self.line.spread(self.variable.values(self.row))


def find_homes(
    variables: Sequence[Variable], time: str | None, stated: float | None, given: float | None, roles: dict[str, str]
) -> list[Home]:
    """The signals among variables of one length and one `stated` rate. What each row is goes into `roles`."""
    if len(widest := max(variables, key=len)) > MOST_CHANNELS:
        name, shape = widest.path or "its array", widest.stored.shape
        raise InputError(f"{name} has shape {shape}; give up to {MOST_CHANNELS:,} channels")
    rows = [(variable, i) for variable in variables for i in range(len(variable))]
    fields = [variable.field(i, _LOOKED_AT) for variable, i in rows]
    schema = infer(fields, Declared(time, by=()), ordered=not fields[0].name and len(fields[0].values) > 20)
    for place, (variable, i) in enumerate(rows):
        roles[variable.channel_name(i)] = schema.roles[place]
        fields[place] = fields[place] if schema.roles[place] == SIGNAL else variable.field(i)
    lines = {axis: schema.timeline(fields, axis, None, stated, given) for axis in set(schema.axes.values())}
    return [Home(*rows[place], lines[axis]) for place, axis in schema.axes.items()]


def to_recording(homes: Sequence[Home], roles: dict[str, str], notes: list[str]) -> Recording:
    first, channels, names = homes[0].line, [], Counter(home.variable.channel_name(home.row) for home in homes)
    for home in homes:
        variable, line = home.variable, home.line
        name, unit = variable.channel_name(home.row), variable.field(home.row, 0).unit
        samples = deferred(len(line.axis.values if line.axis else variable.row(0)), home.samples)
        channels.append(Channel(name if names[name] == 1 else f"{variable.path}.{name}", samples, line.fs, unit))
    notes = [*dict.fromkeys(note for home in homes for note in home.line.notes), *notes]
    recording = Recording(channels, first.start, notes=notes, rate_assumed=first.assumed)
    recording = with_axes(recording, [home.line.axis for home in homes])
    return with_details(recording, homes=homes, outline=outline(recording), even=first.even, schema=roles)


@dataclass(frozen=True, eq=False)
class Refill:
    """A variable, and the channels that go back into it."""

    variable: Variable
    channels: list[tuple[Home, Channel]]

    def array(self, compact: bool = False, span: slice = slice(None)) -> Array | None:
        """A `span` of time with the new samples, if any has changed. Whole numbers become doubles, unless `compact`."""
        variable, array = self.variable, None
        for home, channel in self.channels:
            before = variable.values(home.row)
            after = home.line.gather(np.asarray(channel.samples), before)
            if (changed := (after != before) & ~(np.isnan(after) & np.isnan(before))).any():
                new = (after[span][changed[span]] - variable.offset) / variable.scale
                new[np.isnan(new)] = variable.missing[0]
                array = variable.stored[(slice(None),) * variable.time + (span,)].copy("K") if array is None else array
                array = array.astype(np.result_type(array, "f" if compact and np.isrealobj(new) else new), copy=False)
                variable.row(home.row, array)[changed[span]] = new
        return array


def refills(recording: Recording) -> dict[str, Refill]:
    """By path. There are none where `recording` no longer fits the variables that it came from."""
    homes: list[Home] = recording.details.get("homes", [])
    if recording.details.get("outline") != outline(recording, rates=any(home.line.fs for home in homes)):
        return {}
    housed = groupby(zip(homes, recording.channels, strict=True), lambda pair: pair[0].variable)
    return {variable.path: Refill(variable, list(pairs)) for variable, pairs in housed}
