"""The signals and the peers of the denoising benchmarks."""

from functools import cache
from itertools import product

import numba
import numpy as np
from scipy import fft, ndimage, signal
from skimage import restoration

import stillwave as sw
from benchmarks.measure import standard
from stillwave import signals
from stillwave.metrics import snr

LENGTH = 20_000
# Name: file, channel, first sample. The last three have no clean signal above a floor, but are broadband themselves.
RECORDINGS = {
    "ECG, normal rhythm": ("ecg/mitdb/103.hea", 0, 100_000),
    "ECG, arrhythmia": ("ecg/mitdb/203.hea", 0, 100_000),
    "ECG, 1 kHz": ("ecg/ptb/s0010_re.hea", 8, 10_000),
    "pulse wave": ("ppg/a103l.hea", 2, 20_000),
    "blood pressure": ("pressure_resp/03700181.hea", 1, 40_000),
    "breathing": ("pressure_resp/03700181.hea", 2, 40_000),
    "speech": ("speech/cmu_arctic_us_axb_a0004.wav", 0, 2000),
    "music": ("music/vibe_ace.ogg", 0, 200_000),
    "earthquake": ("seismic/RJOB_20050801.n.txt", 0, 0),
    "chromatogram": ("spectra/hplc_chromatogram.csv", 0, 0),
    "EMG": ("emg/emg_1.txt", 0, 15_000),
    "EEG": ("eeg/short_psg.edf", 1, 5000),
    "bearing": ("vibration/OuterRaceFault_vload_1.mat", 0, 0),
}
BROADBAND = ("EMG", "EEG", "bearing")


@cache
def clean_signals(data):
    """Name to samples of unit variance: recordings from the folder `data`, or generated signals without one."""
    if data is None:
        made = {"ECG": signals.ecg(LENGTH / 360, seed=7), "sweep": signal.chirp(np.arange(LENGTH), 0.001, LENGTH, 0.1)}
        made |= {
            make.__name__: make(4096) for make in (signals.blocks, signals.bumps, signals.heavisine, signals.doppler)
        }
    else:
        made = {
            name: sw.read(data / file).channels[channel].samples[start:][:LENGTH]
            for name, (file, channel, start) in RECORDINGS.items()
        }
    return {name: standard(np.asarray(x, float)) for name, x in made.items()}


def cycle_spun(y, **settings):
    """scikit-image's wavelet denoiser, averaged over 16 shifts."""
    settings = {"rescale_sigma": False, **settings}
    return restoration.cycle_spin(
        y, restoration.denoise_wavelet, max_shifts=15, func_kw=settings, channel_axis=None, workers=1
    )


@numba.njit(fastmath=True)
def _non_local_means(y, patch, bandwidth):
    sums, weights = y.copy(), np.ones_like(y)
    for lag in range(1, min(1000, len(y) - patch)):
        squares = np.cumsum((y[lag:] - y[:-lag]) ** 2)
        for at in range(len(squares)):
            first, last = max(at - patch // 2 - 1, 0), min(at + patch // 2, len(squares) - 1)
            likeness = np.exp((squares[first] - squares[last]) / (2 * (last - first) * bandwidth**2))
            for here, there in ((at, at + lag), (at + lag, at)):
                sums[here] += likeness * y[there]
                weights[here] += likeness
    return sums / weights


def _peer_outputs(noisy, clean):
    import noisereduce

    noise = noisy - clean
    level = noise.std()
    for width, order in product((5, 7, 11, 15, 21, 31, 45, 65, 101, 151, 251), (2, 4)):
        yield "Savitzky-Golay", signal.savgol_filter(noisy, width, order)
    for order, cutoff in product((1, 2, 4), np.geomspace(0.005, 0.9, 18)):
        yield "Butterworth", signal.sosfiltfilt(signal.butter(order, cutoff, output="sos"), noisy)
    for width, factor in product((5, 9, 15, 31, 63), (1, 1.5)):
        yield "local Wiener", signal.wiener(noisy, width, factor * level**2)
    for wavelet, (rule, mode) in product(
        ("db1", "sym4", "sym8"), {"BayesShrink": "soft", "VisuShrink": "hard"}.items()
    ):
        yield "wavelet", cycle_spun(noisy, sigma=level, wavelet=wavelet, method=rule, mode=mode)
    for factor in 2.0 ** np.arange(-1, 4):
        yield "total variation", restoration.denoise_tv_chambolle(noisy, factor * level, 1e-5, 300)
    for patch, factor in product((21, 61), (0.4, 0.6)):
        yield "non-local means", _non_local_means(noisy, patch, factor * level)
    for frame, threshold in product((128, 512), (1.0, 1.5)):
        settings = {
            "n_fft": frame,
            "n_std_thresh_stationary": threshold,
            "freq_mask_smooth_hz": None,
            "time_mask_smooth_ms": None,
        }
        yield "noisereduce", noisereduce.reduce_noise(noisy, 16_000, stationary=True, y_noise=noise, **settings)
    yield "ideal Wiener", ideal_wiener(noisy, clean)


def ideal_wiener(noisy, clean):
    """The Wiener filter that knows the true spectra of the signal and of the noise."""
    wanted, unwanted = ndimage.gaussian_filter1d(fft.dct([clean, noisy - clean]) ** 2, 8)
    return fft.idct(wanted / (wanted + unwanted) * fft.dct(noisy))


def best_peer(noisy, clean):
    """The SNR and the name of the best of eight peers, each at its best setting for this very record."""
    with np.errstate(divide="ignore", invalid="ignore"):  # SciPy's Wiener filter divides by a local variance of 0
        return max((snr(clean, output), name) for name, output in _peer_outputs(noisy, clean))
