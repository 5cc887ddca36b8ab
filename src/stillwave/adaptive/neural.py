"""NLMS whose step is set by a small pretrained network."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from stillwave.adaptive.filter import Filter
from stillwave.adaptive.line import LEARN, LIMIT, USUAL
from stillwave.adaptive.rules import Chunk
from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.state import State
from stillwave.nets.fir import Network

WEIGHTS = Path(__file__).parents[1] / "nets" / "weights" / "step_controller.npz"
KIND = "step controller"
FEATURES = 26
# The rows of `means`, which has one column for the last hop and four for ever longer memories: the whitened error's
# power; the output's; their product; the taps' power; the step; the misalignment that the step implies;
# the plain error's power; and the squared length of the mean gradient under pure chance.
_ERROR, _OUTPUT, _PRODUCT, _POWER, _STEP, _MISALIGNMENT, _PLAIN, _CHANCE = range(8)
SEEN, _HOPS, _NOW, _BOUND, _FLOOR, _ENERGY = range(6)
_LEFT, _LAST, _NEIGHBOURS, POLE = range(4)
_TINY = 1e-300
_WHITENING = 0.9  # more would raise white noise in x by more than it speeds the filter
_SPARSITY = 0.3  # the part of the step that goes by the size of a tap


@cache
def shipped_controller() -> Network:
    return Network.from_arrays(State.load(WEIGHTS, KIND).arrays, "relu")


class NeuralNLMS(Filter):
    """NLMS with a learned step, which tells a changed path from a burst in the wanted signal. It has no settings.

    The network sees only ratios, so it serves any units. The update is whitened to first order, for coloured
    references, and leans towards the large taps, for sparse paths.

    Parameters
    ----------
    taps : int
        The length of the path, in samples.

    Examples
    --------
    >>> reference = sw.signals.noise(1000)
    >>> cleaned = sw.adaptive.NeuralNLMS(8).process(0.5 * reference, reference)
    """

    _spare = 1

    def __init__(self, taps: int = 32) -> None:
        super().__init__(taps)

    def _network(self) -> Network:
        return shipped_controller()

    def _start(self, references: int, dtype: np.dtype[Any]) -> None:
        network = self._network()
        # Each layer is a matrix with a row for each input, and its biases as the last row.
        pairs = zip(network.weights, network.biases, strict=True)
        self._layers = tuple(np.ascontiguousarray(np.vstack([w[:, :, 0].T, b]), float) for w, b in pairs)
        super()._start(references, dtype)

    def _fresh(self, size: int, dtype: np.dtype[Any]) -> dict[str, Array]:
        counts = np.zeros(6)
        counts[_NOW], counts[_BOUND] = 0.5, np.inf
        return {
            "weights": np.zeros(size, dtype),
            "shares": np.ones(size),
            "gradients": np.zeros((5, size), dtype),
            "means": np.zeros((8, 5)),
            "counts": counts,
            "carried": np.zeros(4, dtype),
            "features": np.zeros(FEATURES),
        }

    def _rescale(self, factors: Array) -> None:
        super()._rescale(factors)
        growth = np.mean(factors**2)
        self._memory["means"][_POWER] *= growth
        self._memory["means"][_MISALIGNMENT] /= growth
        self._memory["counts"][_ENERGY] *= growth
        self._memory["carried"][_NEIGHBOURS] *= growth

    def _adapt(self, chunk: Chunk) -> int:
        return steer(*self._arguments(chunk, *self._layers))


@kernel
def hop_for(size: int) -> int:
    """The samples between two decisions."""
    return 4 if size < 32 else max(8, size // 32)


@kernel
def steer(
    line: Array, wanted: Array, cues: Array, first: int, width: int, out: Array, start: int,
    w: Array, shares: Array, gradients: Array, means: Array, counts: Array, carried: Array, features: Array,
    inner: Array, middle: Array, outer: Array,
) -> int:  # fmt: skip
    size, hop, gradient = len(w), hop_for(len(w)), gradients[0]
    whitened, hidden = np.empty_like(w), np.empty((2, inner.shape[1]))
    for n in range(start, len(out)):
        now, before = np.uint64(first + n * width), np.uint64(first + (n - 1) * width)
        pole, y, overlap, power = carried[POLE], w.dtype.type(0), w.dtype.type(0), 0.0
        for j in range(np.uint64(size)):
            whitened[j] = line[now + j] - pole * line[before + j]
        for j in range(np.uint64(size)):
            newer, z = line[now + j], whitened[j]
            y += w[j] * newer
            overlap += shares[j] * np.conj(z) * newer
            power += shares[j] * (z * np.conj(z)).real
        e = wanted[n] - y
        if not abs(e) ** 2 <= cues[n, LIMIT] and cues[n, LIMIT] < np.inf:
            return n
        out[n] += e
        # The error left on the last sample, after its update, whitens this one exactly.
        miss, guess = e - pole * carried[_LEFT], y - pole * carried[_LAST]
        if not cues[n, LEARN]:
            carried[_LEFT], carried[_LAST] = 0, y
            continue
        padded, square = power + 1e-4 * cues[n, USUAL], abs(miss) ** 2
        means[_ERROR, 0] += square
        means[_OUTPUT, 0] += abs(guess) ** 2
        means[_PRODUCT, 0] += (miss * np.conj(guess)).real
        means[_POWER, 0] += padded
        means[_PLAIN, 0] += abs(e) ** 2
        means[_CHANCE, 0] += square * power / padded
        pull = miss / np.sqrt(padded)
        for j in range(size):
            gradient[j] += pull * np.conj(whitened[j])
        for r in range(np.uint64(size - width), np.uint64(size)):
            carried[_NEIGHBOURS] += line[now + r] * np.conj(line[before + r])
            counts[_ENERGY] += (abs(line[now + r]) ** 2 + abs(line[before + r]) ** 2) / 2
        counts[SEEN] += 1
        if counts[SEEN] >= hop:
            _describe(gradients, means, counts, features, hop, shares)
            features[-1] = abs(pole)
            _decide(features, inner, middle, outer, hidden, means, counts, size)
            _precondition(w, shares, counts, carried, hop)
        # Between decisions, an error far above the last ones is more likely a burst than news.
        distance = counts[_NOW] * (counts[_BOUND] / square if square > counts[_BOUND] else 1.0) * miss / padded
        for j in range(size):
            w[j] += distance * shares[j] * np.conj(whitened[j])
        carried[_LEFT], carried[_LAST] = e - distance * overlap, y + distance * overlap
    return len(out)


@kernel
def _rate(counts: Array, size: int, memory: int) -> float:
    """For memories 1 to 4: of a quarter, 1, 4 and 16 times the taps."""
    return min(max(hop_for(size) * 16 / (max(size, 16) * (1 << 2 * memory)), 1 / counts[_HOPS]), 1.0)


@kernel
def _ratio(a: float, b: float) -> float:
    return min(max(np.log((a + _TINY) / (b + _TINY)), -12.0), 12.0) / 4


@kernel
def _describe(gradients: Array, means: Array, counts: Array, features: Array, hop: int, shares: Array) -> None:
    """Fold the last hop into the means, and set the features from them."""
    size = gradients.shape[1]
    counts[SEEN], counts[_HOPS] = 0, counts[_HOPS] + 1
    error, output, power = means[_ERROR], means[_OUTPUT], means[_POWER]
    for k in range(1, 5):
        rate, length = _rate(counts, size, k), 0.0
        for row in (_ERROR, _OUTPUT, _PRODUCT, _POWER, _PLAIN):
            means[row, k] += rate * (means[row, 0] / hop - means[row, k])
        means[_CHANCE, k] = (1 - rate) ** 2 * means[_CHANCE, k] + rate**2 * means[_CHANCE, 0]
        for j in range(size):
            gradients[k, j] = (1 - rate) * gradients[k, j] + rate * gradients[0, j]
        for j in range(size):
            length += shares[j] * (gradients[k, j] * np.conj(gradients[k, j])).real
        features[k - 1] = 4 * _ratio(length, means[_CHANCE, k])
        features[k + 3] = _ratio(error[k - 1] / hop + 0.1 * error[1] if k == 1 else error[k - 1], error[k])
        if k < 4:
            features[k + 7] = 2 * means[_PRODUCT, k] / (np.sqrt(error[k]) * np.sqrt(output[k]) + _TINY)
            features[k + 10] = _ratio(means[_STEP, k + 1], 0.1) if counts[_HOPS] > 1 else 0.5
    gradients[0].fill(0)
    age = counts[_HOPS] * hop / max(size, 16)
    rising = counts[_FLOOR] * (1 + hop / (32 * max(size, 16)))
    counts[_FLOOR] = error[2] if age < 1 else min(error[2], rising + _TINY)
    features[14], features[15] = _ratio(error[2], counts[_FLOOR]), _ratio(error[2], output[2])
    features[16], features[17] = _ratio(error[1], output[1]), _ratio(means[_PLAIN, 2], error[2])
    features[18], features[19] = _ratio(power[0] / hop, power[4]), 2 * _ratio(power[0] / hop, power[2])
    for k in range(2, 5):  # the step that would be right if the weights were as far off as they have lately been
        features[18 + k] = _ratio(means[_MISALIGNMENT, k] * power[0] / hop, 0.1 * error[1])
    features[23], features[24] = np.log(min(max(size, 4), 256) / 32) / 2, 1 / (1 + age / 4)


@kernel
def _decide(
    features: Array, inner: Array, middle: Array, outer: Array, hidden: Array, means: Array, counts: Array, size: int
) -> None:
    _layer(features, inner, hidden[0])
    _layer(hidden[0], middle, hidden[1])
    odds = outer[-1, 0]
    for i in range(len(outer) - 1):
        odds += hidden[1, i] * outer[i, 0]
    step = counts[_NOW] = 1 / (1 + np.exp(-min(max(odds, -10.0), 10.0)))
    counts[_BOUND] = 9 * max(means[_ERROR, 0] / hop_for(size), means[_ERROR, 1])
    misalignment = step * means[_ERROR, 0] / means[_POWER, 0]
    for k in range(2, 5):
        rate = _rate(counts, size, k)
        means[_STEP, k] += rate * (step - means[_STEP, k])
        means[_MISALIGNMENT, k] += rate * (misalignment - means[_MISALIGNMENT, k])
    for row in range(len(means)):
        means[row, 0] = 0


@kernel
def _layer(inputs: Array, matrix: Array, outputs: Array) -> None:
    """Two inputs a pass, which halves the stores. Their number is even."""
    count = len(inputs)
    for j in range(len(outputs)):
        outputs[j] = matrix[count, j]
    for i in range(count // 2):
        a, b = inputs[2 * i], inputs[2 * i + 1]
        for j in range(len(outputs)):
            outputs[j] += a * matrix[2 * i, j] + b * matrix[2 * i + 1, j]
    for j in range(len(outputs)):
        outputs[j] = outputs[j] if outputs[j] > 0 else 0.0


@kernel
def _precondition(w: Array, shares: Array, counts: Array, carried: Array, hop: int) -> None:
    """Renew the whitening pole and, now and then, each tap's share of the step."""
    carried[POLE] = _WHITENING * carried[_NEIGHBOURS] / (counts[_ENERGY] + 8)
    fading = 1 - hop / (256 + 4 * len(w))
    carried[_NEIGHBOURS] *= fading
    counts[_ENERGY] *= fading
    if int(counts[_HOPS]) % 4 == 0:
        total = _TINY
        for j in range(len(w)):
            total += abs(w[j])
        even = 1 - _SPARSITY if total > _TINY else 1.0
        for j in range(len(w)):
            shares[j] = even + _SPARSITY * len(w) * (abs(w[j]) / total)
