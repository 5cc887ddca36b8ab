"""Finds the series that a long table stacks in one column: a row for each sensor and time, or a map of spectra."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from stillwave.core.arrays import Array

_SHORTEST = 16  # rows in a usual series
_MOST_LABELS = 6
_LOOKED_AT = 4096
_FIRST_ROWS = 2**16
_SLIPS = 0.02  # the share of rows at which one series' axis may stand still or turn back
_SHUFFLED = 0.4  # of the steps go back: half do where the rows are in no order
_LEFT = 0.4  # of the disorder: a label that is only half of the key leaves half or more
_APART = 3  # how much larger the steps between sensors are than those within one, where only the values tell
_ROUGHER = 1.5  # a clear difference in the size of steps
_SOURCE = re.compile(  # but not "Channel 1" or "sensor_a", which hold readings
    r"(?i)^(id|ch|tag|(sensor|channel|device|node|station|probe|site|subject)[ _]?(id|no|nr|num|number|name|index)?)$"
)


@dataclass(frozen=True, eq=False)
class _Split:
    """The rows, sorted into series by one label or two."""

    labels: Mapping[str, Array]
    key: Array
    order: Array

    @classmethod
    def by(cls, labels: Mapping[str, Array], key: Array) -> "_Split":
        return cls(labels, key, np.argsort(key, kind="stable"))

    @property
    def names_sources(self) -> bool:
        return any(column.dtype.kind in "OUST" or _SOURCE.search(name) for name, column in self.labels.items())

    def steps(self, column: Array) -> Array:
        """From each row to the next of its series."""
        return np.diff(column[self.order])[np.diff(self.key[self.order]) == 0]

    def series(self) -> dict[str, Array]:
        series = np.split(self.order, np.flatnonzero(np.diff(self.key[self.order])) + 1)
        names = [" ".join(str(label[rows[0]]).removesuffix(".0") for label in self.labels.values()) for rows in series]
        distinct = len(set(names)) == len(names)
        return {name if distinct else f"{name} ({i})": series[i] for i, name in enumerate(names)}


def find_series(axis: Array | None, labels: Mapping[str, Array], values: Sequence[Array]) -> dict[str, Array]:
    """The rows of each series by its name, or nothing for an ordinary table.

    `axis` is each row's time or wavenumber, `labels` the columns that might name a series, `values` the numeric ones.
    """
    if not values or len(values[0]) < 2 * _SHORTEST:
        return {}
    stamps, measured = np.arange(len(values[0])) if axis is None else axis, values[:_MOST_LABELS]

    def among(rows: Array | slice) -> dict[str, Array]:
        some = {name: label[rows] for name, label in labels.items()}
        return _series(stamps[rows], some, [column[rows] for column in measured])

    turns = _turns(np.diff(stamps))
    if turns > _SHUFFLED * len(stamps):
        order = np.argsort(stamps, kind="stable")
        return {name: np.sort(order[rows]) for name, rows in among(order).items()}
    ordinary_at_first = not turns and len(stamps) > _FIRST_ROWS and not among(slice(_FIRST_ROWS))
    return {} if ordinary_at_first else among(slice(None))


def _series(axis: Array, labels: Mapping[str, Array], values: Sequence[Array]) -> dict[str, Array]:
    steps = np.diff(axis)
    for split in _splits(labels):
        others = (c for c in values if not any(np.array_equal(c, key) for key in split.labels.values()))
        gain = max((_smoothing(split, column) for column in others if not np.array_equal(column, axis)), default=1)
        own = split.steps(axis)
        if _mends(_turns(steps), _turns(own), len(axis)) and gain > 1 / _APART and _overlap(split, axis):
            return split.series()
        # A counter of the samples within each tick of a slow clock also parts equal stamps, but roughens the values.
        parts_ties = _mends((steps == 0).sum(), (own == 0).sum(), len(axis))
        plausible = gain > 1 / _ROUGHER if split.names_sources else gain > _ROUGHER and _rotates(split.key)
        if parts_ties and np.mean(steps == 0) > _SLIPS and plausible:
            return split.series()
        if split.names_sources and len(split.labels) == 1 and _told_by_values(split, gain):
            return split.series()
    return _sweeps(axis)


def _turns(steps: Array) -> int:
    """How many steps go against the usual way."""
    return int(min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)))


def _mends(before: float, after: float, rows: int) -> bool:
    return after < _LEFT * before and after <= _SLIPS * rows


def _smoothing(split: _Split, column: Array) -> float:
    """How much larger a column's steps are where the label changes than within a series."""
    column = column.astype(np.result_type(column, float))
    across, along = np.abs(np.diff(column)[np.diff(split.key) != 0]), np.abs(split.steps(column))
    across, along = across[~np.isnan(across)], along[~np.isnan(along)]
    return float(across.mean() / along.mean()) if across.size and along.any() else 0.0


def _overlap(split: _Split, axis: Array) -> bool:
    """Whether most series cover the same part of the axis."""
    starts, ordered = np.flatnonzero(np.diff(split.key[split.order], prepend=-1)), axis[split.order]
    low, high = np.fmin.reduceat(ordered, starts), np.fmax.reduceat(ordered, starts)
    return bool(np.nansum(high - low) > 1.2 * (np.nanmax(high) - np.nanmin(low)))


def _told_by_values(split: _Split, gain: float) -> bool:
    """Where the axis does not tell, two of these must: the label's name, series that alternate, and their jumps."""
    (name,), alternate = split.labels, _alternate(split.key)
    if _SOURCE.search(name):
        takes_turns = alternate and (split.labels[name].dtype.kind in "OUST" or _rotates(split.key))
        return gain > (1 / _ROUGHER if takes_turns else _APART)
    return alternate and gain > _APART


def _rotates(key: Array) -> bool:
    """Whether each label is mostly followed by the same other one, as the levels of a coarse channel are not."""
    counts = np.unique((key[:-1] * len(key) + key[1:])[key[:-1] != key[1:]], return_counts=True)[1]
    return bool(np.sort(counts)[::-1][: key.max() + 1].sum() > 0.7 * len(key))


def _alternate(key: Array) -> bool:
    """Whether the series take turns row by row, as the states of one series do not."""
    turns = np.flatnonzero(np.diff(key))
    return len(turns) >= 2 * _SHORTEST and bool(np.quantile(np.diff(turns), 0.3) <= 2)


def _splits(labels: Mapping[str, Array]) -> Iterator[_Split]:
    """By each label that repeats, and then by each pair, with the fewest series first."""
    keys: dict[str, Array] = {}
    text_first = sorted(labels.items(), key=lambda item: item[1].dtype.kind not in "OUST")
    for name, column in text_first[: 4 * _MOST_LABELS]:
        head = column[:_LOOKED_AT]
        if len(keys) < _MOST_LABELS and _numbered(head).max() < len(head) / 2:
            key = _numbered(column)
            if 0 < key.max() < len(key) / _SHORTEST:
                keys[name] = key
    for size in (1, 2):
        joint = {
            names: _numbered(keys[names[0]] * len(keys[names[0]]) + keys[names[-1]])
            for names in combinations(keys, size)
        }
        for names, key in sorted(joint.items(), key=lambda item: item[1].max()):
            if key.max() < len(key) / _SHORTEST:
                yield _Split.by({name: labels[name] for name in names}, key)


def _numbered(column: Array) -> Array:
    """A number for each distinct label, in the order in which they first come."""
    if column.dtype.kind == "O":
        seen: dict[str, int] = {}
        return np.array([seen.setdefault(str(label), len(seen)) for label in column.tolist()])
    _, first, numbers = np.unique(column, return_index=True, return_inverse=True)
    return first.argsort().argsort()[numbers]


def _sweeps(axis: Array) -> dict[str, Array]:
    """Unlabelled series of one length, each along the same axis."""
    starts = np.flatnonzero(axis == axis[0])
    length = len(axis) // max(len(starts), 1)
    if len(starts) < 2 or length < _SHORTEST or length * len(starts) != len(axis):
        return {}
    sweeps = axis.reshape(len(starts), length)
    steps = np.diff(sweeps[0])
    if not (steps.all() and _turns(steps) == 0 and (np.abs(sweeps - sweeps[0]) <= np.abs(steps).min() / 2).all()):
        return {}
    return {str(i): np.arange(start, start + length) for i, start in enumerate(starts)}
