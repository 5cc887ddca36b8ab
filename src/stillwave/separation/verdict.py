"""Turns the evidence on a fit into a reliability for each source, and says when there is nothing to rely on."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.separation.evidence import off_diagonal

DEPENDENT = 0.05
"""A pair with more dependence than this has not been pulled apart."""
SOUND = 0.9
"""The reliability of a source that nothing has spoilt."""
_CONFUSED = 0.1
_MOST_PAIRS = 4  # that a note names


def judge(leak: Array, dependence: Array, alike: str) -> tuple[bool, str, list[str]]:
    """`ok`, the summary and the notes. It is of use if some source is distinct from the rest and free of most."""
    confused = off_diagonal(leak + leak.T).max(axis=1) > 2 * _CONFUSED
    partners = np.count_nonzero(dependence > DEPENDENT, axis=1)
    notes = []
    if confused.any():
        named = "The sources" if confused.all() else f"Sources {', '.join(map(str, np.flatnonzero(confused)))}"
        notes.append(f"{named} cannot be told apart: they {alike}.")
    if partners.any():
        strongest = np.argsort(-np.triu(dependence), axis=None)[: min(partners.sum() // 2, _MOST_PAIRS)]
        pairs = ", ".join("{} and {}".format(*divmod(int(flat), len(leak))) for flat in strongest)
        more = ", and more" * bool(partners.sum() > 2 * _MOST_PAIRS)
        notes.append(
            f"Sources remain dependent: {pairs}{more}. They may be parts of one "
            "source, there may be more sources than channels, or the mixing is of a kind that was not undone."
        )
    if not (~confused & (2 * partners < len(leak) - 1)).any():
        return False, "No independent sources were found.", notes
    if unclear := np.count_nonzero(confused | (partners > 0)):
        return True, f"Found {len(leak)} sources, of which {unclear} are not cleanly apart from the rest.", notes
    return True, f"Found {len(leak)} independent sources.", notes
