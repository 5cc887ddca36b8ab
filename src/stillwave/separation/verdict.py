"""Turns the evidence on a fit into a reliability for each source, and says when there is nothing to rely on."""

from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.separation.evidence import off_diagonal

DEPENDENT = 0.05
"""A pair with more dependence than this has not been pulled apart."""
SOUND = 0.9
"""The reliability of a source that nothing has spoilt."""
_CONFUSED = 0.1
_MOST_PAIRS = 4  # that a note names


@dataclass(frozen=True, eq=False)
class Verdict:
    ok: bool
    reliability: Array
    notes: tuple[str, ...]
    summary: str


def reliability(leak: Array, dependence: Array) -> Array:
    """Mutual information understates the error that goes with it, so dependence weighs five times."""
    return np.clip(1 - leak.sum(axis=1), 0, 1) / (1 + 5 * dependence.max(axis=1))


def judge(leak: Array, dependence: Array, alike: str) -> Verdict:
    """A separation is of use if some source is distinct from the rest and free of most of them."""
    confused = off_diagonal(leak + leak.T).max(axis=1) > 2 * _CONFUSED
    partners = np.count_nonzero(dependence > DEPENDENT, axis=1)
    notes = []
    if confused.any():
        notes.append(f"{_named(confused)} cannot be told apart: they {alike}.")
    if partners.any():
        strongest = np.argsort(-np.triu(dependence), axis=None)[: min(partners.sum() // 2, _MOST_PAIRS)]
        pairs = ", ".join("{} and {}".format(*divmod(int(flat), len(leak))) for flat in strongest)
        more = ", and more" * bool(partners.sum() > 2 * _MOST_PAIRS)
        notes.append(
            f"Sources remain dependent: {pairs}{more}. They may be parts of one "
            "source, there may be more sources than channels, or the mixing is of a kind that was not undone."
        )
    ok = (~confused & (2 * partners < len(leak) - 1)).any()
    clear = int(np.count_nonzero(~confused & (partners == 0)))
    return Verdict(bool(ok), reliability(leak, dependence), tuple(notes), _summary(len(leak), clear, bool(ok)))


def _summary(count: int, clear: int, ok: bool) -> str:
    if not ok:
        return "No independent sources were found."
    if clear == count:
        return f"Found {count} independent sources."
    return f"Found {count} sources, of which {count - clear} are not cleanly apart from the rest."


def _named(chosen: Array) -> str:
    if chosen.all():
        return "The sources"
    numbers = ", ".join(map(str, np.flatnonzero(chosen)))
    return f"Sources {numbers}"
