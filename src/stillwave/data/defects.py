"""What is wrong with a record before any noise is: gaps, flat stretches, clipping, and channels that are no signals."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import Note, Option, listing
from stillwave.dsp.scaling import long_runs

_FLAT = 64  # equal samples in a row: a dropout, a clipped stretch or digital silence
_STRAIGHT = 1e-9  # of the deviation: the rounding in a line that bridges a gap
_FEWEST_LEVELS = 32  # with fewer, the extremes are a logic channel's states or a coarse converter's steps
_PILE_UP = 4  # how many times as common as the values beside it a rail is; sparse tails reach about 3 by chance
_FEWEST_ROWS = 32  # to judge a channel by its shape
_LOOKED_AT = 200_000
_CHANCE = 4  # deviations that a statistic of mere noise does not reach
_HELD = 0.15  # the most stays of one or two samples that a state has; a converter flickers at each of its steps
_FLAG_LEVELS = 8
_FLAG_NAME = re.compile(
    r"(?i)mark|trig|stat(us|e\b)|event|label|annot|digital|stim|class|flag|stage|quality|valid"
    r"|(\b|_)(u?u?id|serial|key|mode|code)(\b|_)|(?-i:[a-z]I[dD])\b"
)
_MOST_NUMBERED = 32  # more channels of one name are the rows of an array
_NUMBER = re.compile(r"[-\d. ]+")
_TALLY_NAME = re.compile(r"(?i)time|clock|stamp|tick|count|total|cum|odo")


def flat_stretches(x: Array, least: int = _FLAT, sloping: bool = False) -> Array:
    """True where `least` or more samples in a row are equal or, with `sloping`, lie on one straight line."""
    order = 1 + sloping
    still = np.abs(np.diff(x, 2)) <= _STRAIGHT * x.std() if sloping else x[1:] == x[:-1]
    still, flat = long_runs(still, least - order), np.zeros(len(x), bool)
    for shift in range(order + 1):
        flat[shift : shift + len(still)] |= still
    return flat


def clipped_samples(row: Array) -> Array:
    """True where `row` sits on a rail: an extreme value that is far more common than those just inside it."""
    values, counts = np.unique(row[~np.isnan(row)], return_counts=True)
    ends = ((0, counts[1:4]), (-1, counts[-4:-1])) if len(values) >= _FEWEST_LEVELS else ()
    return np.isin(row, [values[end] for end, inside in ends if counts[end] >= _PILE_UP * (1 + inside.max())])


def dead_samples(x: Array, missing: Array | None = None) -> Array:
    """True in gaps and flat stretches. Those hold no noise, and would be taken for its level."""
    return flat_stretches(x) if missing is None else flat_stretches(x) | missing


def has_memory(x: Array) -> bool:
    """Whether the samples of `x` depend on their neighbours, as those of white noise and of random labels do not."""
    x = x[:_LOOKED_AT].astype(float) - float(x[0])
    x /= np.abs(x).max() or 1
    x -= x.mean()
    power = x @ x
    if any(abs(x[lag:] @ x[:-lag]) * len(x) ** 0.5 > _CHANCE * power for lag in (1, 2)):
        return True
    sums = (x[: len(x) // size * size].reshape(-1, size).sum(axis=1) for size in (8, 64) if len(x) >= 8 * size)
    return any(each @ each > power * (1 + 1.5 * _CHANCE * (2 / len(each)) ** 0.5) for each in sums)


def find_signals(
    names: Sequence[str], rows: Sequence[Array], aside: Mapping[int, str] | None = None, titles: Sequence[str] = ()
) -> tuple[list[int], list[str]]:
    """The positions of the channels that measure something, and a note on the others.

    `aside` says what those are that are known to be no signals, and the note calls them by their `titles`, if given.
    If no other looks like a signal, all others count as one.
    """
    aside = aside or {}
    free = [i for i in range(len(rows)) if i not in aside]
    stems = {i: _NUMBER.sub("", names[i]) for i in free}
    alike = Counter(stems.values())
    doubtful = [i for i in free if alike[stems[i]] <= _MOST_NUMBERED and len(free) > 1]
    shaped = {i: what for i in doubtful if (what := _if_no_signal(names[i], rows[i]))}
    others = {**aside, **(shaped if len(shaped) < len(free) else {})}
    if not others:
        return free, []
    called = (f"{(titles if titles and i in aside else names)[i]!r} ({others[i]})" for i in sorted(others))
    listed = listing(list(dict.fromkeys(called)))
    if not free:
        raise InputError(f"no channel is a signal: {listed}; name those to treat in ", Option("channels"))
    note = Note(f"Left as they are: {listed}. To treat one, name it in ", Option("channels"), ".")
    return [i for i in free if i not in others], [note]


def _if_no_signal(name: str, row: Array) -> str | None:
    """What a channel holds, if it measures nothing. Its shape decides, and its name only where that leaves doubt."""
    if row.dtype.kind not in "biuf" or _plainly_measured(row):
        return None
    if row.dtype.kind in "iu" and max(int(row.max()), -int(row.min())) > 2**53:  # more digits than a float holds
        return "identifiers"
    x = row[: 5 * _LOOKED_AT].astype(float)
    x = x[np.isfinite(x)]
    if not x.size:
        return None
    whole, flagging = bool((x == np.rint(x)).all()), _FLAG_NAME.search(name)
    if len(x) < _FEWEST_ROWS or x.min() == x.max():
        constant_by_type = len(x) >= _FEWEST_ROWS and row.dtype.kind in "iub" and row.min() == row.max()
        return "codes" if (whole and flagging) or constant_by_type else None
    if _counts_up(x, whole, bool(_TALLY_NAME.search(name))):
        return "a counter or clock"
    if whole and _random_keys(x):
        return "identifiers"
    levels, counts = np.unique(x, return_counts=True)
    if len(levels) <= min(_FEWEST_LEVELS, len(x) / 4) and (flagging or _are_states(x, levels, counts, whole)):
        return "flags or categories"
    return "codes" if flagging and whole and (_is_held(x) or not has_memory(x)) else None


def _plainly_measured(row: Array) -> bool:
    """A quick look, which spares most channels the rest: fractions of many sizes that go up and down."""
    some = row[:: len(row) // (4 * _FEWEST_LEVELS) + 1].tolist()
    fractions = [value for value in some if value % 1 > 0]
    falls = sum(after < before for before, after in pairwise(fractions))
    return len(set(fractions)) > _FEWEST_LEVELS and 4 * falls > len(fractions)


def _counts_up(x: Array, whole: bool, named_so: bool) -> bool:
    """Whether `x` only rises, but for starting again. Fractions that do are a ramp, unless they step like a clock."""
    steps = np.diff(x)
    if whole and (steps <= 0).all():
        return True
    rises, falls = steps[steps > 0], steps < 0
    if 4 * np.count_nonzero(falls) > len(rises) or len(rises) < _FLAG_LEVELS:
        return False
    restarts = x[1:][falls] <= x.min() + 0.02 * np.ptp(x) + np.median(rises)
    if falls.any() and restarts.mean() < 0.9:
        return False
    even = not falls.any() and np.ptp(rises) <= 1e-6 * rises.min()
    unix_seconds = 9e8 < x[0] < 2.2e9
    return bool(whole or named_so or unix_seconds or (even and len(rises) == len(steps)))


def _random_keys(x: Array) -> bool:
    """Large whole numbers in no order, spread evenly where noise would have a bell."""
    if x.min() < 0 or np.median(x) < 1e5 or has_memory(x):
        return False
    low, lower, upper, high = np.quantile(x, [0.01, 0.25, 0.75, 0.99])
    return len(x) >= 4 * _FEWEST_ROWS and bool(high - low < 2.5 * (upper - lower))  # 2 if even, 3.4 for a bell


def _is_held(x: Array) -> bool:
    stays = np.diff(np.flatnonzero(np.diff(x, prepend=np.nan, append=np.nan)))
    return bool(np.mean(stays <= 2) <= _HELD)


def _are_states(x: Array, levels: Array, counts: Array, whole: bool) -> bool:
    """Whether a few levels are flags or categories, and neither a coarse converter's steps nor small counts."""
    if len(levels) == 2 and np.ptp(levels) >= np.abs(levels).max() / 2:
        return True
    if _is_held(x):
        jumps = np.abs(np.diff(levels.searchsorted(x)))
        return len(levels) < _FLAG_LEVELS or bool(jumps[jumps > 0].mean() > len(levels) / 4)
    if not whole:
        return False
    spacing = np.diff(levels[counts >= max(counts.max() / 50, 5)])
    if len(spacing) > 1 and spacing.max() > 2.5 * spacing.min():
        return True
    poisson = levels[0] == 0 and abs(x.var() / x.mean() - 1) < _CHANCE * (2 / len(x)) ** 0.5
    bell = max(counts[0], counts[-1]) < counts.max() / 3
    return 0 <= levels[0] <= 1 and not (poisson or bell or has_memory(x))
