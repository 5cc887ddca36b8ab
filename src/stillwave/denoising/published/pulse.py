"""Finds a recurring skewed pulse in Gaussian noise by its third-order cumulants, and rebuilds the signal from it.

The steps are numbered as in docs/methods/hos-rbf.md.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage, signal

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_count
from stillwave.denoising.method import DenoiseMethod, Estimate, Trace
from stillwave.dsp.stft import STFT, framed
from stillwave.dsp.viterbi import train_chances

_ROUNDS = 10
_LEAST_EVIDENCE = 2.0
_SHORTEST, _LONGEST = 17, 16385
_FEWEST_PULSES = 6
_SEARCHED_PULSES = 400  # the cumulant filter gains little from more
_STEPS = 32  # in a pulse's length, on which its rhythm is followed
_ANY_INTERVAL = 0.05  # the share of the law that stays flat


@dataclass(frozen=True)
class HOSPulse(DenoiseMethod):
    """For one skewed pulse that recurs under heavy Gaussian noise. Every pulse comes out with the same shape.

    Parameters
    ----------
    length : int, optional
        P, an odd number of samples a little under the usual spacing of the pulses. By default it is found.
    rhythm : bool
        Also learn the law of the intervals. It finds fainter pulses, but forces one into any pause of 3 P.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> result = sw.denoise(noisy, method=sw.denoising.HOSPulse(length=251))
    """

    length: int | None = None
    rhythm: bool = False

    def __post_init__(self) -> None:
        if self.length is not None and check_count("length", self.length, _SHORTEST, _LONGEST) % 2 == 0:
            raise InputError(f"length is {self.length}; give an odd number, so that the pulse has a centre")

    def estimate(self, trace: Trace) -> Estimate:
        d = trace.samples
        needed = (_FEWEST_PULSES + 1) * (self.length or _SHORTEST)
        if len(d) < needed or not np.ptp(d):
            return Estimate(d, notes=(f"No pulse found: it takes {needed} samples that vary.",), ok=False)
        mean, spread = d.mean(), d.std()
        d = (d - mean) / spread
        length = self.length or _find_length(d)
        y, evidence = _detect(d, length)
        settings = {"length": length, "rhythm": self.rhythm, "evidence": round(evidence, 2)}
        if evidence < _LEAST_EVIDENCE:
            note = f"No pulse found: the evidence is {evidence:.1f}, and noise alone reaches {_LEAST_EVIDENCE:g}."
            return Estimate(trace.samples, settings, (note,), ok=False)
        rebuilt, count = _rebuild(d, y, length, self.rhythm)
        if round(count) < _FEWEST_PULSES:
            note = f"No pulse found: the best shape occurs {count:.0f} times, and it takes {_FEWEST_PULSES}."
            return Estimate(trace.samples, settings, (note,), ok=False)
        notes = ("Every pulse was given the same shape, so do not judge single pulses from this output.",)
        return Estimate(mean + spread * rebuilt, settings | {"pulses": round(count)}, notes)


def _transform(length: int) -> STFT:
    """The short-time spectrum of step 1, scaled so that unit white noise has unit power."""
    window = signal.get_window("hann", 2 * (length // 4))
    return STFT(window / np.linalg.norm(window), len(window) // 4)


def _noise_map(spectra: Array) -> Array:
    power = np.abs(spectra) ** 2
    usual = power.mean(axis=0) + 1e-4 * power.mean() + 1e-30
    return usual * (0.05 + ndimage.uniform_filter(power / usual, (25, 7)))


def _detect(d: Array, length: int) -> tuple[Array, float]:
    """Steps 1 to 4: the most skewed filtering y of the whitened record, and the evidence Z that it is not noise."""
    stft, reach = _transform(length), length // 8
    spectra = stft.forward(d, "reflect")
    u = stft.inverse(spectra / np.sqrt(_noise_map(spectra)), len(d))
    taps = _cumulant_filter(u[: _SEARCHED_PULSES * length] / u.std(), reach)
    y = _correlate(u, taps)
    y /= y.std() or 1
    return y, float(np.mean(y * y * y) * math.sqrt(len(d) / (6 * (2 * reach + 1))))


def _cumulant_filter(u: Array, reach: int) -> Array:
    """All six starts at once, by overlap-save in single precision."""
    lags = np.arange(-reach, reach + 1)
    widths = reach * np.array([[0.05], [0.15], [0.4]])
    bells = np.exp(-0.5 * (lags / widths) ** 2)
    taps, taper = np.vstack([bells, bells * np.sin(2 * lags / widths)]), signal.windows.tukey(len(lags), 0.5)
    hop = len(u) // max(len(u) // (14 * reach + 100), 1)
    blocks = framed(np.pad(u, reach).astype(np.float32), hop + 2 * reach, hop)
    size = fft.next_fast_len(blocks.shape[1], real=True)
    spectra = fft.rfft(blocks, size)
    for _ in range(15):
        tried = (taps / (np.abs(taps).max(axis=1, keepdims=True) + 1e-30)).astype(np.float32)
        y = fft.irfft(spectra * fft.rfft(tried, size).conj()[:, None], size)[..., :hop]
        squares = y * y
        squares /= squares.mean(axis=(1, 2), keepdims=True) + 1e-30
        taps = taper * fft.irfft((spectra * fft.rfft(squares - 1, size).conj()).sum(axis=1), size)[:, : len(lags)]
    return tried[np.argmax((squares * y).mean(axis=(1, 2)) / (y.std(axis=(1, 2)) + 1e-30))]


def _find_length(d: Array) -> int:
    """Detect pulses at lengths a factor of 3 apart, and take a little under the spacing of the clearest."""
    trials = [length for length in (33, 99, 297, 891, 2673, 8019) if 2 * _FEWEST_PULSES * length <= len(d)]
    found = []
    for trial in trials or [_SHORTEST]:
        y, _ = _detect(d[: max(_SEARCHED_PULSES * trial // 4, 50_000)], trial)
        found.append(_spacing(y, trial))
    spacing = max(found)[1]
    return int(np.clip(0.85 * spacing, _SHORTEST, min(_LONGEST, len(d) // _FEWEST_PULSES))) | 1


def _spacing(y: Array, trial: int) -> tuple[float, float]:
    """How clearly the peaks of `y` recur, and at what lag: the first strong peak of their autocorrelation."""
    best = (0.0, float(trial))
    heights = np.maximum(y, 0) ** 2
    size = fft.next_fast_len(2 * len(y), real=True)
    likeness = fft.irfft(np.abs(fft.rfft(heights - heights.mean(), size)) ** 2, size)[: min(6 * trial, len(y) // 3)]
    likeness = ndimage.gaussian_filter1d(likeness, trial / 40, mode="mirror")
    peaks, _ = signal.find_peaks(likeness)
    peaks = peaks[peaks > trial // 4]
    if len(peaks) and (top := likeness[peaks].max()) > 0:
        first = peaks[np.argmax(likeness[peaks] >= 0.6 * top)]
        best = (float(likeness[first] / len(y)), float(first))
    return best


def _rebuild(d: Array, y: Array, length: int, rhythm: bool) -> tuple[Array, float]:
    """Steps 5 to 8: the pulse and its places, each from the other in turn."""
    stft, apart = _transform(length), int(0.35 * length)
    spectra = stft.forward(d, "reflect")
    noise = _noise_map(spectra)
    peaks, _ = signal.find_peaks(y, distance=apart)
    p = np.zeros(len(d))
    p[peaks[np.argsort(-y[peaks])[: len(d) // (2 * length)]]] = 1
    law = None
    for done in range(_ROUNDS):
        pulse, rebuilt = _pulse(d, p, noise, length)
        noise = _noise_map(stft.forward(d - rebuilt, "reflect"))
        power = np.abs(fft.fft(pulse, 2 * length)) ** 2
        by_bin = np.bincount(np.rint(np.abs(fft.fftfreq(2 * length)) * len(stft.window)).astype(int), power)
        energy = np.interp(np.arange(len(d)) / stft.hop, np.arange(len(noise)), (1 / noise) @ by_bin / len(power))
        odds = _correlate(stft.inverse(spectra / noise, len(d)), pulse) - energy / 2
        if rhythm and done >= 2:
            p, law = _in_rhythm(odds, apart, length, law)
        else:
            p = _activations(odds, apart, p.mean())
        progress.report("rebuilding pulses", (done + 1) / _ROUNDS)
    return _pulse(d, p, noise, length)[1], float(p.sum())


def _pulse(d: Array, p: Array, noise: Array, length: int) -> tuple[Array, Array]:
    """Step 6: the mean of the record around the places `p`, less what noise explains, and the signal that it gives."""
    count, taper = max(p.sum(), 1e-9), signal.windows.tukey(length, 0.2)
    mean = taper * signal.fftconvolve(np.pad(d, length // 2), p[::-1], "valid") / count
    spectrum = fft.rfft(mean, 2 * length)
    left = np.interp(np.linspace(0, 1, length + 1), np.linspace(0, 1, noise.shape[1]), noise.mean(axis=0))
    power = ndimage.uniform_filter1d(np.abs(spectrum) ** 2, 17, mode="mirror")
    gain = 1 - 1.5 * left * (taper @ taper) / count / np.maximum(power, 1e-100)
    pulse = fft.irfft(spectrum * np.maximum(gain, 0))[:length]
    rebuilt = _correlate(p, pulse[::-1])
    return pulse, rebuilt - rebuilt.mean()


def _activations(odds: Array, apart: int, share: float) -> Array:
    """Step 7: a normalised RBF layer, in which places within `apart` samples compete."""
    weight = share * _tempered(odds, apart)
    return weight / (1 + ndimage.correlate1d(weight, np.ones(2 * apart + 1), mode="constant"))


def _in_rhythm(odds: Array, apart: int, length: int, law: Array | None) -> tuple[Array, Array]:
    """Step 7 for a renewal process: the chance of a pulse at each sample, and the next `law` of the intervals."""
    step = max(length // _STEPS, 1)
    weight = np.pad(_tempered(odds, apart), (0, -len(odds) % step)).reshape(-1, step)
    intervals, total = np.arange(apart // step, 3 * length // step), weight.sum(axis=1)
    flat = np.full(len(intervals), 1 / len(intervals))
    chances = train_chances(np.log(total / step), intervals, np.log(flat if law is None else law))
    counts = ndimage.gaussian_filter1d(chances.sum(axis=0), length / step / 50)
    p = (weight * (chances.sum(axis=1) / total)[:, None]).ravel()[: len(odds)]
    return p, (1 - _ANY_INTERVAL) * counts / counts.sum() + _ANY_INTERVAL * flat


def _tempered(odds: Array, apart: int) -> Array:
    """e^ℓ, with each neighbourhood's best held to e^25: it is as certain, and sums stay within the float range."""
    excess = np.maximum(ndimage.maximum_filter1d(odds, 2 * apart + 1) - 25, 0)
    return np.exp(np.maximum(odds - excess, -40))


def _correlate(x: Array, taps: Array) -> Array:
    """Σ_j taps(j) x(t + j), with j centred on 0."""
    return signal.oaconvolve(x, taps[::-1], "same")
