"""BP-LMS (Xiu and Yan): a perceptron, trained beforehand on greedy steps, sets the step of LMS."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from stillwave.adaptive.filter import Filter
from stillwave.adaptive.line import LEARN, LEVEL, LIMIT, POWER, USUAL
from stillwave.adaptive.rules import Chunk
from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.errors import InputError, check_count, check_number, check_positive
from stillwave.data.containers import as_samples
from stillwave.nets.fir import Network
from stillwave.nets.training import fit

_MOST_TAPS = 256
_BATCH = 256


@dataclass(frozen=True, eq=False)
class StepNetwork:
    """Maps the taps, oldest first, and then the error to a step from `least` to `most`.

    Parameters
    ----------
    network : Network
        The perceptron. `train` makes one.
    least, most : float
        The bounds on the step.
    task : tuple of float
        What it was trained on, such as the variances of the input and the noise.
    """

    network: Network
    least: float
    most: float
    task: tuple[float, ...] = ()

    @property
    def taps(self) -> int:
        return self.network.weights[0].shape[1] - 1

    @classmethod
    def train(
        cls,
        runs: Iterable[tuple[ArrayLike, ArrayLike]],
        taps: int,
        *,
        least: float,
        most: float,
        hidden: int = 25,
        task: Sequence[float] = (),
        epochs: int = 60,
        seed: int = 0,
    ) -> "StepNetwork":
        """Learn the greedy steps of `runs`, which are (x, reference) pairs from one task."""
        inputs, steps = greedy_samples(runs, taps, least, most)
        spreads = inputs.std(axis=1, keepdims=True)
        spreads[spreads == 0] = 1
        start = Network.random([taps + 1, check_count("hidden", hidden, 1, 1024), 1], gain=1.0, seed=seed)
        count = check_count("epochs", epochs) * -(-len(steps) // _BATCH)
        labels = (steps[None] - least) / (most - least)
        trained = fit(
            start, inputs / spreads, labels, steps=count, rate=0.01, final_rate=0.001, batch=_BATCH, seed=seed
        )
        network = Network((trained.weights[0] / spreads, trained.weights[1]), trained.biases)
        return cls(network, float(least), float(most), tuple(map(float, task)))

    def distance(self, task: Sequence[float]) -> float:
        """The Euclidean distance from the task that this network was trained on."""
        if len(task) != len(self.task):
            raise InputError(f"task has {len(task)} values, but the network's has {len(self.task)}; give as many")
        return float(np.linalg.norm(np.subtract(task, self.task)))

    @staticmethod
    def reuse(trained: Iterable["StepNetwork"], task: Sequence[float], within: float) -> "StepNetwork | None":
        """The nearest of the `trained` networks, if it is less than `within` from `task`."""
        near = (network for network in trained if network.distance(task) < within)
        return min(near, key=lambda network: network.distance(task), default=None)

    def plain(self) -> dict[str, Any]:
        """Values that JSON can hold."""
        arrays = {name: values.tolist() for name, values in self.network.arrays().items()}
        return {"arrays": arrays, "least": self.least, "most": self.most, "task": list(self.task)}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> "StepNetwork":
        network = Network.from_arrays({name: np.array(values, float) for name, values in plain["arrays"].items()})
        if len(network.weights) != 2 or network.span != 1 or len(network.weights[1]) != 1:
            raise InputError("the network is no perceptron with one hidden layer; make one with StepNetwork.train")
        return cls(network, float(plain["least"]), float(plain["most"]), tuple(plain["task"]))


def greedy_samples(
    runs: Iterable[tuple[ArrayLike, ArrayLike]], taps: int, least: float, most: float
) -> tuple[Array, Array]:
    """Run LMS on the steps that most lower the next excess error: μ = uᵀR(w° − w) / (e uᵀRu), clipped.

    R and the Wiener solution w° are those of all the runs, each of which starts once its taps are full.
    Returns (taps + 1, samples) inputs, and the steps.
    """
    check_count("taps", taps, 1, _MOST_TAPS)
    if not check_number("least", least, 0) < check_positive("most", most):
        raise InputError(f"least is {least} and most is {most}; give a least step below the most")
    pairs = [(as_samples(x), as_samples(reference, "reference")) for x, reference in runs]
    if not pairs or any(
        x.ndim != 1 or x.shape != u.shape or len(x) < taps or np.iscomplexobj(x + u) or np.isnan(x + u).any()
        for x, u in pairs
    ):
        raise InputError(f"give runs as (x, reference) pairs: real rows of one length, at least {taps}, without gaps")
    lines = [np.array(sliding_window_view(u, taps), float) for _, u in pairs]
    rows, targets = np.concatenate(lines), [x[taps - 1 :].astype(float) for x, _ in pairs]
    covariance = rows.T @ rows / len(rows)
    best = np.linalg.lstsq(covariance, rows.T @ np.concatenate(targets) / len(rows))[0]
    found = [
        _greedy(line, line @ covariance, x, best, float(least), float(most))
        for line, x in zip(lines, targets, strict=True)
    ]
    errors, steps = np.concatenate(found, axis=1)
    return np.vstack([rows.T, errors]), steps


@lru_cache(maxsize=8)
def _general_network(size: int) -> StepNetwork:
    """For white input and x of unit power, with noise 20 dB down."""
    rng = np.random.default_rng(0)
    path, references = rng.standard_normal(size), rng.standard_normal((8, 400 + 30 * size))
    path /= np.linalg.norm(path)
    runs = [(np.convolve(u, path)[: len(u)] + 0.1 * rng.standard_normal(len(u)), u) for u in references]
    return StepNetwork.train(runs, size, least=0.005 / size, most=0.3 / size, hidden=16, epochs=10)


class BPLMS(Filter):
    """BP-LMS: LMS whose step comes from a perceptron that sees the taps and the error.

    `NeuralNLMS` does better.

    Parameters
    ----------
    taps : int
        The length of the path, in samples.
    network : StepNetwork, optional
        By default one is trained on the spot, on white noise. It sees both signals at unit power.
    textbook : bool
        Run the published method, which takes a `network` trained on a like task.

    Examples
    --------
    >>> reference = sw.signals.noise(1000)
    >>> cleaned = sw.adaptive.BPLMS(4).process(0.5 * reference, reference)
    """

    most_weights = _MOST_TAPS
    remedy = "train the network with a lower `most`"

    def __init__(
        self, taps: int = 32, network: StepNetwork | Mapping[str, Any] | None = None, *, textbook: bool = False
    ) -> None:
        super().__init__(taps, textbook)
        if not isinstance(network, StepNetwork | Mapping | None) or (textbook and network is None):
            raise InputError(f"network is {network!r}; give one from StepNetwork.train, which textbook=True needs")
        self.network = StepNetwork.from_plain(network) if isinstance(network, Mapping) else network

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"network": self.network and self.network.plain()}

    def _start(self, references: int, dtype: np.dtype[Any]) -> None:
        chosen = self.network or _general_network(references * self.taps)
        if chosen.taps != references * self.taps:
            raise InputError(
                f"the network takes {chosen.taps} taps, the filter {references * self.taps}; train one to match"
            )
        (inner, outer), (offsets, bias) = chosen.network.weights, chosen.network.biases
        self._rule = inner[:, :, 0].copy(), offsets, outer[0, :, 0].copy(), float(bias[0]), chosen.least, chosen.most
        super()._start(references, dtype)

    def _adapt(self, chunk: Chunk) -> int:
        return _bplms(*chunk, self._memory["weights"], *self._rule, self.textbook)


@kernel
def _greedy(rows: Array, bent: Array, x: Array, best: Array, least: float, most: float) -> Array:
    w, found = np.zeros(len(best)), np.empty((2, len(x)))
    for n in range(len(x)):
        e, towards, reach = x[n], 0.0, 0.0
        for j in range(len(w)):
            e -= w[j] * rows[n, j]
            towards += bent[n, j] * (best[j] - w[j])
            reach += bent[n, j] * rows[n, j]
        step = min(max(towards / (e * reach), least), most) if e * reach else least
        found[0, n], found[1, n] = e, step
        for j in range(len(w)):
            w[j] += step * e * rows[n, j]
    return found


@kernel
def _bplms(
    line: Array, wanted: Array, cues: Array, first: int, width: int, out: Array, start: int, w: Array,
    inner: Array, offsets: Array, outer: Array, bias: float, least: float, most: float, textbook: bool,
) -> int:  # fmt: skip
    size = len(w)
    for n in range(start, len(out)):
        u = line[first + n * width :]
        e = wanted[n]
        for j in range(size):
            e -= w[j] * u[j]
        if not abs(e) ** 2 <= cues[n, LIMIT] and cues[n, LIMIT] < np.inf:
            return n
        out[n] += e
        if not cues[n, LEARN]:
            continue
        power, level = (1.0, 1.0) if textbook else (cues[n, USUAL] / size, cues[n, LEVEL] + 1e-300)
        share, per_tap, error = bias, 1 / np.sqrt(power), e.real / np.sqrt(level)
        for k in range(len(outer)):
            total = 0.0
            for j in range(size):
                total += inner[k, j] * u[j].real
            share += outer[k] * np.tanh(offsets[k] + per_tap * total + inner[k, size] * error)
        step = (least + (most - least) * min(max(share, 0.0), 1.0)) / power
        distance = e * (step if textbook else min(step, 1 / cues[n, POWER]))
        for j in range(size):
            w[j] += distance * np.conj(u[j])
    return len(out)
