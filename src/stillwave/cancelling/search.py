"""Finds the lags at which a reference shows in a signal."""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from stillwave.cancelling.convolution import References, Span
from stillwave.cancelling.frames import Fourier, Frames, power
from stillwave.core.arrays import Array

_CHANCE = 2.5  # a lag must score this much to add to a run
_CLEAR = 50.0  # and a run this much to count


def find_span(weighted: Array, references: References, lags: Span) -> Span | None:
    """The run of `lags` over which the whitened cross-correlation stands out most, if any does.

    A run, not the highest peak, since that is often not the first arrival.
    """
    heard = references.between(1 - lags.stop, len(weighted) - lags.first)
    real = heard.dtype.kind != "c"
    fourier = Fourier(fft.next_fast_len(heard.shape[1], real), real)
    spectrum, loudness = fourier.forward(weighted).conj(), fourier.forward(_loudness(weighted)).conj()
    scores = np.zeros(lags.taps)
    for row in heard:
        cross = fourier.forward(row) * spectrum
        level = _smooth(power(cross).astype(float), max(len(cross) // 256, 16))
        found = power(fourier.inverse(cross / np.sqrt(level + 1e-12 * level.max() + 1e-30).astype(np.float32)))
        # Chance correlation is larger at the lags where the loud parts of both signals meet.
        chance = fourier.inverse(fourier.forward(_loudness(row)) * loudness).real[: lags.taps]
        ratios = found[: lags.taps] / np.maximum(chance, 0.05 * chance.max() + 1e-30)
        typical = np.median(ratios[:: 1 + lags.taps // 8192]) / (0.455 if real else 0.693)
        scores = np.maximum(scores, ratios[::-1] / (typical + 1e-9 * ratios.max() + 1e-300))
    gains = np.cumsum(np.r_[0, scores - _CHANCE - 2 * np.log(len(heard))])
    runs = gains - np.minimum.accumulate(gains)
    stop = int(runs.argmax())
    if runs[stop] < _CLEAR:
        return None
    return Span(lags.first + int(gains[:stop].argmin()), lags.first + stop)


def own_span(references: References, samples: int) -> tuple[Span, bool]:
    """Lags round zero that cover about one period of the references, and whether these are narrow-band.

    A narrow-band reference matches at any delay, so the search is no use, and these lags are enough.
    """
    heard = references.between(0, samples)
    frames = Frames(2 ** int(np.log2(np.clip(samples // 4, 4, 8192))), samples, heard.dtype.kind != "c")
    spectra = power(frames.split(heard)).mean(1, dtype=float)
    spectra /= spectra.sum(1, keepdims=True) + 1e-300
    width = 1 / (np.square(spectra).sum(1).min() * spectra.shape[1] + 1e-300)
    correlation = frames.fourier.inverse(spectra.sum(0)).real[: frames.hop]
    quarter = int(np.argmax(np.r_[correlation, 0] <= 0))
    reach = int(np.clip(2 * quarter, 8, 256))
    return Span(-reach, reach + 1), bool(width < 0.01)


def _loudness(values: Array) -> Array:
    """The power of the changes, which follows the whitened signal better than the power itself."""
    return power(np.diff(values, prepend=values[:1])).astype(values.dtype)


def _smooth(values: Array, width: int) -> Array:
    return np.maximum(uniform_filter1d(values, width, mode="nearest"), 0)
