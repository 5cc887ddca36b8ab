"""The mother's beats in abdominal leads, found and fitted by the ECG method."""

from dataclasses import dataclass, replace

from stillwave.core.arrays import Array
from stillwave.kinds.ecg.bands import Bands
from stillwave.kinds.ecg.beats import find_beats
from stillwave.kinds.ecg.shapes import fit_beats
from stillwave.kinds.ecg.trust import recognised
from stillwave.separation.filtering import band_passed

RATE = 1000
"""In hertz. Her beats may be fifty times the foetus's, so they must be placed to a millisecond."""

_WIDE_QRS, _ANY_QRS = (4, 20), (5, 80)  # hertz. The foetus's narrow complexes have little in the first.


@dataclass(frozen=True, eq=False)
class Mother:
    beats: Array
    fitted: Array
    """What her beats add to each lead."""
    certain: bool
    """Whether they repeat in detail, as the bumps of motion do not. In much noise a heart's may fail to."""


def find_mother(leads: Array, known: Array, deaf_to: Array | None = None) -> Mother | None:
    """The largest heart in `leads`, which are at `RATE` and measured where `known` is true.

    Her beats are sought without the mixture of leads `deaf_to`, a unit vector.
    """
    bands = Bands(RATE, leads.shape[1])
    padded = bands.padded(leads)
    view = band_passed(padded, RATE, *_WIDE_QRS)
    if deaf_to is not None and len(leads) > 1:
        view -= deaf_to[:, None] * (deaf_to @ view)
    view /= view.std(axis=1, keepdims=True) + 1e-9
    live = bands.frames(bands.padded(known.max(axis=0)[None]))[0] > 0
    beats = find_beats(view, None, live, bands)
    if beats is None or not beats.rhythmic(RATE):
        return None
    fitted = fit_beats(padded, replace(beats, view=band_passed(padded, RATE, *_ANY_QRS)), bands, rounds=2)
    places = beats.places - bands.inside.start
    certain = bool(recognised(beats, bands.split(padded), bands).any())
    return Mother(places[(places >= 0) & (places < leads.shape[1])], fitted[:, bands.inside], certain)
