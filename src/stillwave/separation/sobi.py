"""Second-order blind identification (Belouchrani, Abed-Meraim, Cardoso and Moulines, 1997)."""

from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import check_count
from stillwave.core.parallel import in_threads
from stillwave.separation.evidence import batches, dependence, off_diagonal
from stillwave.separation.method import Matrix, Mixture, SeparateMethod, Unmixing

_EVERY_LAG_TO, _MOST_LAGS = 12, 24
_MOST_VALUES = 2**23
_MOST_STEPS, _LEAST_GAIN = 200, 1e-8


@dataclass(frozen=True)
class Sobi(SeparateMethod):
    """Tells sources apart by their spectra, even Gaussian ones.

    Parameters
    ----------
    lags : int
        Covariances at delays of up to this many samples are made as diagonal as one rotation can make them.

    Examples
    --------
    >>> x = [[1, 0.6], [0.4, 1]] @ np.random.default_rng(0).laplace(size=(2, 2000))
    >>> result = sw.separate(x, method=sw.separation.Sobi(lags=50))
    """

    lags: int = 100

    def __post_init__(self) -> None:
        check_count("lags", self.lags)

    def run(self, mixture: Mixture) -> Unmixing:
        rows, leak = self.rotation(mixture.white)
        unmixer = Matrix(rows)
        alike = "have the same spectrum, or the record is too short"
        return Unmixing(unmixer, leak, dependence(unmixer, mixture.white), alike, {"lags": self._delays(mixture.white)})

    def rotation(self, white: Array) -> tuple[Array, Array]:
        """The unmixing rotation, and the leak between each pair of its sources."""
        delays = self._delays(white)
        stretches = batches(white, least=2 * delays[-1])[:, :, : max(_MOST_VALUES // 32 // len(white), 8 * delays[-1])]

        def covariances(delay: int) -> Array:
            products = stretches[:, :, delay:] @ stretches[:, :, :-delay].swapaxes(1, 2)
            return (products + products.swapaxes(1, 2)) / (2 * (stretches.shape[2] - delay))

        by_batch = np.array(in_threads(covariances, delays))
        rows = _diagonalise(by_batch.mean(axis=1, dtype=float))
        single = rows.astype(np.float32)
        return rows, _leak(single @ by_batch @ single.T)

    def _delays(self, white: Array) -> list[int]:
        """Every short delay, and longer ones at growing steps."""
        longest = max(min(self.lags, white.shape[1] // 50), 1)
        sparse = np.geomspace(min(_EVERY_LAG_TO, longest), longest, _MOST_LAGS - _EVERY_LAG_TO + 1).round().astype(int)
        return sorted({*range(1, sparse[0]), *sparse.tolist()})


def _leak(by_batch: Array) -> Array:
    """The variance of each angle, from the scatter of the covariances (delays, batches, sources, sources)."""
    count = by_batch.shape[1]
    own = np.einsum("lbii->li", by_batch) / count
    contrast = own[:, :, None] - own[:, None, :]
    strength = (contrast**2).sum(axis=0) + 1e-30
    scatter = np.einsum("lij,lbij->bij", contrast, by_batch).var(axis=0, ddof=1) / count
    # The rotation seeks out contrast, so it finds some among equal spectra too: several times that of chance.
    chance = 4 * by_batch.var(axis=1, ddof=1).sum(axis=0) / count
    return off_diagonal(
        np.where(strength > (3 + len(own.T) / 4) * chance, np.minimum(scatter / strength / strength, 1), 1)
    )


def _diagonalise(matrices: Array) -> Array:
    """The rotation that does it best. Each step takes the Jacobi angle (Cardoso and Souloumiac, 1996) of every pair."""
    rows = np.linalg.eigh(matrices.sum(axis=0))[1].T
    for _ in range(_MOST_STEPS):
        turned = rows @ matrices @ rows.T
        own = np.einsum("lii->li", turned)
        on, off = own[:, :, None] - own[:, None, :], 2 * turned
        along, across = (np.triu(part.sum(axis=0), 1) for part in (on * on - off * off, 2 * on * off))
        if (np.hypot(along, across) - along).max() < _LEAST_GAIN:
            break
        angles = np.arctan2(across, along) / 4
        left, _, right = np.linalg.svd(np.eye(len(rows)) + angles - angles.T)
        rows = left @ right @ rows
    return rows
