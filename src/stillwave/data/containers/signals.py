"""Checked channels, whatever they came in: which to treat, what in them is no reading, and the way back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import listing
from stillwave.data.codes import find_codes
from stillwave.data.declared import NOTHING, Declared
from stillwave.data.events import ChannelEvents, Spans
from stillwave.data.recording import Annotation, Axis, Recording
from stillwave.data.schema import Schema
from stillwave.data.schema.flags import set_aside
from stillwave.data.schema.roles import PLACING
from stillwave.dsp.scaling import runs

Rebuild = Callable[[dict[int, Array]], Any]
"""Gives the user's container with new rows in the place of the channels at these positions."""


@dataclass(frozen=True, eq=False)
class Signals:
    """Checked channels: 1-D, float or complex, never infinite, NaN in the gaps. Rows may be views of the input."""

    rows: Sequence[Array]
    positions: list[int]
    """Where the rows lie among all of the user's channels."""
    _given: Recording
    """All of those, in their own types."""
    _all_rows: Sequence[Array]
    _rebuild: Rebuild
    notes: Sequence[str] = ()
    annotations: Sequence[Annotation] = ()
    trials: int = 1
    """How many trials of one length lie end to end in each row."""
    layout: Schema | None = None
    """Of a frame."""
    schema: Mapping[str, str] = field(default_factory=dict)
    """Of a table, what each column was taken for."""
    uniform: bool = False
    """Whether the rows are those of one array, and so are all signals."""
    declared: Declared = NOTHING
    unpack_alike: Any = None
    """The function that takes a cleaned copy apart in the same way."""
    codes: Mapping[int, Array] = field(default_factory=dict)
    """True where a row held a code for "no reading", which is now a gap."""

    @cached_property
    def rates(self) -> list[float | None]:
        return [self._given[i].fs for i in self.positions]

    @cached_property
    def names(self) -> list[str]:
        return [self._given[i].name for i in self.positions]

    @cached_property
    def units(self) -> list[str]:
        return [self._given[i].unit for i in self.positions]

    @cached_property
    def types(self) -> list[str]:
        """Each row's type as MNE names it, such as "eeg", "mag" or "eog". Empty where the container has none."""
        return [self._given[i].details.get("mne type", "") for i in self.positions]

    @cached_property
    def axes(self) -> list[Axis | None]:
        """Where each row's samples lie, if the container says."""
        return [self._given[i].details.get("axis") for i in self.positions]

    @property
    def axis(self) -> Axis | None:
        """The axis that all rows share."""
        return self.axes[0] if all(axis is self.axes[0] for axis in self.axes) else None

    def chosen(
        self,
        channels: Iterable[str | int] | str | int | None,
        lone: bool = False,
        aside: Mapping[int, str] | None = None,
    ) -> "Signals":
        """Only the `channels` with these names or positions, or else those that measure something. Codes are gaps.

        `lone` is as in `find_codes`. `aside` says what further channels are that must be left out.
        """
        if channels is not None:
            return self._only(self._named([channels] if isinstance(channels, str | int) else channels), lone=lone)
        if aside is None and self.uniform:
            return self._only(self.positions, lone=lone)
        aside, notes = set_aside(dict(enumerate(self._given.channels)), self.declared, aside)
        schema = {**self.schema, **{self.names[i]: what for i, what in aside.items() if self.names[i] in self.schema}}
        kept = [i for i in self.positions if i not in aside]
        return replace(self, schema=schema, notes=(*notes, *self.notes))._only(kept, lone=lone)

    def readings(self, whose: str, heard_in: Sequence[Array] = ()) -> "Signals":
        """All channels but the axes, with codes as gaps: for a reference, or a sample. The notes say `whose`.

        What looks like a code is a reading if the rows that it is `heard_in` answer to it, as to a rail.
        """
        kept = [i for i in self.positions if self._given[i].details.get("aside") not in PLACING]
        return replace(self, notes=())._only(kept or [0], whose, heard_in)

    def _named(self, keys: Iterable[str | int]) -> list[int]:
        """A column of a long table stands for all of its series."""
        found = set()
        for key in keys:
            column = isinstance(key, str) and [i for i in self.positions if self._given[i].details.get("column") == key]
            found.update(column or [self._given.position(key)])
        if not found:
            raise InputError("channels is empty; name at least one, or leave it out")
        return sorted(found)

    def _only(self, kept: list[int], whose: str = "", heard_in: Sequence[Array] = (), lone: bool = False) -> "Signals":
        rows = [self._all_rows[i] for i in kept]
        masks = (find_codes(row, self.declared, heard_in, lone) for row in rows)
        if not (codes := {i: mask for i, mask in enumerate(masks) if mask is not None}):
            return replace(self, rows=rows, positions=kept)
        values = np.concatenate([rows[i][mask] for i, mask in codes.items()])
        spelled = listing([*dict.fromkeys(f"{value:.7g}" for value in np.unique(values).tolist())])
        where = whose or (listing([repr(self.names[kept[i]]) for i in codes]) if len(rows) > 1 else "")
        note = (
            f"{len(values):,} {'samples' if len(values) > 1 else 'sample'}{f' of {where}' * bool(where)} held a code "
            f'for "no reading" ({spelled}), which was treated as a gap{" and left in place" * (not whose)}.'
        )
        rows = [np.where(codes[i], np.nan, row) if i in codes else row for i, row in enumerate(rows)]
        return replace(self, rows=rows, positions=kept, codes=codes, notes=(*self.notes, note))

    def events(self, found: Sequence[Spans] = (), names: Sequence[str] = ()) -> list[ChannelEvents]:
        """For a result: what was `found` in each row, and its codes."""
        coded = {i: {"no reading": runs(mask)} for i, mask in self.codes.items()}
        return [
            ChannelEvents(name, self.rates[i], {**(found[i] if found else {}), **coded.get(i, {})}, self.axes[i])
            for i, name in enumerate(names or self.names)
        ]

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
        new = {}
        for k, (i, row) in enumerate(zip(self.positions, rows, strict=True)):
            row = np.where(self.codes[k], 0 if removed else self._all_rows[i], row) if k in self.codes else row
            new[i] = row.astype(self.rows[k].dtype, copy=False)
        return self._rebuild(new | {i: 0 * row for i, row in enumerate(self._all_rows) if removed and i not in new})

    def matrix(self) -> tuple[Array, float | None]:
        """The channels as one (channels, samples) array, and their common rate."""
        if len({(len(row), fs) for row, fs in zip(self.rows, self.rates, strict=True)}) > 1:
            found = ", ".join(
                f"{n} ({len(r)} at {fs} Hz)" for n, r, fs in zip(self.names, self.rows, self.rates, strict=True)
            )
            raise InputError(f"the channels differ in length or rate: {found}; choose channels that match")
        return np.stack(self.rows), self.rates[0]
