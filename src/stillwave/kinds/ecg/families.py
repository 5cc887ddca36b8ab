"""Sorts beats into families of one shape, aligning them as it goes."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.kinds.ecg.bands import Bands, power, windows

_REACH, _SLACK = 0.12, 0.07  # seconds on each side by which a shape is judged, and by which a beat may move
_COMPARED_HERTZ = 110  # complexes are compared at this rate or a little more
_QRS_HERTZ = (1.5, 60)
_FULL_WEIGHT_HERTZ = 10  # wide ventricular beats need the bands below, but T waves and electrode motion fill those too
_MOST_CONTRAST = 0.1  # of the best band's signal: a floor under the noise, so that no quiet band takes all the weight
_SLOW_SECONDS = 3.8
_OVER_QUARTILE, _OVER_MEAN = 1.4, 1.2  # the noise under a beat is taken high, or noise would found families


class Beats:
    """The beats near `places` in the leads whose bands are `parts`.

    Those of one family differ, noise aside, by less than the share `spread` of their power.

    Attributes
    ----------
    places, families : array
        The centre of each beat in order, and its family.
    averages : (families, beats)
        The weights that give each family's mean.
    scores : (2, beats)
        How much taller and how much earlier each complex is than that mean, as far as its noise lets that be seen.
    interval : float
        The usual number of samples from one to the next.
    nearest, distance, between : array
        For each frame: the nearest beat, the seconds to it, and a weight that is small on QRS complexes and margins.
    """

    def __init__(self, parts: Array, places: Array, bands: Bands, spread: float) -> None:
        frames, used = bands.nearest(places), bands.within(*_QRS_HERTZ)
        powers = power(parts[used])
        weights = _qrs_weights(powers, frames, bands.centres[used], bands)[..., None]
        view = bands.join(parts[used] * weights, used)  # the leads, filtered to show QRS complexes best
        noise = _noise_under((powers * weights**2).sum(axis=1), frames, bands.centres[used], bands)
        step = max(int(bands.fs / _COMPARED_HERTZ), 1)
        reach, slack = bands.count(_REACH) // step, bands.count(_SLACK) // step
        around = windows(view, places - (reach + slack) * step, 2 * (reach + slack) * step + 1)[..., ::step]
        shifted = windows(around, np.arange(2 * slack + 1), 2 * reach + 1).transpose(1, 2, 0, 3)
        shifted = shifted.reshape(len(places), 2 * slack + 1, -1) / (2 * reach + 1) ** 0.5
        self.families, shifts = _families(shifted, noise, spread)
        self.places = places + np.rint((shifts - slack) * step).astype(int)
        member = self.families == np.arange(self.families.max() + 1)[:, None]
        self.averages = (member / member.sum(axis=1, keepdims=True)).astype(np.float32)
        complexes = np.hstack(list(windows(view, self.places - reach * step, 2 * reach * step + 1)))
        means = (self.averages @ complexes)[self.families]
        self.scores = np.vecdot([means, np.gradient(means, axis=1)], complexes - means) / (noise + np.median(noise))
        self.interval = float(np.median(np.diff(self.places)))
        times = np.arange(bands.frames) * bands.hop
        self.nearest = np.searchsorted((self.places[1:] + self.places[:-1]) // 2, times)
        self.distance = np.abs(times - self.places[self.nearest]) / bands.fs
        self.between = np.where(self.distance > 0.08, np.float32(1), np.float32(0.01))
        self.between[: bands.inside_frames.start] = self.between[bands.inside_frames.stop :] = 1e-4


def _noise_under(powers: Array, frames: Array, centres: Array, bands: Bands) -> Array:
    """Muscle is measured just beside each beat. A broad beat fills the low bands for a while, so they look further."""
    low, span = centres <= _FULL_WEIGHT_HERTZ, bands.span(_SLOW_SECONDS)
    slow, fast = (bands.smooth(some.sum(axis=0), _SLACK) for some in (powers[low], powers[~low]))
    beside = fast[frames[:, None] + np.array([-1, 1]) * bands.span(_REACH + _SLACK / 2)].mean(axis=1)
    return _OVER_QUARTILE * np.sort(windows(slow, frames - span // 2, span))[:, span // 4] + _OVER_MEAN * beside + 1e-6


def _qrs_weights(powers: Array, frames: Array, centres: Array, bands: Bands) -> Array:
    """For each band of each lead, a weight by how far the beats at `frames` stand out in it."""
    beats = np.median(powers[..., frames], axis=-1) + 1e-12
    noise = np.median(powers[..., bands.inside_frames][..., ::3], axis=-1)
    tilt = np.minimum(centres[:, None] / _FULL_WEIGHT_HERTZ, 1)
    signal = np.maximum(beats - 3 * noise, 0.02 * beats) * tilt
    return np.sqrt(tilt * signal / (signal + noise) / (noise * tilt + _MOST_CONTRAST * signal.max(axis=0)))


def _families(shifted: Array, noise: Array, spread: float) -> tuple[Array, Array]:
    """Each beat's family and shift. `shifted` is (beats, shifts, values), and `noise` the squared size of its noise."""
    everyone, middle, energies = np.arange(len(shifted)), shifted.shape[1] // 2, np.square(shifted).sum(axis=-1)
    weights, free, shapes, handicaps = 1 / (noise + np.median(noise)), np.ones(len(shifted), bool), [], []
    # The quietest beat that is left founds a family with all that are like it.
    while free.any():
        seed = np.argmax(weights * free)
        distances, shifts = _misfit(shifted, energies, shifted[None, seed, middle])
        own = free & (distances[:, 0] < spread * energies[seed, middle] + noise[seed] + noise)
        own[seed] = True
        free &= ~own
        shares = weights[own] / weights[own].sum()
        shapes.append(shares @ shifted[own, shifts[own, 0]])
        # A shape made of few beats holds their noise, and so fits them too well.
        handicaps.append((shares @ noise[own] + noise) * (2.2 / len(shares) - 0.1 * np.log(len(shares))))
    distances, shifts = _misfit(shifted, energies, means := np.array(shapes, np.float32))
    labels = (distances + np.transpose(handicaps)).argmin(axis=1)
    # A parabola through the best shift and its neighbours places each beat between them.
    shifts = np.clip(shifts[everyone, labels], 1, 2 * middle - 1)
    before, best, after = np.vecdot(shifted[everyone, shifts + np.array([[-1], [0], [1]])], means[labels])
    return np.unique(labels, return_inverse=True)[1], shifts + (after - before) / (
        2 * np.abs([best - before, best - after]).sum(axis=0) + 1e-20
    )


def _misfit(shifted: Array, energies: Array, shapes: Array) -> tuple[Array, Array]:
    """The squared distance of each beat from each shape, and the shift at which they agree most."""
    products = (shapes @ shifted.reshape(-1, shapes.shape[1]).T).reshape(len(shapes), *energies.shape)
    shifts, each = products.argmax(axis=-1).T, np.arange(len(shifted))[:, None]
    best = products[np.arange(len(shapes)), each, shifts]
    return energies[each, shifts] - 2 * best + np.square(shapes).sum(axis=1), shifts
