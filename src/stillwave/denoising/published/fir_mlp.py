"""A perceptron that learns from the noisy record alone, by predicting each sample from its neighbours."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.errors import check_count
from stillwave.core.parallel import serial_blas
from stillwave.denoising.method import DenoiseMethod, Estimate, Trace
from stillwave.denoising.published.pcnn import difference_sigma
from stillwave.dsp.robust import robust_deviation
from stillwave.nets.fir import Network
from stillwave.nets.training import fit

_BLOCK = 100  # every fifth block of this many samples is held out
_MOST_EXAMPLES = 60_000
_BATCH = 4096
_CHECK_EVERY = 10


@dataclass(frozen=True)
class FIRMLP(DenoiseMethod):
    """A network that predicts each sample from its neighbours, which share its signal but not its white noise.

    Parameters
    ----------
    reach : int
        The neighbours on each side.
    hidden : int
        The hidden units.
    epochs : int
        Steps of training.
    seed : int
        Of the first weights.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> result = sw.denoise(noisy, method=sw.denoising.FIRMLP(epochs=50))
    """

    reach: int = 12
    hidden: int = 16
    epochs: int = 500
    seed: int = 0

    handles_spikes: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_count("reach", self.reach, 1, 512)
        check_count("hidden", self.hidden, 1, 1024)
        check_count("epochs", self.epochs, 1, 10**6)
        check_count("seed", self.seed, 0)

    def estimate(self, trace: Trace) -> Estimate:
        x = trace.samples
        if len(x) < 20:
            return Estimate(x, notes=(f"{len(x)} samples are too few to learn from; give at least 20",), ok=False)
        with serial_blas:
            with progress.part(0, 2):
                first = self._predict(x, x)
            miss = np.abs(x - first)
            outliers = miss > 3 * robust_deviation(miss)
            with progress.part(1, 2):
                return Estimate(self._predict(np.where(outliers, first, x), x), {"outliers": int(outliers.sum())})

    def _predict(self, inputs: Array, x: Array) -> Array:
        """Train afresh to give x(n) from the `inputs` around n, under Huber's loss, and apply the best weights."""
        rng = np.random.default_rng(self.seed)
        padded = np.pad(inputs, self.reach, "reflect").astype(np.float32)
        neighbours = np.delete(np.arange(2 * self.reach + 1), self.reach)[:, None]
        places = np.sort(rng.choice(len(x), min(len(x), _MOST_EXAMPLES), replace=False))
        held_out = places // min(_BLOCK, len(x) // 10) % 5 == 4
        trained, tested = places[~held_out], rng.permutation(places[held_out])[: 2 * _BATCH]
        test_inputs, limit = padded[neighbours + tested], 2 * difference_sigma(x)
        start = Network.random([len(neighbours), self.hidden, 1], seed=rng, dtype=np.float32)
        least, best = np.inf, start.parameters

        def keep_best(epoch: int, network: Network) -> None:
            nonlocal least, best
            if (self.epochs - epoch) % _CHECK_EVERY == 0:
                miss = np.abs(network(test_inputs)[0] - x[tested])
                small = np.minimum(miss, limit)
                if (loss := small @ (miss - small / 2)) < least:
                    least, best = loss, network.parameters
                progress.report("training", epoch / self.epochs)

        fit(
            start,
            padded[neighbours + trained],
            x[None, trained],
            steps=self.epochs,
            batch=_BATCH if len(trained) > 2 * _BATCH else None,
            loss_gradient=lambda y, target: np.clip(y - target, -limit, limit),
            seed=rng,
            watch=keep_best,
        )
        return _as_filter(start.on(best), self.reach)(padded[None])[0].astype(float)


def _as_filter(network: Network, reach: int) -> Network:
    """The same perceptron with its inputs as the taps of one channel, the middle tap being zero."""
    taps = np.insert(network.weights[0][:, ::-1, 0], reach, 0, axis=1)
    return Network((taps[:, None], network.weights[1]), network.biases)
