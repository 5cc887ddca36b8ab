"""The pretrained network that reads the error of a cleaned signal off the signal itself and one trial.

In the trial, new noise is added to the cleaned signal, and that is cleaned in the same way. Its error is known. But
it is a single draw, and it lacks the detail that the first cleaning lost, for both of which the network allows.
"""

from functools import cache
from pathlib import Path

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads
from stillwave.core.state import State
from stillwave.dsp.pieces import cut, join
from stillwave.dsp.smoothing import triangular
from stillwave.nets.fir import Network

WEIGHTS, KIND = Path(__file__).parent / "weights" / "error_finder.npz", "error finder"
PIECE = 2**14
_WIDTHS = [3**power for power in range(1, 5)]  # in samples: they part the bands, and say what is near
_FAINTEST = 0.003  # of the noise's power


def features(signal: Array, deviations: Array, noise: Array, miss: Array) -> Array:
    """Rows of powers near each sample and in the whole piece. `noise` was added in the trial, which left `miss`."""
    typical = deviations.mean()
    signal, local = (signal - signal.mean()) / typical, deviations / typical
    signal, local, noise, miss = np.array([signal, local, noise / deviations, miss / deviations], np.float32)
    bands = -np.diff([signal, *(triangular(signal, width) for width in _WIDTHS)], axis=0) / local
    rough = miss - triangular(miss, 3)
    powers = np.array([*bands**2, miss**2, rough**2, miss * noise, miss * bands[:-1].sum(axis=0)])
    cosines, of_noise = (triangular(fft.dct(each, norm="ortho") ** 2, 9) for each in (signal, noise))
    passed = [np.mean(cosines / (cosines + _FAINTEST * width**2)) for width in _WIDTHS]
    whole = np.r_[
        powers.mean(axis=1), passed, np.mean(np.diff(noise) ** 2) - 2, np.median(of_noise) - 1, 1 / len(noise)
    ]
    to_edge = np.minimum(np.arange(len(signal)), np.arange(len(signal))[::-1]) + 1
    near = np.vstack([*(triangular(powers, width) for width in _WIDTHS), 1 / to_edge, np.log(local)], dtype=np.float32)
    near, whole = (np.arcsinh(each / _FAINTEST) / 3 for each in (near, whole.astype(np.float32)))
    return np.vstack([near, np.broadcast_to(whole[:, None], (len(whole), len(signal)))])


def standard_errors(signal: Array, deviations: Array, noise: Array, miss: Array) -> Array:
    """Of each sample of a real `signal`, which was cleaned of noise with these `deviations`."""

    def shares(piece: slice) -> Array:
        return np.exp(_network()(features(signal[piece], deviations[piece], noise[piece], miss[piece]))[0] / 2)

    pieces = cut(len(signal), PIECE, 2 * _WIDTHS[-1])
    return deviations * join(pieces, in_threads(shares, pieces))


@cache
def _network() -> Network:
    return Network.from_arrays(State.load(WEIGHTS, KIND).arrays, "relu")
