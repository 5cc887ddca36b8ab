"""The default denoiser as a stream."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.containers import unpack
from stillwave.core.defects import dead_samples
from stillwave.core.errors import InputError, check_count, check_positive
from stillwave.core.notes import Option
from stillwave.core.parallel import serial_blas
from stillwave.core.scaling import Scale, bridge
from stillwave.core.state import State
from stillwave.denoising.auto import blended_noise, learn_layers
from stillwave.denoising.layers import Layer
from stillwave.denoising.streaming import BlockStream
from stillwave.noise.floor import Floor
from stillwave.noise.measurement import Noise
from stillwave.noise.spikes import repair_spikes

_LATENCY = 1024
_SHORTEST_TRAINING = 256
_LONGEST_TRAINING = 2**16
_CONTEXT = 4096  # the newest samples, which are denoised afresh at every hop


@dataclass(frozen=True, eq=False)
class _Fitted:
    """The model fitted to one stretch. Equal stretches give the same, so a saved stream stores only the stretch."""

    scale: Scale
    floor: Floor
    layers: list[Layer]
    learned_from: int

    @classmethod
    def of(cls, training: Array) -> "_Fitted":
        scale = Scale.of(training)
        x = repair_spikes(scale.apply(training))[0]
        floor = Noise.measure(x).typical
        layers = learn_layers(floor.whiten(x)) if floor.deviation else []
        return cls(scale, floor, layers, len(x))

    def cleaned(self, samples: Array) -> Array:
        x = repair_spikes(self.scale.apply(samples))[0]
        live = ~dead_samples(x)
        if self.layers and len(x[live]) >= self.layers[-1].window:
            floor = self.floor if self.floor.steady else Noise.measure(x[live]).typical
            if floor.deviation:
                x[live] -= floor.restore(blended_noise(floor.whiten(x[live]), self.layers, self.learned_from)[0])
        return self.scale.undo(x)


class Denoiser(BlockStream):
    """Takes random noise and spikes out of one live channel. Make one with `fit`.

    It goes on learning from its input, often at first and in the end every 65,536 samples.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> live = sw.Denoiser.fit(noisy[:2000], 360)
    >>> live.process(noisy[:480]).shape
    (480,)
    """

    kind = "live denoiser"

    def __init__(self, first: Array, fs: float | None, latency: int) -> None:
        self._first, self.fs, self._latency = first, fs, check_count("latency", latency, 16, _LATENCY)
        self._hop = 3 * self._latency // 4
        super().__init__()

    @classmethod
    def fit(cls, first_stretch: Any, fs: float | None = None, *, latency: int = _LATENCY) -> Self:
        """Learn the signal and its noise from the start of a stream.

        Parameters
        ----------
        first_stretch : array
            One real channel. It is not itself cleaned: pass it to `process` too.
        fs : float, optional
            The sampling rate in hertz.
        latency : int
            In samples. A shorter one costs time in proportion, and some quality.

        Returns
        -------
        Denoiser
        """
        given = unpack(first_stretch, fs, name="first_stretch")
        if len(given.rows) != 1 or given.rows[0].dtype.kind == "c":
            raise InputError(
                Option("first_stretch"),
                f" has {len(given.rows)} channel(s) of {given.rows[0].dtype}; "
                "give one real channel, and fit a Denoiser for each",
            )
        row = given.rows[0].astype(float)
        row = bridge(row)[~dead_samples(row, np.isnan(row))][-_LONGEST_TRAINING:]
        if len(row) < _SHORTEST_TRAINING or not np.ptp(row):
            raise InputError(
                Option("first_stretch"),
                f" has {len(row)} samples that are neither flat nor missing; "
                f"give at least {_SHORTEST_TRAINING}, and better some thousands",
            )
        stream = cls(row, given.rates[0], latency)
        with serial_blas:
            stream._model()
        return stream

    @property
    def latency(self) -> int:
        return self._latency

    def _fresh(self) -> dict[str, Array]:
        self._fitted: _Fitted | None = None
        training = np.pad(self._first, (_LONGEST_TRAINING - len(self._first), 0))
        return {
            "seen": np.zeros(1, np.int64),
            "training_length": np.array([len(self._first)]),
            "training": training,
            "history": np.zeros(_LONGEST_TRAINING),
            "waiting": np.zeros(self._hop),
            "ready": np.zeros(self._hop),
        }

    def _model(self) -> _Fitted:
        if self._fitted is None:
            training_length = check_count(
                "the length of the training stretch", self._memory["training_length"][0], _SHORTEST_TRAINING
            )
            self._fitted = _Fitted.of(self._memory["training"][-training_length:])
        return self._fitted

    def _advance(self, samples: Array) -> Array:
        memory, output, done = self._memory, np.empty(len(samples)), 0
        while done < len(samples):
            at = memory["seen"][0] % self._hop
            count = min(self._hop - at, len(samples) - done)
            memory["waiting"][at : at + count] = samples[done : done + count]
            output[done : done + count] = memory["ready"][at : at + count]
            memory["seen"] += count
            done += count
            if at + count == self._hop:
                self._step(int(memory["seen"][0]))
        return output

    def _beyond_the_end(self) -> Array:
        """A mirror image: a held value would be a flat stretch, and so keep the last sample's noise."""
        seen = self._memory["seen"][0]
        known = np.append(self._memory["history"], self._memory["waiting"][: seen % self._hop])[-max(seen, 1) :]
        return np.pad(known, (0, self._latency), "reflect")[len(known) :]

    def _step(self, seen: int) -> None:
        """With one more hop of input, clean the hop that is to go out next."""
        history = self._after("history", self._memory["waiting"])[-_LONGEST_TRAINING:]
        if self._time_to_refit(seen):
            training = history[-seen:][~dead_samples(history[-seen:])]
            if 2 * len(training) > min(seen, _LONGEST_TRAINING):
                self._memory["training"][-len(training) :], self._memory["training_length"][:] = training, len(training)
                self._fitted = None
        recent = history[-min(seen, _CONTEXT) :]
        recent = np.pad(recent, (max(_LATENCY - len(recent), 0), 0), "reflect")
        self._memory["ready"][:] = self._model().cleaned(recent)[-self._latency :][: self._hop]

    def _time_to_refit(self, seen: int) -> bool:
        # The first stretch is never joined to the input, which may repeat it: its noise would then pass for signal.
        period = min(1 << (seen.bit_length() - 3), _LONGEST_TRAINING)
        return seen % period < self._hop and seen > 1.1 * min(len(self._first), _LONGEST_TRAINING / 2)

    def _definition(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"fs": self.fs, "latency": self._latency}, {"first": self._first}

    @classmethod
    def _defined_by(cls, state: State) -> Self:
        first, fs = state.arrays["first"], state.settings["fs"]
        if first.ndim != 1 or not _SHORTEST_TRAINING <= len(first) <= _LONGEST_TRAINING or not np.isfinite(first).all():
            raise ValueError("its first stretch is not one that fit accepts")
        return cls(first.astype(float), fs and check_positive("fs", fs), state.settings["latency"])
