"""Independent vector analysis with auxiliary functions (Ono, 2011), by source steering (Scheibler and Ono, 2020)."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_count
from stillwave.separation.evidence import dependence, off_diagonal
from stillwave.separation.method import Mixture, SeparateMethod, Unmixing, thinned
from stillwave.separation.spectra import Filters, framing

MOST_SOURCES = 8
_AUDIO = 4000  # Hz; at lower rates the echoes are not those of a room, and are shorter
_FRAMES_A_SOURCE = 20
_MOST_PRODUCTS = 2**24
_LAPLACE_STEPS = 3


@dataclass(frozen=True)
class Convolutive(SeparateMethod):
    """Separates sound at microphones in a room, with its delays and echoes (AuxIVA).

    Parameters
    ----------
    frame : int, optional
        The length of the filters in samples. By default it is about a quarter of a second for sound, an eighth
        below 4 kHz, 4096 where the rate is unknown, and less for a short record.
    steps : int
        The number of iterations.

    Examples
    --------
    >>> x = [[1, 0.6], [0.4, 1]] @ np.random.default_rng(0).laplace(size=(2, 2000))
    >>> result = sw.separate(x, method=sw.separation.Convolutive(frame=64))
    """

    frame: int | None = None
    steps: int = 15

    def __post_init__(self) -> None:
        if self.frame is not None and check_count("frame", self.frame, 16, 2**16) % 2:
            raise InputError(f"frame is {self.frame}; give an even number")
        check_count("steps", self.steps, 1, 10_000)

    def run(self, mixture: Mixture) -> Unmixing:
        unmixer, leak = self.filters(mixture)
        alike = "do not swell and fade apart, as voices do, or the record is too short"
        settings = {"frame": 2 * (len(unmixer.gains) - 1)}
        return Unmixing(unmixer, leak, dependence(unmixer, mixture.white), alike, settings)

    def filters(self, mixture: Mixture) -> tuple[Filters, Array]:
        """The unmixer and its leak. A source sounds as in the first channel, or the loudest if it is faint there."""
        count, frame = len(mixture.white), self._frame(mixture)
        stft = framing(frame)
        framed = stft.frames(mixture.white)
        most = max(2 * _MOST_PRODUCTS // (count * count * frame), 2 * _FRAMES_A_SOURCE * count)
        heard = stft.spectra(framed[:, thinned(np.arange(framed.shape[1])[None], most)[0]])
        products = _Products(heard)
        w = np.repeat(np.eye(count, dtype=complex)[:, :, None], frame // 2 + 1, axis=2)
        for step in range(self.steps):
            if step == self.steps // 2:
                _align(w, heard)
            # A Laplace model finds its way from any start; a Gaussian of varying power then separates better.
            weights = (products.power(w) + 1e-4) ** (-0.5 if step < _LAPLACE_STEPS else -1)
            _steer(w, products.covariances(weights))
            progress.report("separating", (step + 1) / self.steps)
        matrices = w.transpose(2, 0, 1)
        spectrum = np.einsum("kif,ijf,kjf->fk", w, products.covariances(np.ones((1, heard.shape[1])))[0], w.conj()).real
        paths = mixture.sensors @ np.linalg.inv(matrices)
        loudness = (np.abs(paths) ** 2 * spectrum[:, None]).mean(axis=0) / (0.375 * frame)  # the window's energy
        heard_in = np.where(4 * loudness[0] > loudness.max(axis=0), 0, loudness.argmax(axis=0)), np.arange(count)
        gains = paths[:, *heard_in] / np.sqrt(loudness[heard_in])
        return Filters(matrices, gains), _leak(products.power(w))

    def _frame(self, mixture: Mixture) -> int:
        count, length = mixture.white.shape
        if count > MOST_SOURCES:
            raise InputError(
                f"x holds {count} sources, and convolutive takes {MOST_SOURCES} at most; choose some, or set sources"
            )
        longest = 2 * length // (_FRAMES_A_SOURCE * count)
        fs = mixture.fs or 16_000
        wanted = 2 ** round(np.log2(np.clip(fs / (4 if fs >= _AUDIO else 8), 32, 2**15)))
        frame = self.frame or min(wanted, 2 ** max(longest.bit_length() - 1, 4))
        if frame > 2 * longest:
            raise InputError(
                f"x has {length} usable samples, and frames of {frame} need {frame * _FRAMES_A_SOURCE * count // 4}; "
                "give a longer record, or a shorter frame"
            )
        return frame


class _Products:
    """The products x xᴴ of every frame and frequency, so that each sum over frames is one matrix product.

    A Hermitian matrix is stored as the sum of its real and imaginary parts, which keeps all of it in half the space.
    """

    def __init__(self, heard: Array) -> None:
        count, length, bins = heard.shape
        packed = np.empty((length, count, count, bins), np.float32)
        for i in range(count):
            for j in range(i + 1):
                product = heard[i] * heard[j].conj()
                packed[:, i, j], packed[:, j, i] = product.real + product.imag, product.real - product.imag
        self._shape, self._packed = packed.shape[1:], packed.reshape(length, -1)

    def covariances(self, weights: Array) -> Array:
        """(sources, rows, rows, frequencies): the mean over frames under each source's `weights`."""
        packed = ((weights / weights.shape[1]).astype(np.float32) @ self._packed).reshape(-1, *self._shape)
        level = np.einsum("kiif->kf", packed)
        covariances = (packed + packed.swapaxes(1, 2)) / 2 + 0.5j * (packed - packed.swapaxes(1, 2)).astype(float)
        for i in range(self._shape[0]):  # keeps empty bands and single-precision sums from being singular
            covariances[:, i, i] += 1e-6 * level + 1e-9 * level.mean(axis=1, keepdims=True)
        return covariances

    def power(self, w: Array) -> Array:
        """(sources, frames): the power of each source over all frequencies, with a mean of 1."""
        outer = w[:, :, None] * w[:, None].conj()
        power = np.maximum((outer.real - outer.imag).reshape(len(w), -1).astype(np.float32) @ self._packed.T, 1e-30)
        return power / power.mean(axis=1, keepdims=True, dtype=float)


def _leak(power: Array) -> Array:
    """The Cramér–Rao bound for Gaussian sources of this power in each frame, of which half overlap."""
    count, length = power.shape
    # Filters can silence a few frames of anything, so the quietest frames and a slight contrast are no evidence.
    power = np.maximum(power, np.sort(power)[:, min(3 * count, length // 3), None]) + 1e-3
    curvature = np.maximum((1 / power) @ power.T / length - 3 * count / length, 1)
    return off_diagonal(np.minimum(curvature.T / np.maximum(curvature * curvature.T - 1, 1e-6) * 2 / length, 1))


def _steer(w: Array, covariances: Array) -> None:
    """Takes from every row of `w` (sources, rows, frequencies) the best multiple of each row in turn."""
    for k in range(len(w)):
        pulled = (covariances * w[k].conj()).sum(axis=2)
        own = (pulled * w[k]).sum(axis=1).real
        shift = (pulled * w).sum(axis=1) / own
        shift[k] = 1 - own[k] ** -0.5
        w -= shift[:, None] * w[k]


def _align(w: Array, heard: Array) -> None:
    """Swaps sources, frequency by frequency, until each dominates at the same moments throughout.

    The iteration alone can settle with a whole band given to the wrong source.
    """
    single = w.astype(np.complex64)
    activity = np.abs(sum(single[:, j, None] * heard[j] for j in range(len(heard)))) ** 2
    activity /= activity.mean(axis=1, keepdims=True) + 1e-20
    activity /= activity.sum(axis=0) + 1e-3
    activity -= activity.mean(axis=1, keepdims=True)
    for i, j in combinations(range(len(w)), 2):
        lead = activity[i] - activity[j]
        sides = np.ones(lead.shape[1], np.float32)
        for _ in range(8):
            sides = np.sign(lead @ sides @ lead)
        swap = sides < 0
        for part in (w, activity):
            part[i], part[j] = np.where(swap, part[j], part[i]), np.where(swap, part[i], part[j])
