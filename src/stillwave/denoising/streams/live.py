"""The default denoiser as a stream."""

from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_count, check_positive
from stillwave.core.kinds import spelling
from stillwave.core.notes import Option
from stillwave.core.parallel import serial_blas
from stillwave.core.state import State
from stillwave.data.containers import unpack
from stillwave.data.defects import dead_samples
from stillwave.denoising.streams.base import BlockStream
from stillwave.denoising.streams.model import CHECKED, CONTEXT, StreamModel, Suitability
from stillwave.denoising.table import KINDS
from stillwave.dsp.scaling import bridge
from stillwave.noise.spikes import WIDEST

_LATENCY = 1024
_LOOKAHEAD = 64  # the fewest samples that follow one that goes out. Twice as many gain under 0.1 dB.
_SHORTEST_TRAINING = 256
_LONGEST_TRAINING = 2**16
_LONGEST_WAIT = 2**18  # samples after which even a model that still suits is renewed
_FIRST_RELEARNING = 1024  # samples after a change, from which it learns again


class Denoiser(BlockStream):
    """Takes random noise out of one live channel. Make one with `fit`.

    It goes on learning from its input, often at first and in the end every 262,144 samples. Where what it has learned
    no longer fits, it lets the input through until it has learned again.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> live = sw.Denoiser.fit(noisy[:2000], 360)
    >>> live.process(noisy[:480]).shape
    (480,)
    """

    kind = "live denoiser"

    def __init__(
        self, first: Array, fs: float | None, latency: int, spikes: int | None, hop: int | None = None
    ) -> None:
        self._spikes = spikes if spikes is None else check_count("spikes", spikes, 0, WIDEST)
        self._first, self.fs, self._latency = first, fs, check_count("latency", latency, 16, _LATENCY)
        usual_hop = max(3 * self._latency // 4, self._latency - _LOOKAHEAD)
        self._hop = check_count("hop", usual_hop if hop is None else hop, 1, self._latency)
        super().__init__()

    @classmethod
    def fit(
        cls,
        first_stretch: Any,
        fs: float | None = None,
        *,
        kind: str | None = None,
        latency: int | None = None,
        spikes: bool | int = False,
    ) -> BlockStream:
        """Learn the signal and its noise from the start of a stream.

        Parameters
        ----------
        first_stretch : array
            One real channel. It is not itself cleaned: pass it to `process` too.
        fs : float, optional
            The sampling rate in hertz.
        kind : {"speech"}, optional
            Take out the noise that goes on in the pauses, of any colour. This needs `fs`, and is 32 ms late.
        latency : int, optional
            In samples: 1,024 by default. A shorter one costs time in proportion, and some quality.
        spikes : bool or int
            Repair spikes. A number is the widest, in samples. By default they pass untouched.

        Returns
        -------
        Denoiser, or a stream with the same interface
        """
        given = unpack(first_stretch, fs, name="first_stretch").readings("first_stretch")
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
        if kind is not None:
            streams = {name: each.stream for name, each in KINDS.items() if each.stream}
            if spelling(str(kind)) not in streams:
                raise InputError(Option("kind"), f" is {kind!r}, but a stream takes only {', '.join(streams)}")
            if spikes or latency is not None:
                extra = Option("spikes" if spikes else "latency")
                raise InputError("a stream of ", Option("kind", kind), " has its own settings; leave out ", extra)
            return resolve_name(streams[spelling(kind)])(row, given.rates[0])
        widest = WIDEST * spikes if isinstance(spikes, bool | np.bool_) else spikes or 0
        stream = cls(row, given.rates[0], _LATENCY if latency is None else latency, widest)
        stream._model()
        return stream

    @property
    def latency(self) -> int:
        return self._latency

    def _fresh(self) -> dict[str, Array]:
        self._learned: StreamModel | None = None
        training = np.pad(self._first, (_LONGEST_TRAINING - len(self._first), 0))
        return {
            "seen": np.zeros(1, np.int64),
            "changed_at": np.zeros(1, np.int64),
            "learned_at": np.zeros(1, np.int64),
            "training_length": np.array([len(self._first)]),  # 0 while the input is let through
            "training": training,
            "history": np.zeros(_LONGEST_TRAINING),
            "waiting": np.zeros(self._hop),
            "ready": np.zeros(self._hop),
        }

    def _model(self) -> StreamModel | None:
        if self._learned is None and (length := self._memory["training_length"][0]):
            check_count("the length of the training stretch", length, _SHORTEST_TRAINING)
            with serial_blas:
                self._learned = StreamModel.of(self._memory["training"][-length:], self._spikes)
        return self._learned

    def _advance(self, samples: Array) -> Array:
        memory, output, done = self._memory, np.empty(len(samples)), 0
        while done < len(samples):
            at = memory["seen"].item() % self._hop
            count = min(self._hop - at, len(samples) - done)
            memory["waiting"][at : at + count] = samples[done : done + count]
            output[done : done + count] = memory["ready"][at : at + count]
            memory["seen"][0] += count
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
        memory, history = self._memory, self._memory["history"]
        history[: -self._hop], history[-self._hop :] = history[self._hop :], memory["waiting"]
        recent, fit = history[-min(seen - memory["changed_at"][0] + self._latency, seen, CONTEXT) :], Suitability.STALE
        if len(recent) < CHECKED:
            recent = np.pad(recent, (CHECKED - len(recent), 0), "reflect")
        if model := self._model():
            recent, fit = model.cleaned(recent)
        memory["ready"][:] = recent[-self._latency :][: self._hop]
        if fit is Suitability.WRONG and seen >= CHECKED:
            memory["changed_at"][:] = memory["learned_at"][:] = seen
            memory["training_length"][:], self._learned = 0, None
        elif self._time_to_learn(seen, fit):
            self._choose_training(seen)

    def _time_to_learn(self, seen: int, fit: Suitability) -> bool:
        """Each time that there is twice as much to learn from, or sooner where the last model has gone stale."""
        length, waited = self._memory["training_length"][0], seen - self._memory["learned_at"][0]
        if fit is not Suitability.GOOD:
            return waited >= max(length // 4, _FIRST_RELEARNING)
        # The first stretch is never joined to the input, which may repeat it: its noise would then pass for signal.
        due = max(length, _FIRST_RELEARNING) if length < _LONGEST_TRAINING else _LONGEST_WAIT
        return waited >= due and seen >= 2 * length

    def _choose_training(self, seen: int) -> None:
        memory = self._memory
        training = memory["history"][memory["changed_at"][0] - seen :]
        training = training[~dead_samples(training)]
        memory["learned_at"][:] = seen
        if len(training) >= max(memory["training_length"][0] // 4, _SHORTEST_TRAINING):
            memory["training"][-len(training) :], memory["training_length"][:] = training, len(training)
            self._learned = None

    def _definition(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"fs": self.fs, "latency": self._latency, "spikes": self._spikes}, {"first": self._first}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        never = np.zeros(1, np.int64)  # the first release kept neither time
        times = {"memory.changed_at": never, "memory.learned_at": never}
        stream = super()._from_state(replace(state, arrays=times | dict(state.arrays)))
        if not 0 <= stream._memory["changed_at"][0] <= stream._memory["seen"][0]:
            raise ValueError("its last change lies outside its input")
        return stream

    @classmethod
    def _defined_by(cls, state: State) -> Self:
        first, fs, hop = state.arrays["first"], state.settings["fs"], len(state.arrays["memory.ready"])
        if first.ndim != 1 or not _SHORTEST_TRAINING <= len(first) <= _LONGEST_TRAINING or not np.isfinite(first).all():
            raise ValueError("its first stretch is not one that fit accepts")
        return cls(
            first.astype(float),
            fs and check_positive("fs", fs),
            state.settings["latency"],
            state.settings.get("spikes"),
            hop,
        )
