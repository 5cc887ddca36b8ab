"""Finds the columns of a long table that say which series each row belongs to: a sensor, a subject, a spectrum.

A label is a column of repeated values that explains the disorder of the axis, or the jumps of a signal.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.data.codes import without_codes
from stillwave.data.declared import Declared
from stillwave.data.schema.field import Field, direction
from stillwave.data.schema.flags import if_no_signal

SHORTEST = 16
"""The fewest rows that make a series."""

_REPEATS = 4  # how often a label comes at least, on average
_SAMPLED = 2**14  # rows at each end, in which series that take turns are sought
_MOST_JOINED, _MOST_COLUMNS = 3, 6  # labels in one key; candidates and signals that are looked at
_FEW_LEVELS = 8
_SHUFFLED = 0.4  # of the steps go back: half do where the rows are in no order
_RARE = 0.1
_OFTEN = 0.3
_APART = 3  # how many times the usual step a jump between series is
_SMOOTH = 0.7  # of the steps between random rows: as large as those of a slow signal in as much noise
_SMOOTHER = 1.1  # the least gain that counts


def numbered(*columns: Array) -> Array:
    """A number for each distinct row of these columns, in the order in which they first come."""
    key = np.zeros(len(columns[0]), int)
    for column in columns:
        _, first, key = np.unique(key * len(key) + np.unique(column, return_inverse=True)[1], True, True)
    return first.argsort().argsort()[key]


def find_labels(fields: Mapping[int, Field], signals: Sequence[int], axis: Array | None, said: Declared) -> list[int]:
    """The labels among `fields`, of which the `signals` seem to measure something. `axis` has no gaps."""
    if axis is not None and direction(np.diff(axis[:_SAMPLED]))[2] > _SHUFFLED * len(axis[:_SAMPLED]):
        order = np.argsort(axis, kind="stable")
        fields, axis = {i: field.at(order) for i, field in fields.items()}, axis[order]
    count = len(fields[signals[0]].values)
    ends = np.r_[:_SAMPLED, -_SAMPLED:0] if count > 2 * _SAMPLED else np.arange(count)
    ends = ends[np.any([np.isfinite(fields[i].values[ends]) for i in signals], axis=0)]  # the others hold events
    if len(ends) < 2 * SHORTEST:
        return []
    sample = {i: field.at(ends) for i, field in fields.items()}
    repeating = [i for i, field in sample.items() if field.texts != () and _repeats(field.values)]
    repeating.sort(key=lambda i: fields[i].texts is None)
    tied = axis is not None and bool(np.mean(np.diff(axis[ends]) == 0) > _RARE)
    if not (repeating or tied):
        return []
    measured = [i for i in signals if fields[i].values.dtype.kind != "c"]
    measured = [i for i in measured if i not in repeating or not if_no_signal(sample[i].values, said)][:_MOST_COLUMNS]
    labels = _of_blocks({i: fields[i] for i in repeating}, [fields[i].values for i in measured], axis)
    turns = {i: len(_changes(sample[i].values)) for i in repeating}
    turning = {i: sample[i] for i in sorted(turns, key=turns.__getitem__, reverse=True) if turns[i] >= SHORTEST}
    values = {i: without_codes(sample[i].values, said) for i in measured}
    labels += _of_turns(turning, values, None if axis is None else axis[ends], tied)
    if axis is not None and tied and not labels:
        _refuse_unlabelled_turns([*values.values()], axis[ends])
    return sorted(set(labels))


def _refuse_unlabelled_turns(signals: Sequence[Array], axis: Array) -> None:
    """A row's place among equal stamps must be no label. In a packet it may follow a tone, if weakly."""
    rows = np.arange(len(axis))
    place = rows - np.maximum.accumulate(np.where(np.diff(axis, prepend=np.nan) == 0, 0, rows))
    if place.max() < SHORTEST and _effect(place, signals)[0] > _APART:
        turns = f"up to {place.max() + 1} rows share a stamp, and seem to be of series that take turns; "
        raise InputError(turns, "add a column that labels them, or deny it with ", Option("by", ""))


def _repeats(values: Array) -> bool:
    return values.dtype.kind != "c" and bool(_REPEATS * len(np.unique(values)) <= np.isfinite(values).sum())


def _changes(values: Array) -> Array:
    return np.flatnonzero(np.diff(np.nan_to_num(values)))


def _of_blocks(fields: Mapping[int, Field], signals: Sequence[Array], axis: Array | None) -> list[int]:
    """Series one after another: their labels change where the axis starts again or, with none, where a signal jumps."""
    if axis is not None:
        steps = np.diff(axis)
        steps *= direction(steps)[0]
        breaks = steps < -2 * steps.clip(0).sum() / max(np.count_nonzero(steps > 0), 1)
    else:
        sizes = (np.nan_to_num(np.abs(np.diff(signal.astype(float)))) for signal in signals)
        breaks = np.any([size > _APART * size.mean() for size in sizes], axis=0)
    labels, key = list[int](), np.zeros(breaks.size + 1, int)
    for i, field in fields.items() if breaks.any() else ():
        changes = _changes(field.values)
        if not 0 < _REPEATS * len(changes) < len(key) or breaks[changes].mean() < 0.5:
            continue
        never_returns = 1 < len(changes) == len(np.unique(field.values[changes]))
        if (axis is not None or never_returns) and (finer := numbered(key, field.values)).max() > key.max():
            labels, key = [*labels, i], finer
    return labels


def _of_turns(
    fields: Mapping[int, Field], signals: Mapping[int, Array], axis: Array | None, tied: bool
) -> tuple[int, ...]:
    """Series that take turns. A column that looks like a measurement is their label only if stamps are `tied`."""
    states = [i for i, field in fields.items() if _holds_states(field)]
    candidates = states + [i for i in fields if tied and i not in states][:_MOST_COLUMNS]
    keys = {i: numbered(fields[i].values) for i in candidates[: SHORTEST * _MOST_COLUMNS]}
    best, merit = tuple[int, ...](), (False, 0.0)
    for size in range(1, _MOST_JOINED + 1):
        for labels in combinations(list(keys)[: _MOST_COLUMNS if size > 1 else None], size):
            key = numbered(*(keys[i] for i in labels)) if size > 1 else keys[labels[0]]
            if _REPEATS * key.max() >= len(key):
                continue
            orders = axis is not None and _orders(key, axis)
            gain, smooth, apart = _effect(key, [values for i, values in signals.items() if i not in labels])
            smoother = gain > _SMOOTHER + _APART / len(key) ** 0.5
            by_axis = orders and (smoother or all(fields[i].texts for i in labels))
            by_values = set(labels) <= set(states) and (apart or (smoother and smooth))
            if (by_axis or by_values) and (orders, gain / _SMOOTHER) > merit:
                best, merit = labels, (orders, gain)
    return best


def _holds_states(field: Field) -> bool:
    return bool(field.texts or len(np.unique(field.values)) <= _FEW_LEVELS or if_no_signal(field.values))


def _predecessors(key: Array) -> tuple[Array, Array]:
    """The rows that are not the first of their series, and the row before each in its series."""
    order = np.argsort(key, kind="stable")
    same = np.diff(key[order]) == 0
    return order[1:][same], order[:-1][same]


def _orders(key: Array, axis: Array) -> bool:
    """Whether the axis advances within each series, though not within series that are drawn at random."""
    sign = direction(np.diff(axis))[0]
    pairs = map(_predecessors, (key, np.random.default_rng(0).permutation(key)))
    stalls, by_chance = (np.count_nonzero(sign * (axis[rows] - axis[before]) <= 0) for rows, before in pairs)
    return bool(stalls + 1 < _RARE * by_chance)


def _effect(key: Array, signals: Sequence[Array]) -> tuple[float, bool, bool]:
    """How much smaller the signals' steps are within series, and whether that is more than a band of values would do.

    Any category that is made from a signal, such as "high" and "low", also shortens its steps. True series are
    smooth in themselves, or lie far apart.
    """
    rows, before = _predecessors(key)
    shuffled = np.random.default_rng(0).permutation(len(key))
    pairs = [shuffled[each] for each in _predecessors(key[shuffled])]
    gains, smooth, apart = [], False, False
    for values in signals:
        steps = np.abs(values[[before, rows - 1, pairs[0]]] - values[[rows, rows, pairs[1]]])
        known = ~np.isnan(steps[:2]).any(axis=0)
        steps, switches = steps[:, known], (before != rows - 1)[known]
        if not (steps[0, switches].any() and steps[1, switches].any()):
            continue
        # Spikes must not outweigh all other steps.
        within, across, at_random = np.minimum(steps, _APART * np.median(steps[1, switches & (steps[1] > 0)]))
        gains.append(across.mean() / within.mean())
        smooth |= (
            switches.mean() > _OFTEN and within.mean() < _SMOOTH * np.nan_to_num(at_random, nan=within.mean()).mean()
        )
        apart |= np.quantile(across[switches], _RARE) > _APART * within[switches].mean()
    return float(np.exp(np.log(gains or 1).mean())), smooth, apart


def sweeps(axis: Array) -> Array | None:
    """A key for unlabelled series of one length, each along the same axis."""
    count = np.count_nonzero(axis == axis[0])
    if count < 2 or len(axis) % count or len(axis) < SHORTEST * count:
        return None
    each = axis.reshape(count, -1)
    steps = np.diff(each[0])
    alike = direction(steps)[1] == len(steps) and (np.abs(each - each[0]) <= np.abs(steps).min() / 2).all()
    return np.arange(count).repeat(each.shape[1]) if alike else None
