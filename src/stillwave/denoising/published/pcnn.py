"""The pulse-coupled network denoiser of Wang, Yan, Zhang and Zhang (2016), and our step and spike variants.

The equations and our readings of them are in docs/methods/pcnn.md.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.errors import InputError, check_count, check_positive
from stillwave.core.parallel import in_threads
from stillwave.data.containers import as_samples
from stillwave.denoising.method import DenoiseMethod, Estimate, Trace
from stillwave.denoising.published.neurons import Neurons
from stillwave.dsp.median import running_median
from stillwave.dsp.robust import robust_deviation
from stillwave.dsp.scaling import Scale, bridge

Pass = Callable[[Array], Array]

_FOLDS = 4
_PIECE = 8192
_MOST_PASSES = 100_000


@dataclass(frozen=True, eq=False)
class PCNN(DenoiseMethod):
    """Repeated means and medians, switched by a pulse-coupled network and stopped by cross-validation.

    Parameters
    ----------
    window : int
        The samples in a neighbourhood.
    threshold, decay : float
        V, where each neuron's threshold starts, and α, by which it decays.
    coupling : float
        β. The paper's model has none.
    most_passes : int
        The limit on the blind search.
    passes : int, optional
        A fixed number of passes, in place of the blind stop.
    clean : array, optional
        The true signal, for the paper's own rule: stop when the error against it no longer falls.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> result = sw.denoise(noisy, method=sw.denoising.PCNN(window=7))
    """

    window: int = 5
    threshold: float = 10.0
    decay: float = 0.05
    coupling: float = 0.0
    most_passes: int = 100
    passes: int | None = None
    clean: ArrayLike | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        _check_window(self.window)
        _check_passes(self.most_passes, self.passes)
        Neurons(self.threshold, self.decay, self.coupling)

    def estimate(self, trace: Trace) -> Estimate:
        x, neurons = trace.samples, Neurons(self.threshold, self.decay, self.coupling)
        scale = _between_one_and_two(x.min(), x.max())
        stimulus = scale.apply(x)

        def one_pass(s: Array) -> Array:
            return _filter_pass(s, neurons.first_firing(s.astype(np.float32)), self.window, math.inf, self.window)

        passes = self.passes
        if passes is None and self.clean is not None:
            passes = _oracle_stop(stimulus, scale.apply(self._truth(trace)), one_pass, self.most_passes)
        found = _repeat(stimulus, one_pass, self.window, passes, self.most_passes)
        return Estimate(scale.undo(found.samples), found.settings)

    def _truth(self, trace: Trace) -> Array:
        clean = as_samples(self.clean, "clean")
        if clean.shape != trace.samples.shape or clean.dtype.kind == "c":
            raise InputError(f"clean has shape {clean.shape}; give the {len(trace.samples)} real samples of the truth")
        return bridge(trace.scale.apply(clean))


@dataclass(frozen=True)
class PCNNSteps(DenoiseMethod):
    """For steps and plateaus: averages only the neighbours that fire together.

    Parameters
    ----------
    window : int
        The samples in a neighbourhood.
    level : float
        How far the threshold falls at each step, in deviations of the noise.
    reach : int
        Neurons that fire within this many steps of each other are companions.
    most_passes : int
        The limit on the blind search.
    passes : int, optional
        A fixed number of passes, in place of the blind stop.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> result = sw.denoise(noisy, method=sw.denoising.PCNNSteps(passes=3))
    """

    window: int = 5
    level: float = 0.75
    reach: int = 3
    most_passes: int = 30
    passes: int | None = None

    def __post_init__(self) -> None:
        _check_window(self.window)
        _check_passes(self.most_passes, self.passes)
        check_positive("level", self.level)
        check_count("reach", self.reach, 0)

    def estimate(self, trace: Trace) -> Estimate:
        fall = self.level * difference_sigma(trace.samples)

        def one_pass(x: Array) -> Array:
            return _filter_pass(x, np.floor(x / -fall), self.window, self.reach, 2)

        return _repeat(trace.samples, one_pass, self.window, self.passes, self.most_passes)


@dataclass(frozen=True)
class PCNNSpikes(DenoiseMethod):
    """For spikes: replaces the samples that fire out of step with their neighbours, and no others.

    Parameters
    ----------
    window : int
        The samples in a neighbourhood.
    threshold, decay : float
        V, where each neuron's threshold starts, and α, by which it decays.
    lag : int
        A neuron is out of step when it fires at least this many steps from its window's median.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> result = sw.denoise(noisy, method=sw.denoising.PCNNSpikes())
    """

    window: int = 7
    threshold: float = 10.0
    decay: float = 0.05
    lag: int = 2

    handles_spikes: ClassVar[bool] = True

    def __post_init__(self) -> None:
        _check_window(self.window)
        check_count("lag", self.lag)
        Neurons(self.threshold, self.decay)

    def estimate(self, trace: Trace) -> Estimate:
        flagged = self.flag(trace.samples)
        repaired = np.where(flagged, running_median(trace.samples, self.window), trace.samples)
        return Estimate(repaired, {"replaced": int(flagged.sum())})

    def flag(self, x: ArrayLike) -> Array:
        """The mask of the samples of one channel that `estimate` replaces."""
        given = as_samples(x)
        if given.ndim != 1 or not given.size or given.dtype.kind == "c":
            raise InputError(f"x is {given.dtype} of shape {given.shape}; give one channel of real samples")
        samples = bridge(given)
        median = running_median(samples, self.window)
        low, high = np.quantile(median, (0.005, 0.995))  # the extremes themselves may be spikes
        room = high - low or np.ptp(samples)
        scale, neurons = _between_one_and_two(low - room, high + room), Neurons(self.threshold, self.decay, 0)
        # T falls as the stimulus rises, so the median's T is the median of T.
        own, usual = (neurons.first_firing(np.clip(scale.apply(v), 1, 2)) for v in (samples, median))
        return (np.abs(own - usual) >= self.lag) & ~np.isnan(given)


def difference_sigma(x: Array) -> float:
    """The deviation of white noise, from the median step between samples; where that is zero, of the whole record."""
    return float((robust_deviation(np.diff(x)) / np.sqrt(2) if len(x) > 1 else 0) or x.std() or 1)


def _between_one_and_two(low: float, high: float) -> Scale:
    spread = float(high - low) or 1.0
    return Scale(float(low) - spread, spread)


def _repeat(x: Array, one_pass: Pass, window: int, passes: int | None, most: int) -> Estimate:
    count = _blind_stop(x, one_pass, window, most) if passes is None else passes

    def filtered(piece: tuple[slice, slice]) -> Array:
        s = x[piece[0]]
        for _ in range(count):
            s = one_pass(s)
        return s[piece[1]]

    return Estimate(np.concatenate(in_threads(filtered, _pieces(len(x), window, count))), {"passes": count})


def _blind_stop(x: Array, one_pass: Pass, window: int, most: int) -> int:
    """The number of passes that best restores every fourth sample after it has been hidden."""
    neighbours = np.convolve(_mirrored(x, 1), [0.5, 0, 0.5], "valid")

    def errors(piece: tuple[slice, slice]) -> Array:
        around, own = piece
        totals = np.zeros(most + 1)
        for fold in range(_FOLDS):
            s, scored = x[around].copy(), slice(own.start + fold, own.stop, _FOLDS)
            truth, hidden = s[scored].copy(), slice((own.start + fold) % _FOLDS, None, _FOLDS)
            s[hidden] = neighbours[around][hidden]
            for done in range(most + 1):
                s = one_pass(s) if done else s
                miss = s[scored] - truth
                totals[done] += miss @ miss
        progress.report("choosing the passes", around.stop / len(x))
        return totals

    return int(np.argmin(np.sum(in_threads(errors, _pieces(len(x), window, most)), axis=0)))


def _pieces(n: int, window: int, passes: int) -> Iterator[tuple[slice, slice]]:
    """Stretches that fit the cache, each with the part of it that `passes` passes leave unaffected by its ends."""
    margin = window // 2 * passes
    size = max(_PIECE, 8 * margin)
    for start in range(0, n, size):
        before = min(start, margin)
        yield slice(start - before, min(start + size + margin, n)), slice(before, before + size)


def _oracle_stop(s: Array, clean: Array, one_pass: Pass, most: int) -> int:
    for passes in range(most):
        after = one_pass(s)
        if np.sum((after - clean) ** 2) >= np.sum((s - clean) ** 2):
            return passes
        s = after
    return most


def _filter_pass(s: Array, times: Array, window: int, reach: float, most_companions: int) -> Array:
    """Noise points become the window's median, and all other samples the mean of their companions."""
    s, times = _mirrored(s, window // 2), _mirrored(times, window // 2)
    return _filtered(s, times, (0,) * window, times.dtype.type(reach), most_companions)


def _mirrored(x: Array, half: int) -> Array:
    if len(x) <= half:
        return np.pad(x, half, "reflect")
    return np.concatenate([x[half:0:-1], x, x[: -half - 2 : -1][1:]])  # np.pad takes longer than a short pass


@kernel
def _filtered(s: Array, times: Array, window: tuple[int, ...], reach: float, most_companions: int) -> Array:
    """A noise point fires first or last in its window, and not with its median.

    Only the length of `window` counts: as a tuple it is known to the compiler, which unrolls the inner loop.
    """
    half, one, zero = len(window) // 2, np.float32(1), np.float32(0)  # counts in single precision, eight at a time
    means, noisy = np.empty(len(s) - 2 * half), np.empty(len(s) - 2 * half, np.bool_)
    for i in range(len(means)):
        earlier, later, companions, total = zero, zero, zero, 0.0
        for j in range(len(window)):
            lag = times[i + j] - times[i + half]
            earlier += one if lag < zero else zero
            later += one if lag > zero else zero
            companions += one if abs(lag) <= reach else zero
            total += s[i + j] if abs(lag) <= reach else 0.0
        means[i] = total / companions
        extreme = (earlier * later == zero) & (earlier + later > np.float32(half))
        noisy[i] = extreme & (companions <= np.float32(most_companions))
    for at in np.flatnonzero(noisy):
        means[at] = np.median(s[at : at + len(window)])
    return means


def _check_window(window: int) -> None:
    if check_count("window", window, 3, 101) % 2 == 0:
        raise InputError(f"window is {window}; give an odd number, so that it has a centre")


def _check_passes(most: int, passes: int | None) -> None:
    check_count("most_passes", most, 1, _MOST_PASSES)
    if passes is not None:
        check_count("passes", passes, 0, _MOST_PASSES)
