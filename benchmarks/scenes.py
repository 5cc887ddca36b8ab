"""Sounds, paths and peers for the cancelling benchmarks: public recordings if given, else generated stand-ins."""

import ctypes
import ctypes.util

import numpy as np
from scipy.signal import fftconvolve, resample_poly

import stillwave as sw
from benchmarks.measure import standard
from training.step_tasks import sparse_path, voice

FS = 16000


def heard(reference, path):
    return fftconvolve(reference, path)[: len(reference)]


def decibels(power):
    return float(10 * np.log10(power))


class Scenes:
    """Every signal has unit variance, and every path unit energy."""

    def __init__(self, data):
        self.data, self.rng = data, np.random.default_rng(2024)

    def read(self, pattern, fs=None):
        channels = [sw.read(file).channels[0] for file in sorted(self.data.glob(pattern))]
        return [resample_poly(c.samples.astype(float), fs, round(c.fs)) if fs else c.samples for c in channels]

    def talkers(self, seconds, fs=FS):
        if not self.data:
            return [standard(voice(self.rng, seconds * fs)) for _ in range(2)]
        voices = (np.concatenate(self.read(f"speech/{name}", fs)) for name in ("*aew*.wav", "libri*.ogg"))
        return [standard(np.resize(speech, seconds * fs)) for speech in voices]

    def din(self, seconds):
        if not self.data:
            return sw.signals.noise(seconds * FS, "correlated", seed=self.rng)
        return standard(np.resize(self.read("acoustic_noise/doing_the_dishes.wav", FS)[0], seconds * FS))

    def ecg_and_motion(self, samples):
        if not self.data:
            ecg = sw.signals.add_noise(sw.signals.ecg(samples / 360, seed=self.rng), 30, seed=self.rng)
            return standard(ecg), standard(sw.signals.noise(samples, "pink", seed=self.rng))
        return [standard(self.read(name)[0][:samples]) for name in ("ecg/mitdb/103.hea", "ecg_noise/em.hea")]

    def rooms(self, taps):
        if self.data:
            whole = self.read("rir/*.wav", FS)
            paths = [path[max(np.argmax(np.abs(path) > np.abs(path).max() / 10) - 8, 0) :][:taps] for path in whole]
        else:
            paths = [self.rng.standard_normal(taps) * np.exp(-np.arange(taps) / decay) for decay in (200, 400, 800)]
        return [path / np.linalg.norm(path) for path in paths]

    def lines(self):
        """Telephone line echoes of up to 128 taps at 8 kHz."""
        if not self.data:
            return [sparse_path(self.rng, 128) for _ in range(4)]
        return [path / np.linalg.norm(path) for path in map(np.loadtxt, sorted(self.data.glob("echo/g168*.txt")))]


SPEEX = ctypes.util.find_library("speexdsp")


def speex(microphone, far, taps):
    """The echo canceller of SpeexDSP, in frames of 8 ms. It works on 16-bit samples, and has a notch at 0 Hz."""
    library, frame = ctypes.CDLL(SPEEX), 128
    library.speex_echo_state_init.restype = ctypes.c_void_p
    state = ctypes.c_void_p(library.speex_echo_state_init(frame, taps))
    library.speex_echo_ctl(state, 24, ctypes.pointer(ctypes.c_int(FS)))  # request 24 sets the sampling rate
    cancel = library.speex_echo_cancellation
    cancel.argtypes = 4 * [ctypes.c_void_p]
    pair = np.stack([microphone, far, microphone])
    gains = 20000 / np.maximum(np.abs(pair).max(1, keepdims=True), 1e-9)
    counts = (pair * gains).astype(np.int16)
    near, played, cleaned = (row.ctypes.data for row in counts)
    for byte in range(0, len(far) // frame * frame * 2, frame * 2):
        cancel(state, near + byte, played + byte, cleaned + byte)
    library.speex_echo_state_destroy(state)
    return counts[2] / gains[2]
