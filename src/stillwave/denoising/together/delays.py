"""The delays between channels that hear one source."""

import numpy as np
import scipy
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.dsp.stft import power

_LONGEST = 2048  # samples: 14 metres of air at 48 kHz
_SURE = 6  # deviations of the correlation over all lags
_SMOOTHED = 65  # bins of a spectrum


def find_delays(x: Array) -> Array:
    """By how many samples each row comes after the earliest. Rows that show no clear delay go with the clearest row.

    This is the generalised cross-correlation, weighted as Hannan and Thomson advise.
    """
    reach = min(x.shape[1] // 8, _LONGEST)
    size = fft.next_fast_len(x.shape[1] + reach, real=True)
    spectra = fft.rfft(x, size)
    smooth = scipy.ndimage.uniform_filter1d(power(spectra), _SMOOTHED) + np.float32(1e-20)
    signal_share = np.maximum(1 - np.median(smooth[:, ::8], axis=1, keepdims=True) / smooth, 0)
    spectra *= np.sqrt(signal_share / np.abs(smooth))
    clearest = np.argsort(signal_share.sum(axis=1))[len(x) * 3 // 4]  # the very clearest may be an outsider
    correlation = np.abs(fft.irfft(spectra * spectra[clearest].conj(), size))
    near = np.roll(correlation, reach, axis=1)[:, : 2 * reach + 1]
    sure = near.max(axis=1) > _SURE * np.sqrt(np.square(correlation).mean(axis=1))
    delays = np.where(sure, near.argmax(axis=1) - reach, 0)
    return delays - delays.min()
