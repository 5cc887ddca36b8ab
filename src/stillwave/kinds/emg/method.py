"""`denoise(kind="emg")`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.notes import Note, Option
from stillwave.core.parallel import in_threads
from stillwave.denoising.auto.method import Auto
from stillwave.denoising.method import Estimate, Trace
from stillwave.dsp.pieces import cut, join
from stillwave.kinds.ecg.heart import beats_in, fitted_beats
from stillwave.noise.drift import drift_wave

_PIECE_SECONDS, _OVERLAP_SECONDS = 120, 4
_WANDER_HERTZ = 0.5
_VARIATION = 0.1  # of a beat's power, by which it may differ from its fit. A remnant at rest would pass for an onset.
_MUSCLE_HERTZ, _MOST_ABOVE = 40, 0.1  # a heart has less than this share of its power above. An evoked wave has more.
_KEPT = Note(
    "Random noise was kept, as onsets are found against the resting level that it sets; ",
    Option("noise", "white"),
    " removes it.",
)


@dataclass(frozen=True)
class Emg(Auto):
    """Takes the heart out of each channel that shows one. The default denoiser follows where the noise is named."""

    handles_drift = True  # a heart is told from a muscle by its slow waves

    def run(self, group: Sequence[Trace]) -> list[Estimate]:
        traces, notes = zip(*map(_without_heart_and_drift, group), strict=True)
        named = group[0].named_noise or group[0].noise is not None
        estimates = super().run(traces) if named else [Estimate(trace.samples, notes=(_KEPT,)) for trace in traces]
        drift = {"drift": group[0].drift} if group[0].drift else {}
        return [
            replace(each, settings={**drift, **each.settings}, notes=(*own, *each.notes), ok=each.ok or bool(own))
            for each, own in zip(estimates, notes, strict=True)
        ]


def _without_heart_and_drift(trace: Trace) -> tuple[Trace, list[str]]:
    x, noise, fs, notes = trace.samples, trace.noise, trace.fs, []
    assert fs
    pieces = cut(len(x), round(_PIECE_SECONDS * fs), round(_OVERLAP_SECONDS * fs))
    if (heart := join(pieces, in_threads(lambda piece: _heart_in(trace.samples[piece], fs), pieces))).any():
        x = x - (heart - heart.mean())
        notes.append("Removed the heartbeats, each by the shape that they share.")
    if trace.drift:
        x = x - (wave := drift_wave(x, fs, trace.drift)) + wave.mean()
        noise = None if noise is None else noise - drift_wave(noise, fs, trace.drift)
        notes.append(f"Removed drift below {trace.drift:g} Hz.")
    return replace(trace, samples=x, noise=noise), notes


def _heart_in(x: Array, fs: float) -> Array:
    if not len(beats := beats_in(x, fs)):
        return np.zeros(len(x))
    x = x - drift_wave(x, fs, _WANDER_HERTZ)
    heart = x.std() * fitted_beats(x[None] / x.std(), beats, fs, _VARIATION)[0].astype(float)
    return heart * (np.var(heart - drift_wave(heart, fs, _MUSCLE_HERTZ)) < _MOST_ABOVE * heart.var())
