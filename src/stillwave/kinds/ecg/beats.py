"""Finds the heartbeats in one or more leads. The record must show each: the rhythm alone never adds one."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from stillwave.core.arrays import Array
from stillwave.data.defects import flat_stretches
from stillwave.dsp.scaling import Scale
from stillwave.dsp.smoothing import running_mean
from stillwave.kinds.ecg.candidates import Candidates
from stillwave.kinds.ecg.rhythm import STEP, classified, likeliest

_FLAT_SECONDS = 0.3  # filters leave ripples in a flat stretch or a bridged gap, which would stand out there
_NEIGHBOURS, _SURE = 31, 2  # a heart is recognised where so many beats have these log odds of one, and a margin
_FEW = 9  # beats that vouch for one another
_SAME_BEAT = 5  # steps within which two leads' peaks are of one beat
_SAY = (-4, 8)  # the log odds with which one lead may speak against a beat, and for one
_LATELY = 75  # steps over which a lead earns its say
_TOGETHER = 0.4  # the correlation of QRS activity from which two channels count as leads of one heart


@dataclass(frozen=True, eq=False)
class Lead:
    """The times of its candidates in seconds, their log odds as from `classified`, and its QRS activity by frame."""

    times: Array
    odds: Array
    heart: Array
    activity: Array

    @classmethod
    def of(cls, row: Array, fs: float) -> "Lead":
        row = Scale.of(row).apply(row)
        candidates = Candidates(row, fs)
        (odds, heart), flat = classified(candidates), flat_stretches(row, round(_FLAT_SECONDS * fs), sloping=True)
        live = ~flat.take((candidates.times * fs).astype(int), mode="clip")
        return cls(candidates.times[live], odds[live], heart[live], candidates.activity)


def leads_of_one_heart(leads: list[Lead]) -> list[list[int]]:
    """Groups of the indices of leads whose QRS activity comes and goes together."""
    activity = np.array([lead.activity for lead in leads])
    activity /= ndimage.uniform_filter1d(activity, _LATELY) + 1e-9
    activity -= activity.mean(axis=1, keepdims=True)
    activity /= np.linalg.norm(activity, axis=1, keepdims=True) + 1e-9
    together = (activity @ activity.T > _TOGETHER) | np.eye(len(leads), dtype=bool)
    hubs = np.argmax(together * together.sum(axis=1), axis=1)  # each joins its partner that has the most partners
    return [np.flatnonzero(hubs == hub).tolist() for hub in np.unique(hubs)]


def beat_times(leads: list[Lead]) -> Array:
    """Two rows: the beats of the leads of one heart in seconds, and the mean log odds of those around each.

    There are none unless a heart is recognised.
    """
    times, odds = np.concatenate([lead.times for lead in leads]), np.concatenate([lead.odds for lead in leads])
    if len(leads) > 1 and len(times):
        odds = _pooled(leads, times)
    beats = likeliest(times, odds)
    heart = np.concatenate([lead.heart for lead in leads])[beats]
    count = min(_NEIGHBOURS, len(beats))
    # The more beats there are, the likelier it is that some of noise's look like a heart's.
    if count < 2 or np.convolve(heart, np.ones(count) / count, "valid").max() < _SURE + np.log(len(beats)) / 2:
        return np.zeros((2, 0))
    beats = beats[running_mean(heart + odds[beats], _FEW) > 1]  # elsewhere the heart is lost for a while
    return np.array([times[beats], running_mean(odds[beats], _FEW)]) if len(beats) > 1 else np.zeros((2, 0))


def _pooled(leads: list[Lead], times: Array) -> Array:
    """The mean of the leads' log odds at these `times`. A lead counts as far as it has lately been sure of beats."""
    steps = np.rint(times / STEP).astype(int)
    odds = np.full((len(leads), steps.max() + 1), float(_SAY[0]))
    for row, lead in zip(odds, leads, strict=True):
        row[np.rint(lead.times / STEP).astype(int)] = np.clip(lead.odds, *_SAY)
    weights = (ndimage.gaussian_filter1d(np.maximum(odds, 0) ** 2, _LATELY / 2) + 1e-3) ** 2
    near, exact = (np.average(each, 0, weights) for each in (ndimage.maximum_filter1d(odds, _SAME_BEAT), odds))
    return (near + (exact - near) / _SAY[1] ** 2)[steps]  # of one beat's peaks, that which most leads share wins
