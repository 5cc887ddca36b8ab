"""What the live denoiser learns from one stretch, and whether that still suits the newest samples."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.defects import dead_samples
from stillwave.denoising.auto.candidates import blender_input
from stillwave.denoising.auto.layers import SPARSE_SHAPES, Layer, learn_layers
from stillwave.dsp.scaling import Scale
from stillwave.dsp.stft import hann, periodograms
from stillwave.nets.blender import blended_noise
from stillwave.noise.floor import Floor
from stillwave.noise.measurement import Noise
from stillwave.noise.spikes import repair_spikes

CONTEXT = 4096  # the newest samples, in which spikes and a changing noise level are found
CHECKED = 1024  # the newest of those, on which a model is judged
_WINDOW = 2048  # the samples that are denoised under a steady floor. Twice as many gain under 0.1 dB.
_FRAME, _BANDS = hann(256), 8
# Powers, as shares of the noise that was learned:
_TOO_LITTLE = 0.5  # where there is less, a filter made for that noise does more harm than good
_GONE = 0.15
_UNEXPLAINED = 1.3  # if every layer removes more, the signal is new or the noise has grown
_TOO_MUCH = 1.5  # if the blend removes more, signal is among it


class Suitability(Enum):
    """How well a model suits the input."""

    GOOD = auto()
    STALE = auto()
    """A new model would do better."""
    WRONG = auto()
    """The noise has gone, so nothing that came before is worth learning from."""


@dataclass(frozen=True, eq=False)
class StreamModel:
    """Equal stretches give the same model, so a saved stream stores only the stretch."""

    scale: Scale
    floor: Floor
    layers: list[Layer]
    length: int
    usual_room: Array
    """What `_room` gives on the stretch itself, since no floor is exact."""

    @classmethod
    def of(cls, stretch: Array) -> "StreamModel":
        scale = Scale.of(stretch)
        x = repair_spikes(scale.apply(stretch))[0]
        floor = Noise.measure(x).typical
        if not floor.deviation:
            return cls(scale, floor, [], len(x), np.ones(1))
        y = floor.whiten(x)
        return cls(scale, floor, learn_layers(y[None], SPARSE_SHAPES)[0], len(x), np.clip(_room(floor, x, y), 1e-9, 1))

    def cleaned(self, samples: Array) -> tuple[Array, Suitability]:
        """The last `CHECKED` or more of `samples`: cleaned, or as they came where that might remove signal."""
        x = repair_spikes(self.scale.apply(samples))[0]
        live = np.flatnonzero(~dead_samples(x))
        if not self.layers or len(live) < max(self.layers[-1].window, len(_FRAME)):
            return self.scale.undo(x), Suitability.STALE
        floor, room = self.floor, _TOO_LITTLE
        if floor.steady:
            y = floor.whiten(x[live[-_WINDOW:]])
            room = self._room_at_end(floor, x[live], y)
        if measured_anew := room >= _GONE and (room < _TOO_LITTLE or not floor.steady):
            floor = Noise.measure(x[live]).typical
            y = floor.whiten(x[live]) if floor.deviation else x
            room = self._room_at_end(floor, x[live], y) if floor.deviation else 0
        if room < _TOO_LITTLE:
            return samples, Suitability.WRONG if room < _GONE else Suitability.STALE
        shown = blender_input(y[None], [self.layers], self.length)
        noise = blended_noise(shown, wanted=CHECKED if floor.steady else None)[0]
        if np.square(noise[-CHECKED:]).mean() > _TOO_MUCH:
            return samples, Suitability.STALE
        x[live[-len(noise) :]] -= floor.restore(noise)
        unexplained = np.square(shown[0, 1:-2]).mean(axis=1).min() > _UNEXPLAINED
        return self.scale.undo(x), Suitability.STALE if unexplained or (
            measured_anew and self.floor.steady
        ) else Suitability.GOOD

    def _room_at_end(self, floor: Floor, x: Array, y: Array) -> float:
        newest = x[-CHECKED:] if floor.steady else x  # a changing level is tied to the places in `x`
        return float((_room(floor, newest, y[-CHECKED:]) / self.usual_room).min())


def _room(floor: Floor, x: Array, y: Array) -> Array:
    """The shares of the floor's power that fit in each band of the whitened `y`, and in the steps of `x`."""
    power = periodograms(y, _FRAME, 2 * len(y) // len(_FRAME) - 1).mean(axis=0)
    return np.append(power[1:].reshape(_BANDS, -1).mean(axis=1), floor.share_in(x) ** 2)
