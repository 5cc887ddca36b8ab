"""What the live denoiser learns from one stretch, and whether that still suits the newest samples."""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.defects import dead_samples
from stillwave.denoising.audit import lost_signal
from stillwave.denoising.auto.candidates import blender_input
from stillwave.denoising.auto.layers import SPARSE_SHAPES, Layer, learn_layers
from stillwave.denoising.stages.despiking import Despiked, despike
from stillwave.dsp.scaling import Scale
from stillwave.dsp.stft import hann, periodograms
from stillwave.nets.blender import LOUDEST_CELL, STREAM_WINDOW, blended_noise, newest_noise
from stillwave.noise.floor import Floor
from stillwave.noise.measurement import Noise
from stillwave.noise.spikes import repair_spikes

CONTEXT = 4096  # the newest samples, in which a changing noise level is measured
CHECKED = 1024  # the newest of those, on which a model is judged
_FRAME, _BANDS = hann(256), 8
# A stream learns again and again. Half the windows to learn from cost 0.03 dB, and fewer to filter 0.02.
SHAPES = [
    replace(shape, stride=max(shape.stride, shape.window // 7), training_windows=shape.training_windows // 2)
    for shape in SPARSE_SHAPES
]
_AUDITED_WINDOWS = 20  # that share the false alarms of one record
# Powers, as shares of the noise that was learned:
_TOO_LITTLE = 0.5  # where there is less, a filter made for that noise does more harm than good
_GONE = 0.25
_UNEXPLAINED = 1.3  # if every layer removes more, the signal is new or the noise has grown


class Suitability(Enum):
    """How well a model suits the input."""

    GOOD = auto()
    STALE = auto()
    """A new model would do better."""
    QUIETER = auto()
    """There is less noise than was learned."""
    WRONG = auto()
    """The noise has gone, so nothing that came before is worth learning from."""


@dataclass(frozen=True, eq=False)
class StreamModel:
    """Equal stretches give the same model, so a saved stream stores only the stretch."""

    scale: Scale
    floor: Floor
    layers: list[Layer]
    length: int
    usual_bands: Array
    """What `_powers` gives on the stretch itself, since no floor is exact."""
    spikes: int | None
    """The widest that are repaired. None stands for the plain, narrow ones, as in streams of formats 1 and 2."""

    @classmethod
    def of(cls, stretch: Array, spikes: int | None) -> "StreamModel":
        scale = Scale.of(stretch)
        x = _despiked(scale.apply(stretch), spikes).samples
        floor = Noise.measure(x).typical
        if not floor.deviation:
            return cls(scale, floor, [], len(x), np.ones(1), spikes)
        y = floor.whiten(x)
        usual = np.clip(_powers(y).mean(axis=0), 1e-9, 1)
        return cls(scale, floor, learn_layers(y[None], SHAPES)[0], len(x), usual, spikes)

    def cleaned(self, samples: Array) -> tuple[Array, Suitability]:
        """The last `CHECKED` or more of `samples`, without their noise unless that might remove signal."""
        if self.floor.steady:
            cleaned, fit = self._cleaned(samples[-STREAM_WINDOW:], self.floor)
            if fit is not Suitability.QUIETER:
                return cleaned, fit
        cleaned, fit = self._cleaned(samples, None)
        return cleaned, Suitability.STALE if fit is Suitability.GOOD and self.floor.steady else fit

    def _cleaned(self, samples: Array, floor: Floor | None) -> tuple[Array, Suitability]:
        """Under this `floor`, or else under one that is measured now."""
        found = _despiked(self.scale.apply(samples), self.spikes)
        x, live = found.samples, np.flatnonzero(~dead_samples(samples))
        fit = Suitability.STALE
        if self.layers and len(live) >= max(self.layers[-1].window, len(_FRAME)):
            noise, fit = self._noise(x[live], floor or Noise.measure(x[live]).typical)
            x[live[len(live) - len(noise) :]] -= noise
        cleaned = samples + (x - self.scale.apply(samples)) * self.scale.spread
        cleaned[found.lifted] = samples[found.lifted]
        return cleaned, fit

    def _noise(self, x: Array, floor: Floor) -> tuple[Array, Suitability]:
        """That of the newest samples, or of none where the record does not show so much noise."""
        if not floor.deviation:
            return x[:0], Suitability.WRONG
        y = floor.whiten(x)
        levels = _powers(y[-CHECKED:]) / self.usual_bands
        if (least := min(levels.sum(0).min() / len(levels), levels.sum(1).min() / _BANDS)) < _TOO_LITTLE:
            return x[:0], Suitability.WRONG if least < _GONE else Suitability.QUIETER
        shown = blender_input(y[None], [self.layers], self.length)
        noise = (newest_noise if floor.steady and len(y) <= STREAM_WINDOW else blended_noise)(shown)[0]
        noise -= lost_signal(noise, windows=_AUDITED_WINDOWS, trains=False)
        unexplained = np.vecdot(shown[0, 1:-2], shown[0, 1:-2]).min() > _UNEXPLAINED * len(y)
        return floor.restore(noise), Suitability.STALE if unexplained else Suitability.GOOD


def _despiked(x: Array, spikes: int | None) -> Despiked:
    return Despiked(repair_spikes(x, plain=True)[0]) if spikes is None else despike(x, spikes, cosmic_rays=False)


def _powers(y: Array) -> Array:
    """The power in each frame and band of the whitened `y`. A few loud cells hardly raise it."""
    power = periodograms(y, _FRAME, 2 * len(y) // len(_FRAME) - 1)[:, 1:]
    return np.minimum(power, LOUDEST_CELL).reshape(len(power), _BANDS, -1).mean(axis=2)
