"""Two devices never share a clock exactly. This finds the skew between them, and takes it out of the references."""

from dataclasses import replace

import numpy as np

from stillwave.cancelling.convolution import Convolution, References, Span
from stillwave.cancelling.frames import single
from stillwave.cancelling.lags import Lags
from stillwave.cancelling.problem import Problem
from stillwave.cancelling.weighting import flattened
from stillwave.core.arrays import Array
from stillwave.dsp.stft import Fourier

_LONGEST = 2**18  # samples in which the skew is looked for
_LARGEST = 1e-3
_FINE = 32
_CLEAR = 3.0  # standard errors
_REACH, _PHASES = 24, 4096


def find_skew(problem: Problem) -> float:
    """The samples by which the delay grows with each sample, or 0 where no steady growth shows."""
    samples = min(len(problem.x), _LONGEST)
    start = (len(problem.x) - samples) // 2
    within, references = slice(start, start + samples), problem.references.after(start)
    if samples < 16384 or (lags := Lags(problem, within)).periodic:
        return 0.0
    x = flattened(problem.x[within])
    span = Span(-384, 640) + lags.search(x)[0].first
    convolution, fourier = Convolution(references, samples, span), Fourier(span.taps, x.dtype.kind != "c")
    spectra = fourier.forward(convolution.block_correlations(x) * np.hanning(span.taps) ** 0.25)
    spectra /= np.abs(spectra) + 0.3 * np.abs(spectra).mean(1, keepdims=True) + 1e-30
    turns = 2j * np.pi * np.fft.fftfreq(span.taps)[: spectra.shape[-1]]
    skew, uncertainty, apart = 0.0, _LARGEST, 1
    while apart < 0.7 * convolution.blocks:  # blocks that lie ever further apart pin the skew ever more closely
        products, time = (spectra[:, apart:] * spectra[:, :-apart].conj()).sum((0, 1)), apart * convolution.hop
        tried = skew + np.linspace(-uncertainty, uncertainty, 2 * _FINE + 1)
        skew = float(tried[(np.exp(np.outer(tried * time, turns)) @ products).real.argmax()])
        uncertainty, apart = min(uncertainty, 0.5 / time), 2 * apart
    # A path that jumps can mimic a skew between its parts, so pairs of blocks all along the record must agree.
    apart = convolution.blocks // 4
    products = (spectra[:, apart:] * spectra[:, :-apart].conj()).sum(0)
    gains = (products @ np.expm1(skew * apart * convolution.hop * turns)).real
    return skew if gains.mean() * np.sqrt(len(gains)) > _CLEAR * gains.std() else 0.0


def without_skew(problem: Problem, skew: float) -> Problem:
    rows, origin = problem.references.rows, problem.references.origin
    places = np.arange(rows.shape[1]) - skew * (np.arange(rows.shape[1]) - origin)
    return replace(problem, references=References(np.stack([interpolated(row, places) for row in rows]), origin))


def interpolated(row: Array, places: Array) -> Array:
    """`row` between its samples, by a windowed sinc. Its ends are held."""
    offsets = np.arange(1 - _REACH, _REACH + 1)
    distances = offsets[:, None] - np.arange(_PHASES + 1) / _PHASES
    kernels = np.sinc(distances) * np.cos(np.pi * distances / (2 * _REACH)) ** 2
    whole = np.floor(places).astype(int)
    phases, values = np.rint((places - whole) * _PHASES).astype(np.int16), np.zeros(len(places), row.dtype)
    for offset, kernel in zip(offsets, single(kernels / kernels.sum(0)), strict=True):
        values += kernel[phases] * row.take(whole + offset, mode="clip")
    return values
