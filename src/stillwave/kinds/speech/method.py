"""`denoise(kind="speech")`."""

from dataclasses import dataclass

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.denoising.audit import lost_signal
from stillwave.denoising.auto.method import Auto
from stillwave.denoising.method import DenoiseMethod, Estimate, Trace
from stillwave.dsp.pieces import cut, join
from stillwave.dsp.smoothing import running_mean
from stillwave.dsp.stft import STFT, power
from stillwave.kinds.speech.blender import BINS, SpeechBlender
from stillwave.kinds.speech.gain import LEAST_GAIN, log_spectral_gain
from stillwave.noise.pauses import TINY, VOWELS, framing, noise_through_pauses

_SILENT = 1e-6  # of the mean power
_SECTION = 20  # seconds
LEVEL_UNIT = 4  # in the log of a power
_MARGIN = 10  # in power: a crowd swells by as much, and a quiet syllable falls by as much


@dataclass(frozen=True)
class Speech(DenoiseMethod):
    """Tracks the noise through the pauses, and blends the default denoiser under that floor with a classical gain."""

    takes_noise_sample = True
    handles_spikes = True  # they are clatter

    def estimate(self, trace: Trace) -> Estimate:
        assert trace.fs
        if trace.named_noise != trace.kind.noise:
            return Auto().estimate(trace)
        stft, cleaned = framing(trace.fs), trace.samples.copy()
        # Silence and gaps are no pauses: they say nothing of the noise. Removing hum has left slow waves there.
        roughness = running_mean(np.diff(cleaned, 2, prepend=0, append=0) ** 2, stft.hop | 1)
        live = roughness > _SILENT * roughness.mean()
        if len(x := cleaned[live]) < len(stft.window):
            return Estimate(trace.samples, {}, ("The sound is too short to show its noise.",), ok=False)
        level, pieces, parts, noises = x.std(), cut(len(x), round(_SECTION * trace.fs), round(trace.fs)), [], []
        known = None if trace.noise is None else power(stft.forward(trace.noise / level, "reflect")).mean(axis=0) + TINY
        for piece in pieces:
            spectra = stft.forward(x[piece] / level, "reflect")
            noise = noise_through_pauses(power(spectra)) if known is None else np.broadcast_to(known, spectra.shape)
            parts.append(level * stft.inverse(_speech_in(stft, spectra, noise), piece.stop - piece.start))
            noises.append(noise.mean())
            progress.report("Denoising", len(parts) / len(pieces))
        cleaned[live] = speech = join(pieces, parts)
        if (running_mean(_MARGIN * speech**2 - x**2, len(stft.window) | 1) <= 0).all():
            return Estimate(trace.samples, {}, ("No speech was found: the record sounds like noise alone.",), ok=False)
        return Estimate(cleaned, {"noise": float(level * np.sqrt(np.mean(noises))) * trace.scale.spread})


def _speech_in(stft: STFT, spectra: Array, noise: Array) -> Array:
    gains, levels = blender_input(stft, spectra, noise)
    gain, known = gains[0].copy(), min(BINS, spectra.shape[1])
    seen = [np.pad(each[..., :known], ((0, 0), (0, 0), (0, BINS - known))) for each in (gains, levels)]
    for phase in range(2):  # the blender was trained on every other frame
        gain[phase::2, :known] = SpeechBlender.shipped().gain(*(each[None, :, phase::2] for each in seen))[0, :, :known]
    gain[:, known:] *= gain[:, known // 2 : known].max(axis=1, keepdims=True)  # above 8 kHz, speech is never alone
    # The blender knows only generated voices. The classical gain knows none, and halves what it gets wrong.
    speech = spectra * np.maximum(np.sqrt(gain * gains[0]), LEAST_GAIN)
    # The audit sees only what a voice could have lost: the band of its vowels, and what is not far below its level.
    sizes = np.sqrt(_MARGIN * noise + power(speech).mean(axis=0) / _MARGIN)
    removed = np.zeros_like(spectra)
    removed[:, VOWELS] = ((spectra - speech) / sizes)[:, VOWELS]
    return speech + sizes * stft.forward(lost_signal(stft.inverse(removed)))


def blender_input(stft: STFT, spectra: Array, noise: Array) -> tuple[Array, Array]:
    """The classical gain, the default denoiser's, and what else the blender sees, as (channels, frames, bins)."""
    ratios = power(spectra) / noise
    forth, back = (log_spectral_gain(each, np.zeros_like(each[0])) for each in (ratios, ratios[::-1].copy()))
    learned = power(stft.forward(Auto().filter(stft.inverse(spectra / np.sqrt(noise)).astype(np.float32))[0]))
    gains = np.array([np.sqrt(forth * back[::-1]), np.sqrt(np.minimum(learned / (ratios + TINY), 1))])
    place = np.broadcast_to(np.arange(1, len(noise[0]) + 1) / BINS, noise.shape)
    return gains, np.log([ratios + 0.5, ratios * noise + noise / 2, noise, place**2]) / LEVEL_UNIT
