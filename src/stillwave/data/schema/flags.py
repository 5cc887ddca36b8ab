"""Channels that measure nothing, such as flags, tallies and identifiers. Only their values tell, never their names."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import Note, Option, listing
from stillwave.data.codes import without_codes
from stillwave.data.declared import NOTHING, Declared
from stillwave.data.defects import has_memory
from stillwave.data.recording import Channel
from stillwave.data.schema.field import LOOKED_AT, direction
from stillwave.data.schema.roles import runs_without_noise

_FEWEST_ROWS = 16
_FEW_LEVELS = 32
_STATE_LEVELS = 8  # more are a converter's steps, even if it has no noise
_HELD = 0.15  # the most stays of one or two samples that a state has; a converter flickers at each of its steps
_UNRELATED = 0.25  # of the range: the mean jump is a third between random levels, and a sixth in noise with a bell
LONGEST_EXACT = 2**53  # whole numbers above it lose digits as floats


def set_aside(
    channels: Mapping[int, Channel], declared: Declared = NOTHING, others: Mapping[int, str] | None = None
) -> tuple[dict[int, str], list[str]]:
    """What each channel is that is no signal, and a note that says so. If none looks like a signal, all count.

    Their container may know of some, and the caller of `others`.
    """
    known = {**(others or {}), **{i: what for i, each in channels.items() if (what := each.details.get("aside"))}}
    found = {i: if_no_signal(np.asarray(each.samples), declared) for i, each in channels.items() if i not in known}
    aside = known if all(found.values()) else known | {i: what for i, what in found.items() if what}
    listed = listing(list(dict.fromkeys(f"{channels[i].name!r} ({aside[i]})" for i in sorted(aside))))
    if aside and len(aside) == len(channels):
        raise InputError(f"no channel is a signal: {listed}; name those to treat in ", Option("channels"))
    note = Note(f"Left as they are: {listed}. To treat one, name it in ", Option("channels"), ".")
    return aside, [note] if aside else []


def if_no_signal(row: Array, declared: Declared = NOTHING) -> str | None:
    """What a channel holds, if it measures nothing."""
    if row.dtype.kind not in "biuf" or _plainly_measured(row):
        return None
    if row.dtype.kind in "iu" and max(int(row.max()), -int(row.min())) > LONGEST_EXACT:
        return "identifiers"
    x = without_codes(row[np.isfinite(row)], declared)
    x = x[~np.isnan(x)]
    if len(x) < _FEWEST_ROWS or x.min() == x.max():
        return "a constant" if len(x) >= _FEWEST_ROWS and row.dtype.kind != "f" else None
    whole = bool((x == np.rint(x)).all())
    if (whole and _counts_up(x[:LOOKED_AT])) or runs_without_noise(x):
        return "a counter or clock"
    return "flags or categories" if _are_states(x, whole) else None


def _plainly_measured(row: Array) -> bool:
    """A quick look, which spares most channels the rest: fractions of many sizes that go up and down."""
    fractions = [value for value in row[:: len(row) // (4 * _FEW_LEVELS) + 1].tolist() if value % 1 > 0]
    falls = sum(after < before for before, after in pairwise(fractions))
    return len(set(fractions)) > _FEW_LEVELS and 4 * falls > len(fractions)


def _counts_up(x: Array) -> bool:
    """Whether `x` never turns back, but to start again."""
    steps = np.diff(x)
    sign, forth, back = direction(steps)
    restarts = np.count_nonzero(-sign * steps > _UNRELATED * np.ptp(x))
    return forth >= max(_STATE_LEVELS, 4 * back) and back == restarts


def _are_states(x: Array, whole: bool) -> bool:
    """A measurement moves between neighbouring levels. States are very few, or held, or follow in any order."""
    levels = np.unique(x)
    stays = np.diff(np.flatnonzero(np.diff(x, prepend=np.nan, append=np.nan)))
    if len(levels) <= 2 + whole and np.ptp(levels) >= np.abs(levels).max() / 2:
        return True
    if len(levels) < _STATE_LEVELS and np.mean(stays <= 2) <= _HELD:
        return True
    if not (stays.mean() > 2 or (whole and not has_memory(x))):  # a fast tone also jumps far
        return False
    ranks = levels.searchsorted(x) if len(levels) <= _FEW_LEVELS else (x - x.min()) / np.ptp(x) * (len(levels) - 1)
    skipped = np.abs(np.diff(ranks)).sum() / (len(stays) - 1) - 1
    return len(stays) > _STATE_LEVELS and bool(skipped > _UNRELATED * (len(levels) - 2) > 0)
