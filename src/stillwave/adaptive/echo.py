"""Acoustic echo cancellation with partitioned frequency-domain Kalman filters (after Enzner and Vary)."""

from copy import deepcopy
from typing import Any

import numpy as np

from stillwave.adaptive.filter import Filter
from stillwave.adaptive.fourier import Plan, backward, forward, plan_for
from stillwave.adaptive.line import LEARN
from stillwave.adaptive.rules import Chunk, aligned_zeros
from stillwave.adaptive.skew import EVERY, delay_paths, measure_skew
from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.errors import InputError, check_number
from stillwave.core.state import State
from stillwave.dsp.stft import hann

_CAREFUL, _QUICK = range(2)
_WANTED, _OFFSET, _LEARNING, _READY = range(4)
# `tally` holds fading sums over blocks: the two filters' squared errors; x squared; x times the mixed estimate, and
# that estimate squared; the reference's and the quick error's energy; the terms of the best mix; the last
# block's mix, gain and unit; and the energies of x and the reference over seconds.
_HEARD, _MATCHED, _ESTIMATED, _FAR, _MISSED, _CROSSED, _APART, _SHARE, _GAIN, _UNIT, _LONG_HEARD, _LONG_FAR = range(
    2, 14
)
_STRIDE = np.float32(1.5)  # half of each step falls on taps that are trimmed away, so it may exceed 1
_LEARNT = np.float32(0.18)  # of the textbook fall in variance, since the bins are not truly independent
_DRIFT = np.float32(3e-6)  # the path's process noise. More tracks faster, and leaves more echo.
_PADDING = 16
# A near talker and the echo may cancel by chance. So a band has several frequencies, and may be a little louder.
_BAND, _CHANCE = 5, np.float32(1.5)
_OFFSETS, _EXCESS = range(2, 4)  # the rows of `delayed` that follow x and the error
_SPECTRAL = ("paths", "variances", "spectra", "noises", "earlier")
# The share of each fading sum that one block keeps. Longer memories are steadier, and slower to see a change.
_MIX_MEMORY, _ERROR_MEMORY, _EXCITATION_MEMORY, _LONG_MEMORY = 0.98, 0.85, 0.9, 0.995
_NOISE_RATE = np.float32(0.17)
_PROPORTIONATE = 0.7  # of the variance goes where the path is large, and the rest evenly, to find new echoes
_QUICK_VARIANCE = 1.7  # times what would explain the recent error
_CAREFUL_VARIANCE = 5e-4  # of the quick filter's least variance. More would let a near talker pull the weights.
_STRONGEST_PATH = 40  # times the power of x over that of the reference
_CONVERGED = 0.3  # the share of x that is left, below which the path is sure enough to show a skew
_LOUDER = 0.1  # the share by which the output may exceed x before the estimate is turned down
_QUICK_WINS, _QUICK_LOST, _BOTH_HARM = 0.6, 3, 1.8  # ratios of errors at which weights change hands


class EchoCanceller(Filter):
    """Cancels echo through thousands of taps, sound under double talk and quick after a path change.

    Two Kalman filters run side by side. The careful one takes a loud error for a near talker, and the quick one for a
    moved path; whichever does better lends the other its weights. A skew between the clocks of the two signals is
    followed too. Last, each band is turned down where it would be louder than in `x`, as where the weights have just
    changed. The latency is two blocks of 4 to 8 ms each.

    Parameters
    ----------
    taps : int
        The length of the path, in samples.
    fs : float
        The sampling rate in hertz, which sets the length of a block.
    limit : bool
        False leaves out the limit on each band. That halves the latency, but adds hiss while the path is learnt.

    Examples
    --------
    >>> reference = sw.signals.noise(1000)
    >>> cleaned = sw.adaptive.EchoCanceller(256, fs=8000).process(0.5 * reference, reference)
    """

    most_weights = 2**18

    def __init__(self, taps: int = 2048, *, fs: float = 16000, limit: bool = True) -> None:
        if not isinstance(limit, bool):
            raise InputError(f"limit is {limit!r}; give True or False")
        self.limit = limit
        self.fs = check_number("fs", fs, 1e-9, 1e12)
        self._block = 2 ** int(np.log2(np.clip(0.008 * self.fs, 16, 4096)))
        self._spare, self._plan = 2 * self._block, plan_for(2 * self._block)
        self._window = np.sqrt(hann(2 * self._block))
        super().__init__(taps)

    @property
    def latency(self) -> int:
        return (1 + self.limit) * self._block - 1

    def flush(self) -> Array:
        if self._layout is None:
            return np.zeros(self.latency)
        gap = np.full((*self._layout, self.latency), np.nan, self._given)
        return deepcopy(self).process(gap.reshape(-1)[: self.latency], gap)

    def _start(self, references: int, dtype: np.dtype[Any]) -> None:
        if dtype.kind == "c":
            raise InputError("EchoCanceller was given complex samples; give real ones, or use NLMS or RLS")
        super()._start(references, dtype)

    def _fresh(self, size: int, dtype: np.dtype[Any]) -> dict[str, Array]:
        # Rows of frequencies are padded with zeros to whole cache lines. Real and imaginary parts lie apart.
        parts, bins = -(-self.taps // self._block) * (size // self.taps), self._block + _PADDING
        return {
            "paths": aligned_zeros((parts, 2, 2, bins), np.float32),
            "variances": aligned_zeros((parts, 2, bins), np.float32),
            "spectra": aligned_zeros((parts, 2, bins), np.float32),
            "noises": aligned_zeros((2, bins), np.float32),
            "blocks": np.zeros((4, self._block)),
            "tally": np.zeros(14),
            "earlier": aligned_zeros((parts, 2, bins), np.float32),
            "skew": np.zeros(1),
            "turn": np.zeros(2, np.int64),
            "delayed": np.zeros((4, self._block)),
        }

    def _rescale(self, factors: Array) -> None:
        parts = np.resize(factors[: self._line.references], len(self._memory["spectra"]))[:, None, None]
        self._memory["paths"] /= parts[..., None]
        self._memory["earlier"] /= parts
        self._memory["variances"] /= parts**2
        self._memory["spectra"] *= parts
        self._memory["tally"][[_FAR, _LONG_FAR]] *= np.mean(parts**2)

    def _response(self) -> Array:
        path = self._memory["paths"][:, _CAREFUL, :, : self._block + 1].astype(float) * self._memory["tally"][_UNIT]
        parts = np.fft.irfft(path[:, 0] + 1j * path[:, 1])[:, : self._block]
        rows = parts.reshape(-1, self._line.references, self._block).transpose(1, 0, 2)
        return rows.reshape(len(rows), -1)[:, : self.taps] * self._line.gains[:, None]

    def _arrays(self) -> dict[str, Array]:
        arrays = super()._arrays() | {name: self._memory[name][..., : self._block + 1] for name in _SPECTRAL}
        return {name: array for name, array in arrays.items() if self.limit or name != "delayed"}

    def _restore(self, state: State) -> None:
        self.limit = "delayed" in state.arrays  # one that was saved before there was a limit keeps its latency
        super()._restore(state)

    def _adapt(self, chunk: Chunk) -> int:
        return _echo(*self._arguments(chunk, self.taps, not self.frozen, self.limit, self._window, *self._plan))


@kernel
def _echo(
    line: Array, wanted: Array, cues: Array, first: int, width: int, out: Array, start: int,
    paths: Array, variances: Array, spectra: Array, noises: Array, blocks: Array, tally: Array,
    earlier: Array, skew: Array, turn: Array, delayed: Array, taps: int, adapting: bool, limit: bool, window: Array,
    twiddles: Array, order: Array, work: Array,
) -> int:  # fmt: skip
    size, parts = blocks.shape[1], len(spectra)
    place, plan = turn[0] % size, (twiddles, order, work)
    trimmed = 1 if limit else 2  # partitions in each block. The limit hides the clicks that fewer leave.
    errors, pair = np.empty((2, 2 * size), np.float32), np.zeros((2, 2, spectra.shape[2]), np.float32)
    for n in range(start, len(out)):
        blocks[_WANTED, place], blocks[_OFFSET, place], blocks[_LEARNING, place] = wanted[n], out[n], cues[n, LEARN]
        place += 1
        if place == size:
            place, turn[1] = 0, turn[1] + 1
            newest, recent = -turn[1] % (parts // width) * width, line[first + (n + taps - 2 * size) * width :]
            for r in range(width):
                for i in range(2 * size):
                    errors[0, i], errors[1, i] = recent[np.uint64(i * width + r)], 0
                forward(errors, pair, plan)
                for part in range(2):
                    for f in range(size + 1):
                        spectra[np.uint64(newest + r), part, f] = pair[0, part, f]
            _fit_unit(blocks[_WANTED], paths, variances, noises, tally)
            _errors(paths, spectra, newest, blocks[_WANTED], errors, plan)
            _blend(errors, blocks, tally)
            if _weigh(errors, blocks[_LEARNING], tally):
                forward(errors, pair, plan)
                _learn(paths, variances, spectra, newest, noises, pair, tally)
                # Partitions are cut back to one block of taps in turns, since the excess builds up slowly.
                for path in paths[turn[1] % -(-parts // trimmed) * trimmed :][:trimmed]:
                    backward(path, errors, 0, plan)
                    forward(errors, path, plan)
                _exchange(paths, variances, tally)
                if turn[1] % EVERY == 0:
                    measure_skew(paths, earlier, spectra, skew, size, tally[_CAREFUL] < _CONVERGED * tally[_HEARD])
            if limit:
                _limit(blocks, delayed, tally[_UNIT], window, errors, pair, plan)
            if adapting:
                delay_paths(paths, earlier, skew[0])
        out[n] = blocks[_READY, place]
    turn[0] = place
    return len(out)


@kernel
def _fit_unit(wanted: Array, paths: Array, variances: Array, noises: Array, tally: Array) -> None:
    """Put x in a unit that single precision can square. Beside a far louder x, what was learnt is as good as zero."""
    peak = 1e-300
    for i in range(len(wanted)):
        peak = max(peak, abs(wanted[i]))
    if peak > 1e5 * tally[_UNIT]:
        paths.fill(0)
        variances.fill(0)
        noises.fill(0)
        tally.fill(0)
        tally[_UNIT] = peak
    unit = tally[_UNIT]
    for i in range(len(wanted)):
        wanted[i] /= unit


@kernel
def _errors(paths: Array, spectra: Array, newest: int, wanted: Array, frames: Array, plan: Plan) -> None:
    """Each filter's error, in the second half of a frame of zeros."""
    size, echoes = len(wanted), np.zeros((2, 2, spectra.shape[2]), np.float32)
    for p in range(len(spectra)):
        q = np.uint64(_turned(newest, p, len(spectra)))
        for k in range(2):
            for f in range(spectra.shape[2]):
                a, b, c, d = paths[p, k, 0, f], paths[p, k, 1, f], spectra[q, 0, f], spectra[q, 1, f]
                echoes[k, 0, f] += a * c - b * d
                echoes[k, 1, f] += a * d + b * c
    backward(echoes, frames, size, plan)
    for k in range(2):
        tail = frames[k, size:]
        for i in range(size):
            tail[i] = wanted[i] - tail[i]


@kernel
def _blend(errors: Array, blocks: Array, tally: Array) -> None:
    """Mix the two estimates of the echo, and turn the mix down where it would make x louder."""
    size, wanted, ready = blocks.shape[1], blocks[_WANTED], blocks[_READY]
    careful, quick = errors[_CAREFUL, size:], errors[_QUICK, size:]
    crossed = apart = 0.0
    for i in range(size):
        if np.isnan(blocks[_OFFSET, i]):
            careful[i] = quick[i] = 0
        crossed += careful[i] * (careful[i] - quick[i])
        apart += (careful[i] - quick[i]) ** 2
    tally[_CROSSED], tally[_APART] = (
        _MIX_MEMORY * tally[_CROSSED] + crossed,
        _MIX_MEMORY * tally[_APART] + apart + 1e-30,
    )
    before, share = tally[_SHARE], min(max(tally[_CROSSED] / tally[_APART], 0.0), 1.0)
    heard = matched = estimated = 0.0
    for i in range(size):
        ready[i] = wanted[i] - careful[i] + (before + (share - before) * (i + 1) / size) * (careful[i] - quick[i])
        heard += wanted[i] ** 2
        matched += wanted[i] * ready[i]
        estimated += ready[i] ** 2
    for k, term in enumerate((0.0, 0.0, heard, matched, estimated)):
        tally[k] = _ERROR_MEMORY * tally[k] + term + 1e-30
    # A near talker can hide the echo in one block by chance, so one block alone must be much louder.
    gain = max(matched / estimated, 0.0) if estimated - 2 * matched > heard else 1.0
    if tally[_ESTIMATED] - 2 * tally[_MATCHED] > _LOUDER * tally[_HEARD]:
        gain = min(gain, max(tally[_MATCHED] / tally[_ESTIMATED], 0.0))
    before, unit = min(tally[_GAIN], gain), tally[_UNIT]
    for i in range(size):
        ready[i] = blocks[_OFFSET, i] + unit * (wanted[i] - (before + (gain - before) * (i + 1) / size) * ready[i])
    tally[_SHARE], tally[_GAIN] = share, gain


@kernel
def _limit(blocks: Array, delayed: Array, unit: float, window: Array, frames: Array, pair: Array, plan: Plan) -> None:
    """Make the block before this one ready, with no band louder than in x. Frames overlap by half."""
    size, inverse, ready, offsets = blocks.shape[1], 1 / unit, blocks[_READY], blocks[_OFFSET]
    newest, powers = np.empty((2, size)), np.zeros((3, size + _PADDING), np.float32)
    # Each loop stores to one array, since only then is it vectorised.
    for i in range(size):
        newest[0, i] = unit * blocks[_WANTED, i]
    for i in range(size):
        newest[1, i] = 0 if np.isnan(ready[i]) else ready[i] - offsets[i]
    for i in range(size):
        ready[i] = delayed[_OFFSETS, i] + delayed[1, i] - delayed[_EXCESS, i]
    for i in range(size):
        delayed[_OFFSETS, i] = offsets[i]
    rising, falling = window[:size], window[size:]
    for k in range(2):
        late = frames[k, size:]
        for i in range(size):
            frames[k, i] = rising[i] * delayed[k, i] * inverse
        for i in range(size):
            late[i] = falling[i] * newest[k, i] * inverse
        for i in range(size):
            delayed[k, i] = newest[k, i]
    forward(frames, pair, plan)
    for k in range(2):
        middle = powers[k, _BAND // 2 :]
        for f in range(size + 1):
            middle[f] = pair[k, 0, f] * pair[k, 0, f] + pair[k, 1, f] * pair[k, 1, f]
    for f in range(size + 1):
        before = after = np.float32(1e-30)
        for j in range(_BAND):
            before, after = before + powers[0, np.uint64(f + j)], after + powers[1, np.uint64(f + j)]
        powers[2, f] = np.float32(1) - np.sqrt(_CHANCE * before / after if after > _CHANCE * before else np.float32(1))
    if not powers[2].any():  # as in most blocks
        delayed[_EXCESS] = 0
        return
    # The way back gives half of each frame, so the first row is the second one turned round by half.
    for part in range(2):
        for f in range(size + 1):
            pair[1, part, f] *= powers[2, f]
        for f in range(size + 1):
            pair[0, part, f] = -pair[1, part, f] if f & 1 else pair[1, part, f]
    backward(pair, frames, 0, plan)
    for i in range(size):
        ready[i] -= unit * rising[i] * frames[1, i]
    for i in range(size):
        delayed[_EXCESS, i] = unit * falling[i] * frames[0, i]


@kernel
def _weigh(errors: Array, learning: Array, tally: Array) -> bool:
    """Add the errors to the tally, and blank those from which nothing may be learnt. Returns whether any are left."""
    kept = 0.0
    for k in range(2):
        error, kept, total = errors[k, len(learning) :], 0.0, 0.0
        for i in range(len(learning)):
            total += error[i] ** 2
            error[i] *= learning[i]
            kept += error[i] ** 2
        tally[k] += total
    if kept:
        tally[_MISSED] = _EXCITATION_MEMORY * tally[_MISSED] + kept
    return kept > 0


@kernel
def _learn(
    paths: Array, variances: Array, spectra: Array, newest: int, noises: Array, misses: Array, tally: Array
) -> None:
    """One Kalman step for each frequency and partition, which are taken as independent."""
    parts, bins = len(spectra), spectra.shape[2]
    powers = np.empty((parts, bins), np.float32)
    sizes, whole, far, loud = np.empty(parts), 1e-30, 0.0, 0.0
    for p in range(parts):
        q, size, heard = np.uint64(_turned(newest, p, parts)), np.float32(0), np.float32(0)
        for f in range(bins):
            a, b, c, d = paths[p, _QUICK, 0, f], paths[p, _QUICK, 1, f], spectra[q, 0, f], spectra[q, 1, f]
            powers[p, f] = power = c * c + d * d
            size += a * a + b * b
            heard += power
        sizes[p] = np.sqrt(size)
        whole, far, loud = whole + sizes[p], far + float(heard), loud + sizes[p] * heard
    # The quick filter always keeps enough variance to explain its recent error, and most where the path is large.
    excitation = _PROPORTIONATE * loud / whole + (1 - _PROPORTIONATE) * far / parts
    tally[_FAR] = _EXCITATION_MEMORY * tally[_FAR] + excitation / (bins - _PADDING + 1)
    least = min(_QUICK_VARIANCE * tally[_MISSED] / (tally[_FAR] + 1e-30), 1e20)
    # No path is much stronger than x over the reference. Variances from a quiet start would otherwise linger.
    tally[_LONG_HEARD] = _LONG_MEMORY * tally[_LONG_HEARD] + (1 - _ERROR_MEMORY) * tally[_HEARD]
    tally[_LONG_FAR] = _LONG_MEMORY * tally[_LONG_FAR] + (1 - _EXCITATION_MEMORY) * tally[_FAR]
    most = min(_STRONGEST_PATH * tally[_LONG_HEARD] / (tally[_LONG_FAR] + 1e-30), 1e20)
    spread, pulls = np.empty(bins, np.float32), np.empty((2, bins), np.float32)
    # Each loop stores to one array, since only then is it vectorised.
    for k in range(2):
        spread.fill(0)
        for p in range(parts):
            share = _PROPORTIONATE * sizes[p] / whole + (1 - _PROPORTIONATE) / parts
            floor = np.float32(least * share * (1 if k == _QUICK else _CAREFUL_VARIANCE) + 1e-22)
            ceiling = np.float32(most * share)
            for f in range(bins):
                variance = variances[p, k, f] if variances[p, k, f] < ceiling else ceiling
                variance = variances[p, k, f] = variance if variance > floor else floor
                spread[f] += variance * powers[p, f]
        for f in range(bins):
            noises[k, f] += _NOISE_RATE * (misses[k, 0, f] ** 2 + misses[k, 1, f] ** 2 - noises[k, f])
        for f in range(bins):
            spread[f] = _STRIDE / (spread[f] + noises[k, f] + noises[k, f] + np.float32(1e-14))
        for part in range(2):
            for f in range(bins):
                pulls[part, f] = spread[f] * misses[k, part, f]
        for p in range(parts):
            q = np.uint64(_turned(newest, p, parts))
            for f in range(bins):
                paths[p, k, 0, f] += variances[p, k, f] * (
                    spectra[q, 0, f] * pulls[0, f] + spectra[q, 1, f] * pulls[1, f]
                )
            for f in range(bins):
                paths[p, k, 1, f] += variances[p, k, f] * (
                    spectra[q, 0, f] * pulls[1, f] - spectra[q, 1, f] * pulls[0, f]
                )
            for f in range(bins):
                a, b, variance = paths[p, k, 0, f], paths[p, k, 1, f], variances[p, k, f]
                learnt = _LEARNT * variance * spread[f] * powers[p, f]
                variances[p, k, f] = variance + _DRIFT * (a * a + b * b) - learnt * variance


@kernel
def _turned(newest: int, part: int, parts: int) -> int:
    """Where the spectrum for a partition lies in the ring."""
    return newest + part - (parts if newest + part >= parts else 0)


@kernel
def _exchange(paths: Array, variances: Array, tally: Array) -> None:
    careful, quick, heard = tally[_CAREFUL], tally[_QUICK], tally[_HEARD]
    if quick < _QUICK_WINS * min(careful, heard):
        source, target, kept, tally[_CAREFUL] = _QUICK, _CAREFUL, 1.0, quick
    elif quick > _QUICK_LOST * careful:
        source, target, kept, tally[_QUICK] = _CAREFUL, _QUICK, 1.0, careful
    elif min(careful, quick) > _BOTH_HARM * heard:  # the path has moved, and the old one does harm
        source, target, kept, tally[_QUICK] = _CAREFUL, _QUICK, max(tally[_MATCHED] / tally[_ESTIMATED], 0.0), heard
    else:
        return
    for p in range(len(paths)):
        new, old = paths[p, target].reshape(-1), paths[p, source].reshape(-1)
        for j in range(len(new)):
            new[j] = np.float32(min(kept, 1.0)) * old[j]
        if target == _CAREFUL:
            for f in range(variances.shape[2]):
                variances[p, _CAREFUL, f] = max(variances[p, _CAREFUL, f], variances[p, _QUICK, f])
