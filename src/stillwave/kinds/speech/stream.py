"""`Denoiser.fit(kind="speech")`."""

from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stillwave.core.arrays import Array
from stillwave.core.state import State
from stillwave.denoising.streams.base import BlockStream
from stillwave.dsp.scaling import Scale
from stillwave.dsp.stft import power
from stillwave.kinds.speech import DENOISE
from stillwave.kinds.speech.gain import LEAST_GAIN, log_spectral_gain
from stillwave.noise.pauses import OVERLAP, TINY, framing, quiet_power, track_noise


class SpeechStream(BlockStream):
    """Takes noise out of live speech, 32 ms late. It follows the noise through the pauses, from the `first` stretch."""

    kind = "speech stream"

    def __init__(self, first: Array, fs: float) -> None:
        DENOISE.check(fs, len(first))
        self._first, self.fs, self._stft, self._scale = first, fs, framing(fs), Scale.of(first)
        super().__init__()

    @property
    def latency(self) -> int:
        return len(self._stft.window)

    def _fresh(self) -> dict[str, Array]:
        noise = quiet_power(power(self._stft.forward(self._scale.apply(self._first), "reflect")))
        bins = {"noise": noise, "presence": np.zeros_like(noise), "speech": np.zeros_like(noise)}
        cleaned = {"spectra": np.zeros((OVERLAP - 1, len(noise)), complex), "ready": np.zeros(self._stft.hop)}
        return {"seen": np.zeros(1, np.int64), "input": np.zeros(self.latency), **bins, **cleaned}

    def _advance(self, samples: Array) -> Array:
        memory, hop = self._memory, self._stft.hop
        waiting = int(memory["seen"][0]) % hop
        memory["seen"] += len(samples)
        # A frame ends at every multiple of the hop, and completes the first hop that it covers.
        frames = sliding_window_view(self._after("input", self._scale.apply(samples)), self.latency)[
            hop - waiting :: hop
        ]
        ready = np.concatenate([memory["ready"], self._cleaned_hops(frames) if len(frames) else []])
        memory["ready"][:] = ready[-hop:]
        return self._scale.undo(ready[waiting : waiting + len(samples)])

    def _cleaned_hops(self, frames: Array) -> Array:
        memory, spectra = self._memory, self._stft.spectra(frames)
        live = np.ptp(frames.reshape(len(frames), OVERLAP, -1), axis=2).all(axis=1)  # silence says nothing of the noise
        powers = power(spectra[live])
        ratios = powers / np.maximum(track_noise(powers, memory["noise"], memory["presence"]), TINY)
        spectra[live] *= np.maximum(log_spectral_gain(ratios, memory["speech"]), 2 * LEAST_GAIN)
        return self._stft.inverse(self._after("spectra", spectra))

    def _beyond_the_end(self) -> Array:
        """A mirror image: a held value would be silence, and so let the last frames' noise through."""
        return self._scale.undo(self._memory["input"][::-1])

    def _definition(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"fs": self.fs}, {"first": self._first}

    @classmethod
    def _defined_by(cls, state: State) -> Self:
        return cls(state.arrays["first"].astype(float), state.settings["fs"])
