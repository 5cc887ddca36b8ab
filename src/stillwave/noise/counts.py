"""The noise of counting, whose variance grows in step with the signal: how it is known, and how it is made even."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.noise.floor import Floor

_BLOCK = 16
_LOOKED_AT = 2**12  # blocks
_FEWEST_BLOCKS = 12
_GROUPS = 4  # of blocks, from dim to bright, in each of which the law must hold
_CONTRAST = 2.0  # the least ratio of variances from which their slope is trusted
_TOLERANCE = 0.2  # in log variance, beyond chance
_COSINES = fft.dct(np.eye(_BLOCK), norm="ortho")[:, 1:]
_FASTEST = 6  # cosines of a block, in which signals are weakest
_SMALLEST = 1e-140  # the squares of smaller values leave the float range
_MOST_COUNTS = 1e7  # in a sample. Values in finer steps are taken as continuous.
_AMPLIFIED = 3  # times the noise of single counts: more shows that each count makes several steps
_SHIFT = 3 / 8  # Anscombe's
_UNBIASED = (5 / 8 * np.sqrt(1.5), -11 / 8, np.sqrt(1.5) / 4, -1 / 8)


@dataclass(frozen=True)
class Counts:
    """A value is `dark` plus `gain` times a Poisson number. Noise of the read-out counts as a lower `dark`."""

    gain: float
    dark: float = 0.0

    @classmethod
    def found_in(cls, row: Array) -> "Counts | None":
        """The law, if the noise in `row` is seen to follow one, and the rate to change. `row` may have gaps."""
        if not _SMALLEST < float(np.nanmax(np.abs(row), initial=0)) < 1 / _SMALLEST:
            return None
        whole = _of_whole_counts(row)
        if len(row) < _BLOCK * _FEWEST_BLOCKS * (1 if whole else _GROUPS):
            return None
        means, variances, spectra = _blocks(row)
        for law in (whole, _of_slope(means, variances)):
            if law and law._holds(means, spectra) and law._changes(means) and _has_three_values(row):
                # Events in the bright blocks can make a slope, but no floor.
                return law if law is whole or law._floor_of_root(row) > 1 / 2 else None
        return None

    @classmethod
    def assumed_of(cls, row: Array) -> "Counts":
        """The likeliest law of a `row` that is said to hold counts, and so has no negative value."""
        if law := cls.found_in(row):
            return law
        whole = _of_whole_counts(row)
        law = whole or cls(float(np.nanmean(row)) / _MOST_COUNTS or 1.0)
        excess = 1.0 if whole and len(row) < _BLOCK * _FEWEST_BLOCKS else law._floor_of_root(row)
        return law if excess < _AMPLIFIED else cls(law.gain * excess)

    def _floor_of_root(self, row: Array) -> float:
        """The variance of the noise that is certain in the `evened` row: about 1, if the gain is right."""
        known = row[~np.isnan(row)][: _BLOCK * _LOOKED_AT]
        return Floor.measure(evened(self.number(known)), "white").deviation ** 2

    def number(self, row: Array) -> Array:
        return np.subtract(row, self.dark, dtype=float) / self.gain

    def _holds(self, means: Array, spectra: Array) -> bool:
        """Whether dim and bright blocks alike have the noise that the law gives, and that noise is white."""
        lit = means > self.dark
        if np.count_nonzero(lit) < _FEWEST_BLOCKS:
            return False
        ratios = np.minimum(spectra[lit] / (self.gain * (means[lit, None] - self.dark)), 10)
        groups = np.array_split(ratios[:, -_FASTEST:], min(len(ratios) // _FEWEST_BLOCKS, _GROUPS))
        by_frequency, tolerance = np.log(ratios.mean(axis=0) + 1e-9), _TOLERANCE + 3 * np.sqrt(2 / len(ratios))
        return (
            all(abs(np.log(group.mean() + 1e-9)) < _TOLERANCE + 3 * np.sqrt(2 / group.size) for group in groups)
            and by_frequency.min() > -tolerance
            and by_frequency[-_FASTEST:].max() < tolerance
        )

    def _changes(self, means: Array) -> bool:
        """Whether the blocks differ by more than chance. Rare events at a steady rate are left as they are."""
        numbers = self.number(means)
        return bool(_BLOCK * numbers.var() > numbers.mean() * (1.3 + 5 * np.sqrt(2 / len(means))))


def _blocks(row: Array) -> tuple[Array, Array, Array]:
    """The means of short blocks in rising order, the variances of their noise, and their power at each frequency."""
    blocks = row[: len(row) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    blocks = blocks[:: len(blocks) // _LOOKED_AT + 1].astype(float)
    means = blocks.mean(axis=1)
    order = np.argsort(means)[: np.count_nonzero(np.isfinite(means))]
    spectra = np.square(blocks[order] @ _COSINES)
    return means[order], spectra[:, -_FASTEST:].mean(axis=1), spectra


def _of_whole_counts(row: Array) -> Counts | None:
    """The law whose gain is the step between values, if they are whole multiples of one."""
    if np.nanmin(row) < 0:
        return None
    values = np.unique(row[:: len(row) // (_BLOCK * _LOOKED_AT) + 1]).astype(float)
    values = values[values > 0]
    step = np.diff(values, prepend=0).min(initial=np.inf)
    if len(values) and values[-1] < _MOST_COUNTS and not (values % 1).any():
        step = np.gcd.reduce(values.astype(int))  # few large counts need not have neighbours
    if not len(values) or values[-1] > _MOST_COUNTS * step:
        return None
    step = values[-1] / np.round(values[-1] / step)
    return Counts(float(step)) if np.abs(values / step - np.round(values / step)).max() < 0.02 else None


def _of_slope(means: Array, variances: Array) -> Counts | None:
    """The straight line through the variances, if they clearly rise with the mean."""
    if len(means) < _GROUPS * _FEWEST_BLOCKS:
        return None
    tenth = max(len(means) // 10, _FEWEST_BLOCKS)
    dim, bright = variances[: len(means) // 2].mean(), variances[-tenth:].mean()
    if not bright > _CONTRAST * dim:
        return None
    span = means[-tenth:].mean() - means[: len(means) // 2].mean()
    if span <= 0:
        return None
    level, relative = (means - means[: len(means) // 2].mean()) / span, variances / bright
    slope, at_dim = 1 - dim / bright, dim / bright
    for _ in range(3):
        expected = np.maximum(at_dim + slope * level, 0.3 * at_dim + 1e-3)
        slope, at_dim = np.polyfit(level, np.minimum(relative, 4 * expected), 1, w=1 / expected)
    if slope < 0.3:
        return None
    return Counts(float(slope * bright / span), float(means[: len(means) // 2].mean() - at_dim / slope * span))


def _has_three_values(row: Array) -> bool:
    """Two values are the states of a switch."""
    return bool(((row > np.nanmin(row)) & (row < np.nanmax(row))).any())


def evened(number: Array) -> Array:
    """Anscombe's root of counts. Its noise has unit variance, but for rates under about 3."""
    return 2 * np.sqrt(np.maximum(number + _SHIFT, 0))


def number_of(root: Array) -> Array:
    """The inverse of `evened`."""
    return root**2 / 4 - _SHIFT


def rate_of(root: Array) -> Array:
    """The rate at which `evened` counts have the mean `root`, in Mäkitalo and Foi's closed form (2011)."""
    root = np.maximum(root, 2 * np.sqrt(_SHIFT))
    return np.maximum(root**2 / 4 + np.polyval(_UNBIASED, 1 / root), 0)


def evened_variance(rate: Array) -> Array:
    """Exact where counts are rare or many, and within 1% between."""
    return -np.expm1(-rate * np.diff(evened(np.arange(2))) ** 2)
