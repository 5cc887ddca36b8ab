"""Coloured noise that follows one of the common laws, which then also says how much of it lies under the signal."""

from functools import cache

import numpy as np

from stillwave.core.arrays import Array
from stillwave.noise.floor_features import BANDS, LONGEST, WIDTHS

_FREQUENCIES = np.r_[BANDS[0] / 2, BANDS]  # a law levels off below these, where a trend cannot be told from it
_ROUGHNESS = 0.02  # in log power: how well a law can be expected to hold
_MAY_BE_FILTERED = (BANDS < 0.01) | (BANDS > 0.35)
_PINK_ODDS, _WHITE_ODDS = 5.0, -3.0  # log odds: pink is the commonest law, and a white part must earn its place
_LEAKED = 0.4  # of the log power above the envelope, as measured on heartbeats and speech
_TRUST = 2.0  # log odds for each band and each unit of log power
_WELL_READ = BANDS > 0.01  # below, the network takes slow signals for noise
_LEAST_SEEN = 0.5  # of the band, over which the record must rest on the law


@cache
def _laws() -> tuple[Array, Array]:
    """Log spectra, and the log odds of each: power laws and first-order low-passes, alone or over white noise."""
    slopes, poles = np.arange(4, 23) / 10, 1 - np.geomspace(0.005, 0.8, 28)
    laws = [(_FREQUENCIES**-slope, _PINK_ODDS * (slope == 1)) for slope in slopes]
    laws += [(1 / (1 + pole**2 - 2 * pole * np.cos(2 * np.pi * _FREQUENCIES)), 0.0) for pole in poles]
    whites = np.r_[0, np.geomspace(0.2, 100, 10)]
    spectra = np.log([law / law[-1] + white for law, _ in laws for white in whites])
    odds = np.array([odds + _WHITE_ODDS * (white > 0) for _, odds in laws for white in whites])
    return spectra, odds


def lawful_floor(samples: int, read: Array, envelope: Array, signal: Array) -> tuple[Array, Array] | None:
    """Frequencies and power of the law on which the `envelope` of a record rests, or None if it rests on none.

    A signal can only raise a band above the law, and a filter can only lower those at the ends.
    `signal` is how far the whole power is above the envelope: a part of that has leaked into it.
    Of laws that fit alike, that wins which is nearest to the floor that the network `read`.
    """
    laws, odds = _laws()
    scatter = np.hypot(np.sqrt(2 / (min(samples, LONGEST) * np.gradient(BANDS))), _ROUGHNESS)
    scatter[-1] *= 2  # a bin at half the rate scatters more
    most = np.exp(envelope + 3 * scatter)
    leaked = _LEAKED * np.clip(signal - scatter, 0, 1.5)
    scatter, lifted = (
        np.hypot(scatter, leaked),
        envelope + scatter / 3,
    )  # the least of several estimates is a little low
    over = lifted - leaked - laws[:, -len(BANDS) :]
    levels = over[:, BANDS > 0.1, None]  # each law is tried through each of the well-measured bands
    misfit = (over[:, None] - levels) / scatter
    resting = np.exp(-0.5 * misfit**2) / (np.sqrt(2 * np.pi) * scatter)
    raised = 0.3 / (np.abs(misfit) * scatter + 0.2)  # small excesses are as common as large ones
    elsewhere = np.where(misfit > 0, raised, np.where(_MAY_BE_FILTERED, 0.02, 1e-4))
    scores = np.log(resting + elsewhere).sum(axis=2) + odds[:, None]
    scores -= _TRUST * np.minimum(np.abs(laws[:, None, -len(BANDS) :] + levels - read), 2.5).sum(axis=2)
    law, through = np.unravel_index(scores.argmax(), scores.shape)
    rests = np.abs(misfit[law, through]) < 2.5
    if rests @ WIDTHS < _LEAST_SEEN:
        return None
    power = np.exp(
        laws[law]
        + np.average(
            over[law, rests], weights=(resting / (resting + elsewhere))[law, through, rests] / scatter[rests] ** 2
        )
    )
    power[1:] = np.maximum(power[1:], np.exp(read) * _WELL_READ)  # real noise has humps that no law foresees
    return _FREQUENCIES, np.minimum(power, np.r_[2 * most[0], most])
