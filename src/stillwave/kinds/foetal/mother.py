"""The mother's beats in abdominal leads, found and fitted by the ECG method."""

from dataclasses import dataclass

from stillwave.core.arrays import Array
from stillwave.kinds.ecg.heart import beats_in, fitted_beats

RATE = 1000
"""In hertz. Her beats may be fifty times the foetus's, so they must be placed to a millisecond."""


@dataclass(frozen=True, eq=False)
class Mother:
    beats: Array
    fitted: Array
    """What her beats add to each lead."""


def find_mother(leads: Array, deaf_to: Array | None = None) -> Mother | None:
    """The largest heart in `leads`, which are at `RATE`.

    Her beats are sought without the mixture of leads `deaf_to`, a unit vector.
    """
    heard = leads if deaf_to is None or len(leads) == 1 else leads - deaf_to[:, None] * (deaf_to @ leads)
    beats = beats_in(heard, RATE)
    return Mother(beats, fitted_beats(leads, beats, RATE)) if len(beats) else None
