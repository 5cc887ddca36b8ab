"""The four networks of Hernández Montero and Falcón Urquiaga (1999), trained on clean examples plus noise."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from stillwave.adaptive.lms import LMS
from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_count, check_number, check_positive
from stillwave.core.parallel import serial_blas
from stillwave.core.state import Saveable, State
from stillwave.denoising.method import DenoiseMethod, Estimate, Trace
from stillwave.denoising.published.examples import Examples, noise_examples, rates_differ, training_pairs
from stillwave.denoising.streams.base import BlockStream
from stillwave.dsp.scaling import Scale
from stillwave.nets.fir import Network
from stillwave.nets.training import fit

NETWORKS = {"fir-mlp": 13, "mlp": 25, "lms": 25, "average": 5}
"""Each kind of network, with its default number of taps."""

_BATCH = 4096
_MOST_WEIGHTS = 10**6


@dataclass(frozen=True, eq=False)
class Model(DenoiseMethod, Saveable):
    """A network from `train`. It knows the signal that it was trained on, and may invent it in any other."""

    network: Network = field(repr=False)
    scale: Scale
    """The level of the noisy training input, in its units."""
    lookahead: int
    fs: float | None = None

    kind: ClassVar[str] = "trained model"
    handles_spikes: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_count("lookahead", self.lookahead, 0, self.network.span - 1)
        if self.network.weights[0].shape[1] != 1 or len(self.network.weights[-1]) != 1:
            raise InputError("the network has several inputs or outputs; a model needs one of each")

    def estimate(self, trace: Trace) -> Estimate:
        self._check_rate(trace.fs)
        # The trace in the units of the training, which the network's nonlinearity depends on.
        offset = (trace.scale.offset - self.scale.offset).real
        units = Scale(offset / self.scale.spread, trace.scale.spread / self.scale.spread)
        notes: tuple[str, ...] = ()
        if abs(units.offset) > 2 or not 0.1 < units.spread < 4:
            notes = (
                f"The model was trained on values of {self.scale.offset:.3g} ± {self.scale.spread:.3g}, and these are "
                f"{trace.scale.offset.real:.3g} ± {trace.scale.spread:.3g}, so they were brought to its level.",
            )
            units = Scale(0.0, 1.0)
        # Single precision is nearly twice as fast, and a whole record has no block sizes to be true to.
        network, x = self.network.on(self.network.parameters.astype(np.float32)), units.undo(trace.samples)
        x = np.r_[np.zeros(network.span - 1 - self.lookahead), x, np.full(self.lookahead, x[-1])]
        with serial_blas:
            cleaned = network(x[None])[0]
        return Estimate(units.apply(cleaned), {"span": self.network.span, "lookahead": self.lookahead}, notes)

    def stream(self, fs: float | None = None) -> "ModelStream":
        """This model for live input in the units of its examples. `fs`, where given, is checked against their rate."""
        self._check_rate(fs)
        return ModelStream(self)

    def _state(self) -> State:
        settings = {**asdict(self.scale), "lookahead": self.lookahead, "fs": self.fs}
        return State(self.kind, settings, self.network.arrays())

    @classmethod
    def _from_state(cls, state: State) -> "Model":
        saved = state.settings
        scale = Scale(check_number("offset", saved["offset"]), check_positive("spread", saved["spread"]))
        fs = None if saved["fs"] is None else check_positive("fs", saved["fs"])
        return cls(Network.from_arrays(state.arrays), scale, saved["lookahead"], fs)

    def _check_rate(self, fs: float | None) -> None:
        if rates_differ(fs, self.fs):
            raise InputError(
                f"the model was trained at {self.fs:g} Hz, but this signal is at {fs:g} Hz; "
                "resample the signal, or train a model at its rate"
            )


class ModelStream(BlockStream):
    """A trained model, block by block."""

    kind = "trained model stream"

    def __init__(self, model: Model) -> None:
        self.model = model
        super().__init__()

    @property
    def latency(self) -> int:
        return self.model.lookahead

    def _fresh(self) -> dict[str, Array]:
        return {"past": np.zeros(self.model.network.span - 1)}

    def _advance(self, samples: Array) -> Array:
        scale = self.model.scale
        with serial_blas:
            return scale.undo(self.model.network(self._after("past", scale.apply(samples))[None])[0])

    def _definition(self) -> tuple[dict[str, Any], dict[str, Array]]:
        state = self.model._state()
        return dict(state.settings), dict(state.arrays)

    @classmethod
    def _defined_by(cls, state: State) -> Self:
        return cls(Model._from_state(state))


def train(
    clean: Any,
    noise: Any,
    fs: float | None = None,
    *,
    snr: float | None = None,
    network: str = "fir-mlp",
    taps: int | None = None,
    hidden: int | Sequence[int] = 16,
    lookahead: int | None = None,
    epochs: int = 500,
    seed: int = 0,
) -> Model:
    """Fit a network that takes `noise` out of signals like `clean`.

    Parameters
    ----------
    clean
        Examples of the signal: anything that `denoise` takes, or a list of such. Each channel is one example.
    noise
        A recording of the noise alone; the deviation of white noise; one of `signals.NOISES`, with `snr`;
        or a function of a sample count and a NumPy generator.
    snr
        Brings the noise to this many dB below the examples. Without it, the noise is added as it is.
    network
        One of `NETWORKS`: filters in every layer, in the first only, one linear neuron, or a plain moving average.
    taps
        The length of each filter.
    hidden
        The number of hidden units, or one number for each hidden layer.
    lookahead
        How many later samples an output may use. The default is half the span; 0 is for real time.
    epochs
        Steps of Adam, each on 4,096 samples with fresh noise. `lms` passes once over all that material.

    Returns
    -------
    Model
        A method for `denoise`, which can also `stream` and `save`.

    Examples
    --------
    >>> model = sw.train(sw.signals.ecg(20), 0.1, 360, epochs=20)
    >>> result = sw.denoise(sw.signals.add_noise(sw.signals.ecg(5), 5), 360, method=model)
    """
    if network not in NETWORKS:
        raise InputError(f"there is no network called {network!r}; choose one of {', '.join(NETWORKS)}")
    taps = check_count("taps", NETWORKS[network] if taps is None else taps, 1, 1024)
    widths = [check_count("hidden", units, 1, 1024) for units in np.ravel(hidden).tolist()]
    check_count("the number of hidden layers", len(widths), 1, 16)
    check_count("epochs", epochs, 1, 10**6)
    rng = np.random.default_rng(check_count("seed", seed, 0))
    layer_taps = [taps] + [taps if network == "fir-mlp" else 1] * len(widths)
    channels = [1, *widths, 1]
    check_count(
        "the number of weights", int(np.prod([channels[1:], channels[:-1], layer_taps], 0).sum()), 1, _MOST_WEIGHTS
    )
    span = sum(layer_taps) - len(widths)
    lookahead = check_count("lookahead", (span - 1) // 2 if lookahead is None else lookahead, 0, span - 1)

    examples = Examples.of(clean, fs, "clean")
    batch = max(_BATCH, 8 * span)
    noisy, target = training_pairs(
        examples, noise_examples(noise, snr, examples, rng), span, lookahead, batch * min(epochs, 128), rng
    )
    scale = Scale.of(noisy)
    x, d = scale.apply(noisy)[None], scale.apply(target)[None]
    if network == "average":
        fitted = Network((np.full((1, 1, taps), 1 / taps),), (np.zeros(1),))
    elif network == "lms":
        neuron = LMS(taps, 0.002 / taps, textbook=True)
        neuron.process(np.r_[np.full(span - 1, np.nan), d[0]], x[0])  # it learns nothing from a gap
        fitted = Network((neuron.weights[None, None],), (np.zeros(1),))
    else:
        start = Network.random(channels, layer_taps, seed=rng, dtype=np.float32)
        with serial_blas:
            fitted = fit(
                start,
                x,
                d,
                steps=epochs,
                rate=0.03,
                final_rate=0.001,
                batch=batch,
                loss_gradient=lambda y, wanted: np.where(np.isnan(wanted), 0, y - wanted),
                seed=rng,
                watch=lambda epoch, _: progress.report("training", epoch / epochs),
            )
    # In double precision, how a stream is cut into blocks leaves no trace.
    return Model(fitted.on(fitted.parameters.astype(float)), scale, lookahead, examples.fs)
