"""What other kinds may use of this one: the beats of a heart, and what they add to each lead."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.kinds.ecg.bands import Bands, power
from stillwave.kinds.ecg.beats import Lead, beat_times
from stillwave.kinds.ecg.families import Beats
from stillwave.kinds.ecg.shapes import fit_beats

_BEATS_PER_TREND = 25
_SPREAD = 0.4  # within a family. It is wide, or what rides on the beats, such as a foetus's, would found families.


def beats_in(leads: Array, fs: float) -> Array:
    """The samples at which a heart beats, in one finite row or several. There are none unless a heart is recognised."""
    times = beat_times([Lead.of(row, fs) for row in np.atleast_2d(leads)])[0] if leads.size else np.zeros(0)
    return np.minimum(np.rint(times * fs).astype(int), leads.shape[-1] - 1)


def fitted_beats(leads: Array, places: Array, fs: float, variation: float = 0) -> Array:
    """What two or more beats near `places` add to each of the `leads`, which are of about unit size.

    Beats that differ from their fit by the share `variation` of their power also get as much of what is left.
    """
    bands = Bands(fs, leads.shape[1])
    x = bands.padded(leads)
    beats = Beats(bands.split(x), bands.inside.start + places, bands, _SPREAD)
    beats.scores = beats.scores[:0]  # what lies right on a complex would pass for its size or lag
    fitted = fit_beats(x, beats, bands, _BEATS_PER_TREND)
    if variation:
        residue = bands.split(bands.padded(leads - fitted[:, bands.inside]))
        own = variation * power(bands.split(fitted))
        fitted += bands.join(residue * (own / (own + bands.local_mean(power(residue), beats.between))))
    return fitted[:, bands.inside]
