"""Filters that combine the leads so as to hear one shape of beat best, against the noise of each moment.

Muscles come and go under each electrode, so the covariance of the noise is measured around every cell of a
spectrogram. A shape is (frequencies, leads): the spectrum of one beat, centred on time zero.
"""

import numpy as np
from scipy import fft, ndimage, signal

from stillwave.core.arrays import Array
from stillwave.dsp.stft import STFT, hann, power

RATE = 250
FINE = 4
"""Beats are placed to this fraction of a sample."""

_FRAME, _HOP = 64, 16
_USED = slice(2, 28)  # 8 to 105 Hz
HERTZ = fft.rfftfreq(_FRAME, 1 / RATE)[_USED]

_STFT = STFT(hann(_FRAME), _HOP)
_NEARBY_FRAMES, _NEARBY_BINS = 5, 3  # fewer follow the noise better, and cancel more of the beats
_USUAL_SHARE = 0.01  # of the usual covariance, for each lead: what so few cells cannot measure
_OWN_NOISE = 0.005  # of each lead's power
_EMPTY = 1e-4  # of the loudest band: below it the recorder's filters have left nothing
_QRS = np.exp(-((fft.fftfreq(_FRAME, RATE / _FRAME) / 0.06) ** 4))[:, None]
_PASSED = 60  # the beat's power over the noise's at which a frequency is passed by half
_HEARD = 5  # the same for a whole beat: where noise drowns the beats, the output fades


class Beamformer:
    """For `leads` at `RATE`, whose noise is like `noise`, and which count only where `known` is true."""

    def __init__(self, leads: Array, noise: Array, known: Array) -> None:
        self._length = leads.shape[1]
        self._inverse = _inverse_covariance(_cells(noise), 1 - _STFT.frames(known, "edge").mean(axis=2).T)
        self._weighed = (self._inverse @ _cells(leads)[..., None])[..., 0]

    def matched(self, shape: Array) -> tuple[Array, Array]:
        """The matched filter's output at each sample, and its variance, which is also what a beat gives."""
        information = self._information(shape).sum(axis=1) * 2 / _FRAME
        centres = np.arange(len(information)) * _HOP + _HOP - _FRAME / 2
        return self._samples(self._heard(shape)), np.interp(np.arange(self._length), centres, information)

    def shape_at(self, places: Array) -> Array:
        """The mean beat at `places`, by generalised least squares."""
        train = _cells(self._train(places, 1)[None])[..., 0]
        weight = np.tensordot(power(train).mean(axis=1), self._inverse, 1)
        shape = np.linalg.solve(weight, np.einsum("tf,tfl->fl", train.conj(), self._weighed)[..., None])[..., 0]
        return fft.rfft(_in_time(shape) * _QRS, axis=0)[_USED]

    def laid_out(self, shape: Array, places: Array, sizes: Array) -> Array:
        """What beats of these `sizes` would add to each lead."""
        beat = fft.fftshift(_in_time(shape), axes=0).T
        return signal.oaconvolve(self._train(places, sizes)[None], beat, axes=1)[:, _FRAME // 2 :][:, : self._length]

    def extracted(self, shape: Array) -> Array:
        """The Wiener estimate of what this heart adds to each lead. It is a filter, and knows nothing of the rhythm."""
        information, loudness = self._information(shape), power(shape).sum(axis=1)
        passed = information / (information + _PASSED) @ loudness / loudness.sum()
        clarity = information.mean(axis=1)
        gain = (clarity / (clarity + _HEARD) / passed)[:, None] / (information + _PASSED)
        return self._samples(shape.T[:, None] * (gain * self._heard(shape)))

    def _heard(self, shape: Array) -> Array:
        return np.einsum("tfl,fl->tf", self._weighed, shape.conj().astype(np.complex64))

    def _information(self, shape: Array) -> Array:
        products = (shape.conj()[:, :, None] * shape[:, None]).reshape(len(shape), -1, 1).astype(np.complex64)
        inverse = self._inverse.reshape(*self._inverse.shape[:2], -1).swapaxes(0, 1)
        return np.maximum((inverse @ products)[..., 0].real.T, 1e-12)

    def _train(self, places: Array, sizes: Array | float) -> Array:
        train = np.zeros(FINE * self._length, np.float32)
        train[np.round(FINE * places).astype(int)] = FINE * sizes
        return signal.resample_poly(train, 1, FINE)

    def _samples(self, cells: Array) -> Array:
        return _STFT.inverse(_all_frequencies(cells), self._length)


def _cells(rows: Array) -> Array:
    """(frames, frequencies, rows)"""
    return np.ascontiguousarray(_STFT.forward(rows.astype(np.float32))[..., _USED].transpose(1, 2, 0))


def _all_frequencies(used: Array) -> Array:
    spectra = np.zeros((*used.shape[:-1], _FRAME // 2 + 1), np.complex64)
    spectra[..., _USED] = used
    return spectra


def _in_time(shape: Array) -> Array:
    return fft.irfft(_all_frequencies(shape.T)).T


def _inverse_covariance(noise: Array, missing: Array) -> Array:
    """(frames, frequencies, leads, leads). `missing` is the share of each frame that each lead lacks."""
    count, heard = noise.shape[2], missing.min(axis=1) <= np.quantile(missing.min(axis=1), 0.1)
    level = np.median(power(noise[heard]).sum(axis=2), axis=0)
    level += _EMPTY * level.max() + 1e-20
    noise = noise / np.sqrt(level)[:, None]  # so that neighbouring frequencies can be averaged
    parts = (noise[..., None] * noise[..., None, :].conj()).view(np.float32)
    for size, axis in ((_NEARBY_FRAMES, 0), (_NEARBY_FRAMES, 0), (_NEARBY_BINS, 1)):
        parts = ndimage.uniform_filter1d(parts, size, axis)
    covariance = parts.view(np.complex64)
    own = np.einsum("tfll->tfl", covariance).real
    covariance += _USUAL_SHARE * count * (covariance[heard] / (own[heard].sum(axis=2) + 1e-3)[..., None, None]).mean(0)
    own += _OWN_NOISE * own + 1e-4 + (missing**2 / (1.01 - missing))[:, None]
    return np.linalg.inv(covariance) * (np.sum(_STFT.window**2) / level)[:, None, None]
