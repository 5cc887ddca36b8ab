"""Time stamps that count from an epoch, known by their size."""

from datetime import UTC, datetime

import numpy as np

from stillwave.core.arrays import Array

UNIX, SPREADSHEET = datetime(1970, 1, 1, tzinfo=UTC), datetime(1899, 12, 30)

# From, to, the tick in seconds, and the epoch where the size leaves no doubt of it.
_OTHERS = [
    (6.3e17, 6.5e17, 1e-7, datetime(1, 1, 1)),  # .NET
    (1.25e17, 1.4e17, 1e-7, datetime(1601, 1, 1, tzinfo=UTC)),  # Windows
    (1.25e16, 1.4e16, 1e-6, datetime(1601, 1, 1, tzinfo=UTC)),
    (7.3e5, 7.45e5, 86_400.0, None),  # MATLAB
    (2.45e6, 2.47e6, 86_400.0, None),  # Julian
    (3e17, 5e18, 1e-9, None),  # these three count from some year between 1900 and 2010
    (3e14, 5e15, 1e-6, None),
    (3e11, 5e12, 1e-3, None),
]
_LONGEST_STEP = 70  # seconds; a clock that counts from switching on can reach the same size


def unix_tick(first: float) -> float | None:
    """The tick in seconds, if a stamp of this size is a Unix time of our years."""
    return next((tick for tick in (1, 1e-3, 1e-6, 1e-9) if 9e8 < first * tick < 2.2e9), None)


def counts_days(first: float, stamps: Array, named_date: bool) -> bool:
    """Whether these are a spreadsheet's dates: by name, or by a step that is round only in days."""
    if not 20_000 < first < 80_000:
        return False
    step = 86_400 * abs(np.nanmedian(np.diff(stamps[:1000])))
    return bool(named_date or np.isclose(step, [0.1, 0.5, 1, 2, 5, 10, 30, 60], 1e-3).any())


def other_epoch(first: float, stamps: Array) -> tuple[float, datetime | None] | None:
    """The tick and the epoch that fit the size of the stamps, and under which rows are at most a minute apart."""
    fitting = ((tick, epoch) for low, high, tick, epoch in _OTHERS if low < first < high)
    return next(((tick, epoch) for tick, epoch in fitting if mean_step(stamps) * tick < _LONGEST_STEP), None)


def mean_step(stamps: Array) -> float:
    known = np.flatnonzero(np.isfinite(stamps[:10_000]))
    return float(np.abs(np.diff(stamps[known])).sum() / np.ptp(known)) if len(known) > 1 else 0.0
