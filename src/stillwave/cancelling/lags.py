"""Finds the lags at which a reference shows in a signal, within what the user has fixed."""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from stillwave.cancelling.convolution import References, Span
from stillwave.cancelling.fit import Fit
from stillwave.cancelling.problem import MOST_CURVATURE, MOST_TAPS, Problem
from stillwave.core.arrays import Array
from stillwave.dsp.stft import Fourier, power

_FALSE_ALARMS = 1e-3
_BLOCKS = 32  # in which activity is measured
_APART = 256  # lags between two arrivals
_PERIODIC = 0.9  # the correlation of a periodic reference with itself, one period later


class Lags:
    """For the samples `within` a problem."""

    def __init__(self, problem: Problem, within: slice) -> None:
        known, references = problem.known[within], problem.references.after(within.start)
        self._taps, self._delay, count = problem.taps, problem.delay, len(references.rows)
        self._most = max(min(int(known.sum()) // (3 * count), MOST_TAPS, MOST_CURVATURE // count**2), self._taps or 1)
        self._fixed = self._taps is not None and self._delay is not None
        reach, self.periodic = _half_period(references, len(known))
        near = Span(-reach, reach + 1) if self._delay is None else Span(0, 2 * reach) + self._delay
        self.near = self.allowed(near, Span(0, 1))
        """The lags round zero. For a periodic reference, which matches at any delay, they are enough."""
        real = references.rows.dtype.kind != "c"
        self._fourier = Fourier(_BLOCKS * fft.next_fast_len(-(-len(known) // _BLOCKS), real), real)
        heard = references.between(0, len(known))
        spectra, self._activity = self._fourier.forward(heard), fft.rfft(sum(map(_activity, heard))).conj()
        level = np.abs(uniform_filter1d(power(spectra), 32))
        self._whitened = spectra.conj() / np.sqrt(level + 1e-3 * level.mean() + 1e-30)

    def search(self, values: Array, apart: float = np.inf) -> tuple[Span, Span | None]:
        """The lag at which `values` go best with the whitened references, and those round it that stand out.

        These end where the next one lies more than `apart` away.
        """
        spectrum = self._fourier.forward(values)
        scores = fft.fftshift(sum(power(self._fourier.inverse(spectrum * row)) for row in self._whitened))
        # Chance grows with the time for which both are active at a lag. Where that is short, nothing can be told.
        overlap = fft.fftshift(fft.irfft(fft.rfft(_activity(values)) * self._activity))
        overlap = np.maximum(overlap, np.roll(overlap, -1)).astype(np.float32) + 1e-30
        tried, width = np.flatnonzero(overlap > overlap.max() / 4), len(scores) // _BLOCKS
        scores = (scores.reshape(_BLOCKS, width)[tried] / overlap[tried, None]).ravel()
        places = np.r_[scores.argmax(), np.flatnonzero(_above_chance(scores, self._most // 8))]
        lags = (tried[places // width] - _BLOCKS // 2) * width + places % width
        peak, lags = int(lags[0]), lags[1:]
        lags = lags[np.abs(lags - peak) < self._most]
        if not lags.size:
            return Span(peak, peak + 1), None
        runs = np.cumsum(np.diff(lags, prepend=lags[0]) > apart)
        lags = lags[runs == runs[np.abs(lags - peak).argmin()]]
        return Span(peak, peak + 1), Span(int(lags[0]), int(lags[-1]) + 1)

    def first(self, values: Array) -> Span:
        """The strongest arrival. Weaker ones must show in what it leaves."""
        peak, found = self.search(values, _APART)
        return self.padded(found, peak) if found and not self.periodic else self.near

    def wider(self, left: Array, span: Span, core: Span | None) -> Span | None:
        """The `core` of `span`, with the lags outside it at which `left` goes with the references, if there are any."""
        peak, found = self.search(left)
        if not found or found | span == span:
            return None
        wider = self.padded(found | (core or peak), core or peak)
        return wider if wider | span != span else None

    def padded(self, span: Span, core: Span) -> Span:
        """With room for what was too weak to show, most of it for the tail."""
        return self.allowed(Span(span.first - 8 - span.taps // 16, span.stop + 8 + span.taps // 2), core)

    def allowed(self, span: Span, core: Span) -> Span:
        """`span` at the length and delay that are allowed. What must go is cut from around `core`."""
        first = span.first if self._delay is None else self._delay
        if self._delay is None and span.taps > self._most:
            first = max(first, core.first - max(self._most - core.taps, 0) // 4)
        return Span(first, first + ((self._fixed and self._taps) or int(np.clip(span.stop - first, 1, self._most))))

    def final(self, fit: Fit) -> Span:
        """No more than the path needs, or else the given number of taps where they hold most of it."""
        needed = fit.needed or fit.span
        if self._fixed or not self._taps:
            return self.allowed(needed, needed)
        return Span(0, self._taps) + needed.first if needed.taps <= self._taps else fit.strongest(self._taps)


def _activity(values: Array) -> Array:
    """The power of the steps in each block, since a constant matches no lag more than another."""
    steps = np.diff(values[: len(values) // _BLOCKS * _BLOCKS].reshape(_BLOCKS, -1))
    return np.vecdot(steps, steps).real.astype(float)


def _above_chance(scores: Array, widest: int) -> Array:
    """True where the mean of `scores`, over a run of any width, is more than chance gives at so many places."""
    found, width = np.zeros(len(scores), bool), 1
    while width <= widest and len(scores) >= 16:
        # Wilson and Hilferty's cube root makes a mean of squares about normal.
        some = np.sort(scores[:: 1 + len(scores) // 1024])
        middle, upper = np.cbrt(some[[len(some) // 2, len(some) * 5 // 6]])
        bar = middle + (upper - middle) * np.sqrt(2 * np.log(len(scores) / _FALSE_ALARMS))
        high = scores > bar**3
        found[: len(scores) * width] |= np.repeat(high, width)
        rest = np.where(high, upper**3, scores)  # or a wider run would stand out for what is already found
        scores, width = rest[: len(rest) // 4 * 4].reshape(-1, 4) @ np.ones(4, rest.dtype), 4 * width
    return found


def _half_period(references: References, samples: int) -> tuple[int, bool]:
    """About half a period of the references, and whether they repeat after the whole."""
    heard = references.between(0, min(samples, 2**17))
    count = heard.shape[1]
    fourier = Fourier(fft.next_fast_len(2 * count, True), heard.dtype.kind != "c")
    longest = min(count // 4, 2048)
    products = fourier.inverse(power(fourier.forward(heard)))[:, :longest].real / (count - np.arange(longest))
    correlation = (products / (products[:, :1] + 1e-30)).sum(0)
    quarter = int(np.argmax(np.r_[correlation, 0] <= 0))
    again = np.flatnonzero(correlation[quarter:] > _PERIODIC * correlation[0])
    return max((quarter + int(again[0])) // 2 + 2 if again.size else min(2 * quarter, 128), 8), bool(again.size)
