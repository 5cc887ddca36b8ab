"""Finds the lags at which a reference shows in a signal."""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from stillwave.cancelling.convolution import References, Span
from stillwave.cancelling.frames import framing, local_variance
from stillwave.core.arrays import Array
from stillwave.dsp.stft import Fourier, power

_CHANCE = 3.0  # a lag must score this much to add to a run
_CLEAR = 45.0  # and the best few lags this much together
_FALSE_ALARMS = 1e-3
_PERIODIC = 0.9
_COARSE = 256


class Correlation:
    """Of any signal with the whitened references, at every lag at once. Lags wrap round."""

    def __init__(self, references: References, samples: int) -> None:
        real = references.rows.dtype.kind != "c"
        self._fourier = Fourier(fft.next_fast_len(samples, real), real)
        spectra = self._fourier.forward(references.between(0, samples))
        level = np.abs(uniform_filter1d(power(spectra), 32))
        self._whitened = spectra.conj() / np.sqrt(level + 1e-3 * level.mean() + 1e-30)

    def scores(self, values: Array) -> Array:
        """The squares, summed over the references, with lag 0 in the middle."""
        spectrum = self._fourier.forward(values)
        return fft.fftshift(sum(power(self._fourier.inverse(spectrum * row)) for row in self._whitened))


def above_chance(scores: Array, widest: int) -> Array:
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


def find_span(
    residual: Array, references: References, lags: Span, most: int, covered: Span | None = None
) -> Span | None:
    """The run of `lags` round the peak of the whitened cross-correlation, if that stands out from chance.

    A run, since the highest peak is often not the first arrival. It is cut to `most` lags. Those that are `covered`
    already do not count.
    """
    samples, real = len(residual), residual.dtype.kind != "c"
    start = max(1 - lags.stop, -references.origin)
    stop = min(samples - lags.first, references.rows.shape[1] - references.origin)
    if stop - start < 16:
        return None
    fourier = Fourier(fft.next_fast_len(max(stop + lags.stop, samples - start - lags.first, stop - start), real), real)
    flat, places = flattened(residual, 0), np.arange(lags.first, lags.stop) + start
    spectrum, activity = fourier.forward(flat), _activity(flat)
    scores = np.zeros(lags.taps)
    for row in references.between(start, stop):
        flat = flattened(row, 0.03)
        cross = spectrum * fourier.forward(flat).conj()
        level = np.abs(uniform_filter1d(power(cross).astype(float), 32))
        cross /= np.sqrt(level + 1e-9 * level.mean() + 1e-30).astype(np.float32)
        # Chance correlation grows with the time for which both signals are active at a lag.
        own = _activity(flat)
        shared = np.correlate(activity, own, "full")
        overlap = np.interp(places / _COARSE, np.arange(len(shared)) + 1 - len(own), shared, 0, 0)
        ample = overlap.max() / 4 + 1e-30
        ratios = power(fourier.inverse(cross)).take(places, mode="wrap") / np.maximum(overlap, ample) * (overlap > 0)
        if (usable := ratios[overlap > ample]).size:
            typical = np.median(usable[:: 1 + len(usable) // 8192]) / (0.455 if real else 0.693)
            scores = np.maximum(scores, ratios / (typical + 1e-9 * ratios.max() + 1e-300))
    scores -= _CHANCE + 2 * np.log(len(references.rows))
    if covered:
        scores[max(covered.first - lags.first, 0) : max(covered.stop - lags.first, 0)] = -_CHANCE
    nearby = uniform_filter1d(np.maximum(scores, 0), 5, mode="constant") * 5
    peak = int(nearby.argmax())
    if nearby[peak] < _CLEAR:
        return None
    first, stop = best_run(scores, peak)
    first = max(first, min(peak - most // 4, stop - most))
    return Span(lags.first + first, lags.first + min(stop, first + most))


def best_run(scores: Array, inside: int) -> tuple[int, int]:
    """The start and stop of the run with the greatest sum among those that hold the index `inside`."""
    sums = np.cumsum(np.r_[0, scores])
    return int(sums[: inside + 1].argmin()), inside + 1 + int(sums[inside + 1 :].argmax())


def own_span(references: References, samples: int) -> tuple[Span, bool]:
    """Lags round zero that cover about one period of the references, and whether these are periodic.

    A periodic reference matches at any delay, so a search is no use, and one period is enough.
    """
    heard = references.between(0, min(samples, 2**17))
    count = heard.shape[1]
    fourier = Fourier(fft.next_fast_len(2 * count, True), heard.dtype.kind != "c")
    longest = min(count // 4, 2048)
    products = fourier.inverse(power(fourier.forward(heard)))[:, :longest].real / (count - np.arange(longest))
    correlation = (products / (products[:, :1] + 1e-30)).sum(0)
    quarter = int(np.argmax(np.r_[correlation, 0] <= 0))
    again = np.flatnonzero(correlation[quarter:] > _PERIODIC * correlation[0])
    reach = max((quarter + int(again[0])) // 2 + 2 if again.size else min(2 * quarter, 128), 8)
    return Span(-reach, reach + 1), bool(again.size)


def _activity(values: Array) -> Array:
    """The power of the steps in each block, since a constant matches no lag more than another."""
    return np.add.reduceat(power(np.diff(values, prepend=values[0])), np.arange(0, len(values), _COARSE), dtype=float)


def flattened(values: Array, floor: float) -> Array:
    """`values` made white and steady, so that chance correlation is alike at all lags.

    Cells below `floor` times their frequency's mean power stay quiet.
    """
    frames = framing(2 ** int(np.log2(np.clip(len(values) // 16, 4, 1024))), values)
    cells = frames.forward(values)
    variance = local_variance(cells, frames.hop)
    return frames.inverse(cells / np.sqrt(variance + floor * variance.mean(0)), len(values))
