"""Sorts beats into families of one shape, aligning them as it goes."""

from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.kinds.ecg.bands import Bands, power, windows

_REACH, _SLACK = 0.12, 0.07  # seconds on each side by which a shape is judged, and by which a beat may move
_COMPARED_HERTZ = 110  # complexes are compared at this rate or a little more
_QRS_HERTZ = (1.5, 60)
_FULL_WEIGHT_HERTZ = 10  # wide ventricular beats need the bands below, but T waves and electrode motion fill those too
_MOST_CONTRAST = 0.1  # of the best band's signal: a floor under the noise, so that no quiet band takes all the weight
_VARIATION = 0.15  # the share of a shape's power by which the beats of one family may differ, noise aside
_SLOW_SECONDS = 3.8
_OVER_QUARTILE, _OVER_MEAN = 1.4, 1.2  # the noise under a beat is taken high, or noise would found families
_SEEDS = 24  # beats that are tried at once as the start of a family


@dataclass(frozen=True, eq=False)
class Beats:
    """The centre of each beat in order, its family, and the power of the noise under it in `view`."""

    places: Array
    families: Array
    noise: Array
    view: Array
    """The leads, filtered to show QRS complexes best."""

    @property
    def interval(self) -> float:
        return float(np.median(np.diff(self.places)))


def sorted_beats(parts: Array, places: Array, bands: Bands) -> Beats:
    """The beats near `places` in the leads whose bands are `parts`."""
    frames, powers = bands.nearest(places), power(parts)
    weights = _qrs_weights(powers, frames, bands)[..., None]
    view, step = bands.join(parts * weights), max(int(bands.fs / _COMPARED_HERTZ), 1)
    noise = _noise_under(powers * weights**2, frames, bands)
    reach, slack = bands.count(_REACH) // step, bands.count(_SLACK) // step
    around = windows(view, places - (reach + slack) * step, 2 * (reach + slack) * step + 1)[..., ::step]
    shifted = windows(around, np.arange(2 * slack + 1), 2 * reach + 1).transpose(1, 2, 0, 3)
    labels, shifts = _families(shifted.reshape(len(places), 2 * slack + 1, -1) / (2 * reach + 1) ** 0.5, noise)
    return Beats(_sharpened(view, places + (shifts - slack) * step, labels, step, bands), labels, noise, view)


def _noise_under(powers: Array, frames: Array, bands: Bands) -> Array:
    """Muscle is measured just beside each beat. A broad beat fills the low bands for a while, so they look further."""
    low, span = bands.within(0, _FULL_WEIGHT_HERTZ + 1).stop, bands.span(_SLOW_SECONDS)
    slow, fast = (bands.smooth(some.sum(axis=(0, 1)), _SLACK) for some in (powers[:low], powers[low:]))
    beside = fast[frames[:, None] + np.array([-1, 1]) * bands.span(_REACH + _SLACK / 2)].mean(axis=1)
    return _OVER_QUARTILE * np.sort(windows(slow, frames - span // 2, span))[:, span // 4] + _OVER_MEAN * beside + 1e-6


def _qrs_weights(powers: Array, frames: Array, bands: Bands) -> Array:
    """For each band of each lead, a weight by how far the beats at `frames` stand out in it."""
    used, weights = bands.within(*_QRS_HERTZ), np.zeros(powers.shape[:2], np.float32)
    beats = np.median(powers[used][..., frames], axis=-1) + 1e-12
    noise = np.median(powers[used][..., bands.inside_frames][..., ::3], axis=-1)
    tilt = np.minimum(bands.centres[used, None] / _FULL_WEIGHT_HERTZ, 1)
    signal = np.maximum(beats - 3 * noise, 0.02 * beats) * tilt
    weights[used] = np.sqrt(tilt * signal / (signal + noise) / (noise * tilt + _MOST_CONTRAST * signal.max(axis=0)))
    return weights


def _families(shifted: Array, noise: Array) -> tuple[Array, Array]:
    """Each beat's family and shift. `shifted` is (beats, shifts, values), and `noise` the squared size of its noise."""
    everyone, moves, energies = np.arange(len(shifted)), shifted.shape[1], np.square(shifted).sum(axis=-1)
    weights = 1 / (noise + np.median(noise))
    labels, shifts = _tight_groups(shifted, energies, noise)
    for _ in range(2):
        member = labels == np.argsort(-np.bincount(labels), kind="stable")[: len(np.unique(labels)), None]
        sizes, shares = member.sum(axis=1), (member * weights / (member @ weights)[:, None]).astype(np.float32)
        aligned = shifted[everyone[:, None], np.clip(shifts[:, None] + np.arange(moves) - moves // 2, 0, moves - 1)]
        means, levels = np.tensordot(shares, aligned, 1), shares @ noise
        kept = _distinct(means, levels * (0.4 + 3 / sizes))
        distances, moved = _misfit(shifted, energies, means[kept, moves // 2])
        # A shape made of few beats holds their noise, and so fits them too well.
        handicap = 1.5 / sizes[kept] - 0.1 * np.log(sizes[kept])
        labels = (distances + (levels[kept] + noise[:, None]) * handicap).argmin(axis=1)
        shifts = moved[everyone, labels]
    return np.unique(labels, return_inverse=True)[1], shifts


def _misfit(shifted: Array, energies: Array, shapes: Array) -> tuple[Array, Array]:
    """The squared distance of each beat from each shape, and the shift at which they agree most."""
    products = (shapes @ shifted.reshape(-1, shapes.shape[1]).T).reshape(len(shapes), *energies.shape)
    shifts, each = products.argmax(axis=-1).T, np.arange(len(shifted))[:, None]
    best = products[np.arange(len(shapes)), each, shifts]
    return energies[each, shifts] - 2 * best + np.square(shapes).sum(axis=1), shifts


def _tight_groups(shifted: Array, energies: Array, noise: Array) -> tuple[Array, Array]:
    """Labels and shifts of groups that grow around the clear beats that are most like others."""
    middle = shifted.shape[1] // 2
    labels, shifts = np.full((2, len(shifted)), -1)
    clearness = np.minimum(energies[:, middle] / noise, 10)
    while len(free := np.flatnonzero(labels < 0)):
        seeds = free[:: len(free) // _SEEDS + 1]
        distances, moved = _misfit(shifted[free], energies[free], shifted[seeds, middle])
        alike = distances < _VARIATION * energies[seeds, middle] + noise[seeds] + noise[free, None]
        alike |= free[:, None] == seeds
        for i in np.argsort(-clearness[seeds] * (clearness[free] @ alike)).tolist():
            if labels[seeds[i]] < 0:
                members = alike[:, i] & (labels[free] < 0)
                labels[free[members]], shifts[free[members]] = seeds[i], moved[members, i]
    return labels, shifts


def _distinct(means: Array, by_noise: Array) -> list[int]:
    """The families that differ from every larger one by more than noise and the usual variation."""
    energies, middle = np.square(means).sum(axis=-1), means.shape[1] // 2
    same = _misfit(means, energies, means[:, middle])[0] < _VARIATION * energies[:, middle] + by_noise[:, None]
    kept: list[int] = []
    for family, row in enumerate(same):
        if not row[kept].any():
            kept.append(family)
    return kept


def _sharpened(view: Array, places: Array, labels: Array, step: int, bands: Bands) -> Array:
    """The places to the nearest sample, by correlation with each family's mean."""
    reach = bands.count(_REACH)
    around = windows(view, places - reach - step, 2 * (reach + step) + 1)
    member = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float32)
    shapes = (member @ around[..., step:-step])[:, labels]
    scores = [np.einsum("lkt,lkt->k", around[..., i : i + 2 * reach + 1], shapes) for i in range(2 * step + 1)]
    return places + np.argmax(scores, axis=0) - step
