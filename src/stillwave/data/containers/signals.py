"""Checked channels, whatever they came in: which to treat, what in them is no reading, and the way back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import listing
from stillwave.data.codes import find_codes
from stillwave.data.declared import NOTHING, Declared
from stillwave.data.events import ChannelEvents, Spans
from stillwave.data.recording import Annotation, Axis, Channel, Recording
from stillwave.data.schema import Schema
from stillwave.data.schema.flags import note_on, set_aside
from stillwave.data.schema.roles import PLACING
from stillwave.dsp.scaling import runs


class Codes(NamedTuple):
    """A channel's codes for "no reading"."""

    mask: Array
    values: Array


@dataclass(frozen=True, eq=False)
class Signals:
    """Checked channels: 1-D, float or complex, never infinite, NaN in the gaps. Rows may be views of the input."""

    rows: Sequence[Array]
    rates: Sequence[float | None]
    names: Sequence[str]
    units: Sequence[str]
    axes: Sequence[Axis | None]
    """Where each row's samples lie, if the container says."""
    _rebuild: Callable[[dict[int, Array]], Any]
    """Puts new rows in the place of the channels at these positions."""
    notes: Sequence[str] = ()
    trials: int = 1
    """How many trials of one length lie end to end in each row."""
    layout: Schema | None = None
    """Of a frame. With it, `unpack` lays out a cleaned copy in the same way."""
    codes: Mapping[int, Codes] = field(default_factory=dict)
    """Of the rows in which they have been made gaps."""
    schema: Mapping[str, str] = field(default_factory=dict)
    """Of a table, what each column was taken for."""
    types: Sequence[str] = ()
    """Each row's type as MNE names it, such as "eeg", "mag" or "eog". Empty where the container has none."""
    annotations: Sequence[Annotation] = ()
    """In seconds from the first sample."""
    declared: Declared = NOTHING
    _originals: Sequence[Array] = ()
    """The rows in their own types, where some may be no signals."""
    _aside: Mapping[int, str] = field(default_factory=dict)
    """What the channels are that the container knows to be no signals."""
    _columns: Sequence[str] = ()
    """The column of a long table that each row is from."""
    _passed: Mapping[int, Array] = field(default_factory=dict)
    """The channels that are left as they are, by position."""

    @property
    def axis(self) -> Axis | None:
        """The axis that all rows share."""
        return self.axes[0] if all(axis is self.axes[0] for axis in self.axes) else None

    @property
    def positions(self) -> list[int]:
        """Where the rows lie among all of the user's channels."""
        return [i for i in range(len(self.rows) + len(self._passed)) if i not in self._passed]

    def chosen(self, channels: Iterable[str | int] | str | int | None, lone: bool = False) -> "Signals":
        """Only the `channels` with these names or positions, or else those that measure something. Codes are gaps.

        `lone` is as in `find_codes`.
        """
        if channels is not None:
            return self._only(self._named([channels] if isinstance(channels, str | int) else channels))._decoded(
                lone=lone
            )
        if not self._originals:
            return self._decoded(lone=lone)
        aside = set_aside(self._originals, self._aside, self.declared)
        titles = [self._columns[i] if self._columns and i in self._aside else name for i, name in enumerate(self.names)]
        schema = {**self.schema, **{titles[i]: what for i, what in aside.items() if titles[i] in self.schema}}
        kept = [i for i in range(len(self.rows)) if i not in aside]
        return replace(self, schema=schema)._only(kept, note_on(titles, aside))._decoded(lone=lone)

    def readings(self, whose: str, heard_in: Sequence[Array] = ()) -> "Signals":
        """All channels but the axes, with codes as gaps: for a reference, or a sample. The notes say `whose`.

        What looks like a code is a reading if the rows that it is `heard_in` answer to it, as to a rail.
        """
        kept = [i for i in range(len(self.rows)) if self._aside.get(i) not in PLACING]
        return replace(self._only(kept or [0]), notes=())._decoded(whose, heard_in)

    def _named(self, keys: Iterable[str | int]) -> list[int]:
        named, found = Recording([Channel(name, row) for name, row in zip(self.names, self.rows, strict=True)]), set()
        for key in keys:
            whole_column = isinstance(key, str) and [i for i, column in enumerate(self._columns) if column == key]
            found.update(whole_column or [named.position(key)])
        if not found:
            raise InputError("channels is empty; name at least one, or leave it out")
        return sorted(found)

    def _only(self, kept: Sequence[int], notes: Sequence[str] = ()) -> "Signals":
        if len(kept) == len(self.rows):
            return self
        positions = self.positions
        passed = {positions[i]: self.rows[i] for i in set(range(len(self.rows))).difference(kept)}
        return replace(
            self,
            rows=[self.rows[i] for i in kept],
            rates=[self.rates[i] for i in kept],
            names=[self.names[i] for i in kept],
            units=[self.units[i] for i in kept],
            axes=[self.axes[i] for i in kept],
            types=self.types and [self.types[i] for i in kept],
            notes=(*notes, *self.notes),
            codes={new: self.codes[old] for new, old in enumerate(kept) if old in self.codes},
            _originals=(),
            _aside={},
            _columns=(),
            _passed={**self._passed, **passed},
        )

    def _decoded(self, whose: str = "", heard_in: Sequence[Array] = (), lone: bool = False) -> "Signals":
        masks = {
            i: find_codes(row, self.declared, heard_in, lone) for i, row in enumerate(self.rows) if i not in self.codes
        }
        codes = {i: Codes(mask, self.rows[i][mask]) for i, mask in masks.items() if mask is not None}
        if not codes:
            return self
        rows = [np.where(codes[i].mask, np.nan, row) if i in codes else row for i, row in enumerate(self.rows)]
        values = np.concatenate([each.values for each in codes.values()])
        spelled = listing([*dict.fromkeys(f"{value:.7g}" for value in np.unique(values).tolist())])
        where = whose or (listing([repr(self.names[i]) for i in codes]) if len(self.rows) > 1 else "")
        note = (
            f"{len(values):,} {'samples' if len(values) > 1 else 'sample'}{f' of {where}' * bool(where)} held a code "
            f'for "no reading" ({spelled}), which was treated as a gap{" and left in place" * (not whose)}.'
        )
        return replace(self, rows=rows, codes={**self.codes, **codes}, notes=(*self.notes, note))

    def events(self, found: Sequence[Spans] = (), names: Sequence[str] = ()) -> list[ChannelEvents]:
        """For a result: what was `found` in each row, and its codes."""
        events = []
        for i, name in enumerate(names or self.names):
            spans = {**(found[i] if found else {})}
            if i in self.codes:
                spans["no reading"] = runs(self.codes[i].mask)
            events.append(ChannelEvents(name, self.rates[i], spans, self.axes[i]))
        return events

    def groups(self) -> list[list[int]]:
        """The positions of the channels that share a rate, a length and an axis."""
        found: dict[object, list[int]] = {}
        for i, (row, fs, axis) in enumerate(zip(self.rows, self.rates, self.axes, strict=True)):
            found.setdefault((fs, len(row), row.dtype.kind, axis), []).append(i)
        return list(found.values())

    def pack(self, rows: Sequence[Array], removed: bool = False) -> Any:
        """`rows` in the container, shape and precision that the user gave.

        Codes, and channels that were not chosen, are as they came, or zero if `rows` are what was `removed`.
        """
        new = [row.astype(old.dtype, copy=False) for row, old in zip(rows, self.rows, strict=True)]
        for i, codes in self.codes.items():
            new[i] = new[i].copy()
            new[i][codes.mask] = 0 if removed else codes.values
        untouched = {i: 0 * row for i, row in self._passed.items() if removed}
        return self._rebuild(dict(zip(self.positions, new, strict=True)) | untouched)

    def matrix(self) -> tuple[Array, float | None]:
        """The channels as one (channels, samples) array, and their common rate."""
        if len({(len(row), fs) for row, fs in zip(self.rows, self.rates, strict=True)}) > 1:
            found = ", ".join(
                f"{n} ({len(r)} at {fs} Hz)" for n, r, fs in zip(self.names, self.rows, self.rates, strict=True)
            )
            raise InputError(f"the channels differ in length or rate: {found}; choose channels that match")
        return np.stack(self.rows), self.rates[0]
