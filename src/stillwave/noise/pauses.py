"""Tracks the noise under speech, which pauses in every band while the noise goes on (Gerkmann and Hendriks, 2012)."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.dsp.smoothing import running_mean
from stillwave.dsp.stft import STFT, hann, power

OVERLAP = 4  # frames hold each sample
_HOP_SECONDS = 0.008
_PRESENT = 31.6  # the power of speech over the noise's, where there is any
_MEMORY = 0.9  # from one frame to the next
_STUCK = 0.99  # speech that has been so certain for so long is a rise of the noise
_QUIET = 0.2  # the share of the frames that are taken to hold no speech, at first
VOWELS = slice(3, 32)  # the bins from 90 Hz to 1 kHz
_LEAST_RATE, _SECONDS = 8000, 60  # of what `inspect` takes for speech
_MOST_NOISE = 0.35  # of its power. Music leaves more between its notes.
TINY = 1e-12  # of the record's power


def framing(fs: float) -> STFT:
    """Frames of 32 ms, whose bins are the same at every rate. White noise gives its variance in each."""
    hop = round(_HOP_SECONDS * fs)
    window = hann(OVERLAP * hop)
    return STFT(np.sqrt(window / window.sum()), hop)


def quiet_power(powers: Array) -> Array:
    """A first estimate of the noise from `powers` (frames, bins)."""
    return np.quantile(powers, _QUIET, axis=0) / -np.log1p(-_QUIET) + TINY


def noise_through_pauses(powers: Array) -> Array:
    """The noise's power in each cell, from the past and from the future."""
    start = quiet_power(powers)
    forth, back = (track_noise(each, start.copy(), np.zeros_like(start)) for each in (powers, powers[::-1].copy()))
    # After a rise of the noise, the tracker that has not yet seen it lags far behind.
    return np.maximum(np.sqrt(forth * back[::-1]), np.maximum(forth, back[::-1]) / 2)


def noise_in_pauses(x: Array, fs: float) -> float:
    """The share of the power of `x` that goes on between syllables. It is 0 unless `x` swells and pauses as speech."""
    if not _LEAST_RATE <= fs <= len(x):
        return 0.0
    powers = power(framing(fs).forward(x[: round(_SECONDS * fs)], "reflect"))
    levels = np.log(running_mean((powers / quiet_power(powers))[:, VOWELS].mean(axis=1), 2 * OVERLAP + 1) + TINY)
    quiet, loud = np.quantile(levels, (_QUIET, 1 - _QUIET))
    share = float(powers[levels <= quiet].mean() / powers.mean())
    return share if loud - quiet > 2 and share < _MOST_NOISE else 0.0


@kernel
def track_noise(powers: Array, noise: Array, presence: Array) -> Array:
    """The noise's power in each cell, from the past. `noise` and `presence` hold each bin's state, and are updated."""
    tracked = np.empty_like(powers)
    for t in range(len(powers)):
        for k in range(len(noise)):
            speech = 1 / (1 + (1 + _PRESENT) * np.exp(-powers[t, k] / noise[k] * _PRESENT / (1 + _PRESENT)))
            presence[k] += (1 - _MEMORY) / 2 * (speech - presence[k])
            speech = min(speech, _STUCK) if presence[k] > _STUCK else speech
            noise[k] += (1 - _MEMORY) * (1 - speech) * (powers[t, k] + TINY - noise[k])
            tracked[t, k] = noise[k]
    return tracked
