"""How likely each candidate is to be a beat, by its shape and by how the rhythm answers its family."""

from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.kinds.ecg.families import Families
from stillwave.kinds.ecg.rhythm import timing

_SLIGHT, _SURE = 1, 3  # log likelihood ratios against noise: the least for a beat, and for one that anchors the rhythm
_FAMILY = 5  # fewer members make a shape rare
_LARGE, _SMALLEST = 3, 0.1  # what a rare shape needs: in times the noise, and of the usual beat's power
_UNMISTAKABLE = 12  # times the noise
_MISFIT = 0.25  # of its power, by which a beat may differ from the usual shape, size and noise aside
_P_WAVE = 6  # a beat has at least this many times its power
_ALIKE = 0.45
_STEEP = 0.1  # of the usual beat: more than a T wave
_ST_SEGMENT = (0.1, 0.32)  # seconds after a beat

# Artefact is no Gaussian noise, and can be as clear as any beat. So the odds are capped by a sum of these logs.
_ANY_SHAPE, _USUAL_SHAPE, _COUPLED, _IGNORED, _AFTER_A_STEEPER = 4, 5, 2, -14, -4
_HOPELESS = -2  # below this, not even a gap in the rhythm makes a beat of it


@dataclass(frozen=True, eq=False)
class Odds:
    """For each candidate: its log odds, family, best shift and steepness, and whether it anchors the rhythm."""

    logs: Array
    labels: Array
    shifts: Array
    steepness: Array
    anchors: Array
    clarity: float
    """The usual beat's power over that of the noise."""


def weigh(shifted: Array, families: Families, times: Array, noise: Array, freedom: int) -> Odds:
    """`shifted` is as for `sort_into_families`, and `times` gives each shift of each candidate in seconds.

    `freedom` is the number of independent values in the noise under a candidate.
    """
    everyone, labels = np.arange(len(times)), families.labels
    power, slopes = (families.shapes**2).sum(axis=1), (np.diff(families.shapes) ** 2).sum(axis=1)
    clarity = power[labels] / noise
    main = _usual_family(times[everyone, families.shifts], labels, clarity, power, slopes)
    likeness, gain, best = _likeness(shifted, families.shapes[main], noise)
    evidence = _evidence(shifted[everyone, families.shifts], families, main, noise, freedom)
    alike = likeness > _ALIKE
    adopted = alike & ((evidence < _SURE) | (families.sizes[labels] < _FAMILY) & (likeness > 0.8))
    evidence = np.where(adopted, (gain - 0.5) * power[main] / noise * freedom, evidence)
    labels, shifts = np.where(adopted, main, labels), np.where(adopted, best, families.shifts)
    times, anchors = times[everyone, shifts], (alike | (labels == main)) & (evidence > _SURE)

    steepness, size = slopes[labels] / slopes[main], power[labels] / power[main]
    answer = _answer_of_the_rhythm(times, labels, anchors)
    if (ectopic := (answer > 0) & (steepness > _STEEP) & (evidence > _SURE)).any():
        anchors |= ectopic
        answer = np.where(ectopic, answer, _answer_of_the_rhythm(times, labels, anchors))
    cap = _ANY_SHAPE + _USUAL_SHAPE * likeness + answer
    cap += 2 * np.log(np.clip(np.maximum(steepness, size - 1), 0.02, 1))  # blunt counts against it, unless it is large
    cap += 3 * np.log(np.maximum(clarity * np.minimum(size, 1) / _UNMISTAKABLE, 1))
    lag = times[:, None] - times
    steeper_before = (lag > _ST_SEGMENT[0]) & (lag < _ST_SEGMENT[1]) & (steepness > steepness[:, None])
    cap += _AFTER_A_STEEPER * (steeper_before & (evidence > _SURE)).any(axis=1)
    logs = np.where((evidence > _SLIGHT) & (cap > _HOPELESS), np.minimum(evidence - _SLIGHT, cap), -np.inf)
    own_slopes = (np.diff(shifted[everyone, shifts]) ** 2).sum(axis=1, dtype=float)
    return Odds(logs, labels, shifts, own_slopes, anchors, float(np.median(clarity[labels == main])))


def _usual_family(times: Array, labels: Array, clarity: Array, power: Array, slopes: Array) -> int:
    """The family that is common and sharp, unless it is the P waves of a heart block, which outnumber the beats."""
    counts, sharpness = np.bincount(labels, np.minimum(clarity / 2, 1)), slopes / power
    merit = counts * np.sqrt(sharpness) * power**0.15
    first = int(np.argmax(merit))
    common = counts > max(counts[first] / 6, 2)
    rivals = np.flatnonzero(common & (power > _P_WAVE * power[first]) & (2 * sharpness > sharpness[first]))
    if not len(rivals):
        return first
    larger = int(rivals[np.argmax(merit[rivals])])
    small = np.sort(times[labels == first])
    phases = np.interp(times[labels == larger], small, np.arange(len(small))) % 1
    premature = np.quantile(phases, 0.7) < 0.47  # then they are ectopic beats, and the small ones are beats too
    return first if premature else larger


def _likeness(shifted: Array, shape: Array, noise: Array) -> tuple[Array, Array, Array]:
    """From 0 to 1, how like `shape` each candidate is; its size against that; and the shift at which they agree."""
    everyone, products, power = np.arange(len(shifted)), shifted @ shape, shape @ shape
    best = products.argmax(axis=1)
    gain = np.maximum(products[everyone, best] / power, 1e-3)
    explained = gain**2 * power
    misfit = np.maximum((shifted[everyone, best] ** 2).sum(axis=1) - explained - noise, 0)
    return np.exp(-misfit / (_MISFIT * explained + noise) - np.log(gain) ** 2), gain, best


def _evidence(seen: Array, families: Families, main: int, noise: Array, freedom: int) -> Array:
    """The log likelihood ratio of each candidate's family shape against noise alone."""
    labels, sizes, power = families.labels, families.sizes, (families.shapes**2).sum(axis=1)
    evidence = ((seen * families.shapes[labels]).sum(axis=1) - power[labels] / 2) / noise * freedom
    # A rare shape was made from the very candidates that it is tried on, so it must also be large.
    few, faint, small = sizes < _FAMILY, power < (1 + 30 / sizes) * families.levels, power < _SMALLEST * power[main]
    rare = (few | faint | small)[labels] & (labels != main)
    large = power[labels] * np.minimum(1 / (_LARGE * noise), 1 / (_SMALLEST * power[main]))
    return np.where(rare, np.minimum(evidence, _SURE * large), evidence)


def _answer_of_the_rhythm(times: Array, labels: Array, anchors: Array) -> Array:
    """Ectopic beats follow the last beat at a steady interval or delay the next. Artefacts do neither."""
    logs, sure = np.zeros(len(times)), np.sort(times[anchors])
    for family in np.unique(labels[~anchors]) if len(sure) > 3 else ():
        own = (labels == family) & ~anchors
        ignored, steady = timing(times[own], sure)
        proof = max(own.sum() - 2, 0) / (own.sum() + 1)  # one or two may be interpolated beats
        logs[own] = _COUPLED if steady else _IGNORED * ignored * proof
    return logs
