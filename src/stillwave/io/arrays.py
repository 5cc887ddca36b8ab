"""Makes channels of arrays that share a time base, and puts cleaned samples back into them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.data.declared import Declared, Hints
from stillwave.data.recording import Channel, Recording, deferred
from stillwave.data.schema import SIGNAL, Field, Timeline, infer

MOST_CHANNELS = 10_000
_LOOKED_AT = 200_000  # samples of each row, to tell an axis from a signal


@dataclass(frozen=True, eq=False)
class Variable:
    """An array as it is stored. It holds a row for each place along its axes other than `time`."""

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

    def with_rows(self, rows: Mapping[int, tuple[Timeline, Array]], compact: bool) -> Array:
        """The stored array with new samples. Whole numbers become doubles, or the narrowest floats if `compact`."""
        array = self.stored
        for i, (line, samples) in rows.items():
            before = self.values(i)
            after = line.gather(np.asarray(samples), before)
            if not (changed := (after != before) & ~(np.isnan(after) & np.isnan(before))).any():
                continue
            new = (after[changed] - self.offset) / self.scale
            new[np.isnan(new)] = self.missing[0] if self.missing else np.nan
            kind = np.result_type(array, np.float32 if compact and np.isrealobj(new) else new)
            array = array.astype(kind, copy=array is self.stored)
            self.row(i, array)[changed] = new
        return array


Stream = tuple[Mapping[str, Variable], float | None]
"""Variables of one length by their paths, and the rate that the file states for them."""


@dataclass(frozen=True, eq=False)
class Home:
    """Where a channel came from."""

    path: str
    variable: Variable
    row: int
    line: Timeline

    def samples(self) -> Array:
        return self.line.spread(self.variable.values(self.row))


def to_recording(streams: Sequence[Stream], hints: Hints, untimed: bool = False) -> Recording:
    """Shorter streams are left out if they have no rate, unless the `untimed` ones are wanted too."""
    if hints.declared.by:
        raise InputError("it holds arrays, and no table of stacked series; leave out ", Option("by"))
    homes, schema, time = [], dict[str, str](), hints.declared.time
    naming = [stream for stream in streams if any(each.name == time for each in stream[0].values())] or streams[:1]
    for stream in streams:
        declared = Declared(time if time == "" or any(stream is each for each in naming) else None, by=())
        homes += _homes(*stream, hints.fs, declared, schema)
    longest = max((len(home.variable.row(0)) for home in homes), default=0)
    homes = [home for home in homes if untimed or home.line.fs or len(home.variable.row(0)) == longest]
    if not homes:
        raise InputError("it holds no array of measurements; save the signal as a vector or a matrix")
    first, channels = homes[0].line, []
    axis = first.axis if all(home.line is first for home in homes) else None
    names = Counter(home.variable.channel_name(home.row) for home in homes)
    for home in homes:
        variable, line = home.variable, home.line
        name, unit = variable.channel_name(home.row), variable.field(home.row, 0).unit
        length = len(line.axis.values) if line.axis else len(variable.row(0))
        own = {"axis": line.axis} if line.axis and not axis else {}
        name = name if names[name] == 1 else f"{home.path}.{name}"
        channels.append(Channel(name, deferred(length, home.samples), line.fs, unit, own))
    notes = list(dict.fromkeys(note for home in homes for note in home.line.notes))
    details = {"homes": homes, "outline": _outline(channels), "even": first.even, "schema": schema}
    return Recording(channels, first.start, (), notes, details, axis, first.assumed)


def _homes(
    variables: Mapping[str, Variable],
    rate: float | None,
    given: float | None,
    declared: Declared,
    roles: dict[str, str],
) -> list[Home]:
    """The signals of one stream. What each row was taken for is added to `roles`."""
    for path, variable in variables.items():
        if len(variable) > MOST_CHANNELS:
            shape = variable.stored.shape
            raise InputError(f"{path or 'its array'} has shape {shape}; give up to {MOST_CHANNELS:,} channels")
    rows = [(path, variable, i) for path, variable in variables.items() for i in range(len(variable))]
    fields = [variable.field(i, _LOOKED_AT) for _, variable, i in rows]
    schema = infer(fields, declared, ordered=not fields[0].name and len(fields[0].values) > 20)
    for place, (_, variable, i) in enumerate(rows):
        roles[variable.channel_name(i)] = schema.roles[place]
        fields[place] = fields[place] if schema.roles[place] == SIGNAL else variable.field(i)
    lines = {axis: schema.timeline(fields, axis, None, rate, given) for axis in set(schema.axes.values())}
    return [Home(*rows[place], lines[axis]) for place, axis in schema.axes.items()]


def _outline(channels: Sequence[Channel]) -> list[tuple[str, str, int]]:
    return [(channel.name, channel.unit, len(channel.samples)) for channel in channels]


def changed_arrays(recording: Recording, compact: bool = False) -> dict[str, Array] | None:
    """By path, the arrays that the present samples change. None where `recording` no longer fits those it came from."""
    homes: list[Home] = recording.details.get("homes", [])
    if recording.details.get("outline") != _outline(recording.channels) or recording.annotations:
        return None
    rows: dict[tuple[str, Variable], dict[int, tuple[Timeline, Array]]] = defaultdict(dict)
    for home, channel in zip(homes, recording.channels, strict=True):
        if recording.start != homes[0].line.start or home.line.fs not in (None, channel.fs):
            return None
        rows[home.path, home.variable][home.row] = home.line, channel.samples
    filled = ((path, variable, variable.with_rows(new, compact)) for (path, variable), new in rows.items())
    return {path: array for path, variable, array in filled if array is not variable.stored}
