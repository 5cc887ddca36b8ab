"""Finds the foetus in leads that the mother has been taken from.

Its shape and its beats are found in turn, each from the other, starting from several directions among the leads.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, signal

from stillwave.core.arrays import Array
from stillwave.dsp.robust import robust_deviation
from stillwave.kinds.foetal.beamformer import FINE, HERTZ, RATE, Beamformer
from stillwave.kinds.foetal.rhythm import follow, total_by_chance
from stillwave.separation.filtering import band_passed
from stillwave.separation.linear import fast_ica

_ANY_BEAT = (HERTZ / 25) ** 2 * np.exp(-HERTZ / 12.5)  # a spectrum that peaks at 25 Hz
_ROUNDS = 4
_STARTS_KEPT = 3  # after the first round
_TRUSTED_SCORE = 4  # standard deviations. Noise has heavy tails, so a higher peak says little more.
_AGAINST, _FOR = -3, 6  # the least and the most nats that one moment counts for
_PLAIN = 5  # nats a beat, at which no other start can do much better
_MATERNAL_QRS, _MATERNAL_REACH = round(0.05 * RATE), round(0.3 * RATE)
_CHANCE_GAIN, _FITTED_GAIN = 5, 15  # nats: a little above what adults' ECGs, with and without noise, reach
_SMALLEST, _UNMISTAKABLE = 0.4, 3.2  # of the usual beat; and the score at which a smaller one counts too
_NEIGHBOURS = 13  # beats that vouch for one another
_SURE = 2.25  # their mean score. A train of the peaks of noise reaches about 1.9.


@dataclass(frozen=True, eq=False)
class Track:
    """A train of beats at `RATE`, and for every sample the matched filter's score and the evidence for a beat."""

    beats: Array
    total: float
    score: Array
    evidence: Array
    size: Array
    """Of a beat at each sample, the usual one being 1."""

    @property
    def places(self) -> Array:
        """The beats, to a fraction of a sample."""
        score = signal.resample_poly(self.score, FINE, 1)
        near = np.clip(FINE * self.beats[:, None] + np.arange(-FINE, FINE + 1), 0, len(score) - 1)
        return near[np.arange(len(near)), score[near].argmax(axis=1)] / FINE


@dataclass(frozen=True, eq=False)
class Foetus:
    places: Array
    """Of its beats, in samples at `RATE`."""
    sure: Array
    """Which of them the leads show. The others are only where the rhythm would have one."""
    heard: Array
    """What it adds to each lead."""
    significance: float
    """How much better the peaks keep time than they would by chance. Noise stays below 1."""


def find_foetus(leads: Array, known: Array, maternal: Array) -> Foetus:
    """The best candidate, which may be noise. `maternal` are the samples of the beats that were subtracted."""
    beamformer = impartial = Beamformer(leads, leads, known)
    track = _best_track(beamformer, _directions(leads), maternal)
    significance = _significance(track, len(leads))
    for _ in range(2):  # so far the beats have counted as noise too
        places, sizes = track.places, (1 + np.clip(track.size[track.beats], 0, 1.5)) / 2 * _shown(track, maternal)
        beamformer = Beamformer(leads, leads - beamformer.laid_out(beamformer.shape_at(places), places, sizes), known)
        shape = beamformer.shape_at(places)
        track = _track(beamformer, shape, track.beats, maternal)
    # Filters that were fitted around the beats would vouch for any.
    scores = np.clip(_scores(impartial, shape, maternal)[0][track.beats], 1, _TRUSTED_SCORE)
    supported = ndimage.uniform_filter1d(scores, _NEIGHBOURS, mode="mirror") > _SURE
    sure = _shown(track, maternal) & supported & known[:, track.beats].any(axis=0)
    return Foetus(track.places, sure, beamformer.extracted(shape), significance)


def _significance(track: Track, leads: int) -> float:
    """Noise also gains over its shuffled copy, the more so the fewer beats there are to learn a shape from."""
    count = len(track.beats)
    most_of_noise = _CHANCE_GAIN * np.sqrt(count) + _FITTED_GAIN * np.sqrt(leads)
    return float((track.total - total_by_chance(track.evidence)) / most_of_noise)


def _shown(track: Track, maternal: Array) -> Array:
    """Under a maternal QRS complex a beat may seem small, as part of it was subtracted with her."""
    covered = np.abs(track.beats[:, None] - maternal).min(axis=1, initial=RATE) <= _MATERNAL_QRS
    large = (track.size[track.beats] > _SMALLEST) | (track.score[track.beats] > _UNMISTAKABLE)
    return (track.evidence[track.beats] > _AGAINST) & (covered | large)


def _directions(leads: Array) -> Array:
    """The independent components of the leads, with loud passages turned down, and then each lead alone."""
    rows = band_passed(leads, RATE, 12, 60)
    loudness = ndimage.uniform_filter1d((rows**2).sum(axis=0), RATE // 2)
    rows /= np.sqrt(np.abs(loudness) + 0.01 * loudness.mean() + 1e-20)
    return np.vstack([np.linalg.pinv(fast_ica(rows)).T, np.eye(len(leads))])


def _best_track(beamformer: Beamformer, directions: Array, maternal: Array) -> Track:
    def improved(beats: Array) -> Track:
        return _track(beamformer, beamformer.shape_at(beats), beats, maternal)

    tracks = []
    for direction in directions:
        # The phase of the beat is not known yet, so this goes by the envelope.
        envelope = np.hypot(
            *(_scores(beamformer, turn * np.outer(_ANY_BEAT, direction), maternal)[0] for turn in (1, 1j))
        )
        tracks.append(improved(follow(np.minimum(2 * envelope - 3.5, _FOR))[0]))
        if tracks[-1].total > _PLAIN * len(tracks[-1].beats):
            return improved(tracks[-1].beats)
    tracks = sorted(tracks, key=lambda track: -track.total)[:_STARTS_KEPT]
    for _ in range(_ROUNDS):
        tracks = [improved(track.beats) for track in tracks]
    return max(tracks, key=lambda track: track.total)


def _track(beamformer: Beamformer, shape: Array, beats: Array, maternal: Array) -> Track:
    """The beats of this `shape`, which was made from `beats`."""
    score, expected = _scores(beamformer, shape, maternal)
    expected *= max(np.median(score[beats] / expected[beats]), 1e-6)
    trusted = np.minimum(expected, _TRUSTED_SCORE)
    evidence = np.clip(trusted * score - trusted**2 / 2, _AGAINST, _FOR)
    return Track(*follow(evidence), score, evidence, score / expected)


def _scores(beamformer: Beamformer, shape: Array, maternal: Array) -> tuple[Array, Array]:
    """The matched filter's output in standard deviations, and in proportion what a beat would give."""
    output, variance = beamformer.matched(shape)
    deviation = np.sqrt(variance)
    score = output / deviation
    live = deviation > 0.3 * np.quantile(deviation, 0.9)
    score /= robust_deviation(score[live]) + 1e-20
    excess = _maternal_excess(score, maternal)
    return score / excess, deviation / excess


def _maternal_excess(score: Array, maternal: Array) -> Array:
    """How much more than usual the score scatters at each distance from a maternal beat. Her remains keep time too."""
    excess = np.ones(len(score))
    if len(maternal):
        around = np.clip(maternal[:, None] + np.arange(-_MATERNAL_REACH, _MATERNAL_REACH + 1), 0, len(score) - 1)
        scatter = ndimage.uniform_filter1d(robust_deviation(score[around], axis=0), 5)
        np.maximum.at(excess, around.ravel(), np.tile(scatter, len(around)))
    return excess
