"""Separation through saturating sensors, kept only where held-out samples favour it."""

from dataclasses import dataclass, replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.separation.evidence import SAMPLE, by_shape, entanglement
from stillwave.separation.heldout import Split
from stillwave.separation.linear import Linear
from stillwave.separation.method import Matrix, Mixture, SeparateMethod, Unmixing, thinned
from stillwave.separation.network import Bent, Cascade
from stillwave.separation.saturation import polish, search, within_bounds

MOST_SOURCES = 8
SAMPLES_A_SOURCE = 100

_SEARCHED, _POLISHED = 2048, 4096  # samples
_ENTANGLED = 4.0  # standard deviations; with less, linear ICA has left nothing to explain
_LEAST_GAIN, _DECISIVE = 0.02, 0.5  # nats a source


@dataclass(frozen=True)
class Nonlinear(SeparateMethod):
    """Undoes saturation between two mixings, x = V F(U s), for 2 to 8 sources.

    On a linear mixture the network would distort the sources, so linear ICA is returned unless held-out samples
    favour the network.

    Parameters
    ----------
    force : bool
        Return the network regardless.

    Examples
    --------
    >>> x = [[1, 0.6], [0.4, 1]] @ np.random.default_rng(0).laplace(size=(2, 2000))
    >>> result = sw.separate(x, method=sw.separation.Nonlinear())
    """

    force: bool = False

    def run(self, mixture: Mixture) -> Unmixing:
        white = mixture.white
        check_size("nonlinear", white)
        if self.force:
            return _finished(search(within_bounds(white, _SEARCHED)), white, {})
        fit = challenge(Linear().run(mixture), white)
        if fit.settings["model"] == "nonlinear":
            return fit
        note = "No saturation was found, so this is linear ICA. The setting force overrules that."
        return replace(fit, notes=(note,))


def check_size(method: str, white: Array) -> None:
    count, length = white.shape
    if count > MOST_SOURCES:
        raise InputError(
            f"x holds {count} sources, and {method} takes at most {MOST_SOURCES}; choose channels, set sources, "
            "or use the method linear"
        )
    if length < SAMPLES_A_SOURCE * count:
        raise InputError(
            f"x has {length} usable samples, and {method} needs {SAMPLES_A_SOURCE * count} for {count} sources; "
            "give a longer record, or use the method linear"
        )


def challenge(linear: Unmixing[Matrix], white: Array) -> Unmixing:
    """The network, if it makes the sources less dependent on samples that it has not seen; or else `linear`."""
    rows, sample = linear.unmixer.rows, thinned(white, SAMPLE)
    before = entanglement(rows @ sample)
    if before < _ENTANGLED:
        return replace(linear, settings={**linear.settings, "model": "linear"})
    split = Split.of(white)
    network = search(within_bounds(split.training, _SEARCHED))
    jacobian = network.log_jacobian(split.unseen) - float(np.linalg.slogdet(rows)[1])
    gain, gain_over_time = split.gains(rows @ split.unseen, network.outputs(split.unseen), jacobian)
    evidence = {"nonlinear_gain": round(gain, 3), "nonlinear_gain_over_time": round(gain_over_time, 3)}
    if gain > _LEAST_GAIN and gain_over_time > (-_DECISIVE if before > 5 * _ENTANGLED else 0):
        fit = _finished(network, white, evidence)
        # Prediction of very smooth sources hangs on tiny errors, so a small loss there yields if all dependence ends.
        limit, slack = (min(0.6 * before, before - 2), 0.25) if gain_over_time > 0 else (_ENTANGLED, 0.1)
        freer = (
            entanglement(fit.unmixer.unmix(sample)) < limit and fit.reliability.min() > linear.reliability.min() - slack
        )
        if freer or min(gain, gain_over_time) > _DECISIVE:
            return fit
    return replace(linear, settings={**linear.settings, "model": "linear", **evidence})


def _finished(network: Cascade, white: Array, evidence: dict[str, float]) -> Unmixing:
    fit = assess(polish(network, within_bounds(white, _POLISHED)), white)
    return replace(fit, settings={"model": "nonlinear", **evidence}, notes=("Saturation was undone.", *fit.notes))


def assess(network: Cascade, white: Array) -> Unmixing:
    """The evidence on a trained network. A source that has a sensor to itself cannot be told from its distortion."""
    unmixer, sample = Bent.of(network, thinned(white, 2**18)), thinned(white, SAMPLE)
    fit, count = by_shape(unmixer, white), len(white)
    hidden = network.hidden(sample)
    heard = np.corrcoef(hidden, unmixer.unmix(sample))[:count, count:] ** 2
    bending = 1 - np.diag(np.corrcoef(network.layers[0].matrix @ sample, hidden), count) ** 2
    doubt = np.where(heard > 0.98, bending[:, None], 0).max(axis=0)
    if doubt.max() < 0.02:
        return fit
    note = "A sensor hears one source almost alone, so the shape of that source may be distorted; see reliability."
    return replace(fit, leak=fit.leak + np.diag(doubt), notes=(note,))
