"""Chooses a separation method on evidence from samples that its fit did not see."""

from dataclasses import dataclass, replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.separation import nonlinear
from stillwave.separation.convolutive import MOST_SOURCES, Convolutive
from stillwave.separation.evidence import dependence, excerpts
from stillwave.separation.heldout import Split
from stillwave.separation.linear import Linear
from stillwave.separation.method import Matrix, Mixture, SeparateMethod, Unmixing, inverse_root, unit_rows
from stillwave.separation.sobi import Sobi
from stillwave.separation.verdict import DEPENDENT

_DOUBTFUL = 0.01  # a leak that makes a second opinion worth having
_BY_CHANCE = 0.4  # nats, over the root of the number of held-out samples
_FILTERED_FROM = 2000  # samples a source


@dataclass(frozen=True)
class Auto(SeparateMethod):
    """Linear ICA, unless held-out samples show that sobi, nonlinear or convolutive does better.

    Examples
    --------
    >>> x = [[1, 0.6], [0.4, 1]] @ np.random.default_rng(0).laplace(size=(2, 2000))
    >>> result = sw.separate(x, method=sw.separation.Auto())
    """

    def run(self, mixture: Mixture) -> Unmixing:
        white, (count, length) = mixture.white, mixture.white.shape
        linear = replace(Linear().run(mixture), method="linear")
        if length < nonlinear.SAMPLES_A_SOURCE * count:
            return linear
        fit = _by_spectra(linear, white) or linear
        fit = _by_steps(fit, white) or fit
        if count <= nonlinear.MOST_SOURCES:
            fit = nonlinear.challenge(fit, white)
            if fit.settings["model"] == "nonlinear":
                return replace(fit, method="nonlinear")
        return _by_filters(fit, mixture) or fit


def _by_spectra(linear: Unmixing[Matrix], white: Array) -> Unmixing[Matrix] | None:
    """SOBI on the sources that their densities left confused, if it does better on them."""
    rows, leak = linear.unmixer.rows.copy(), linear.leak.copy()
    chosen = leak.max(axis=1) > _DOUBTFUL
    if np.count_nonzero(chosen) < 2:
        return None
    whitener = inverse_root(rows[chosen] @ rows[chosen].T)
    split = Split.of(rows[chosen] @ excerpts(white, 4096, 2**16), block=2048, most_held=8)
    rotation, left = Sobi().rotation((whitener @ split.training).astype(np.float32))
    turn, chance = rotation @ whitener, _BY_CHANCE / np.sqrt(split.unseen.shape[1])
    gain = split.gains(split.unseen, turn @ split.unseen, np.linalg.slogdet(turn)[1])[1]
    if gain < (-chance if left.max() < _DOUBTFUL else chance):  # where spectra leave no doubt, a draw is enough
        return None
    entry = whitener @ rows[chosen]
    rotation, leak[np.ix_(chosen, chosen)] = Sobi().rotation(Matrix(entry).unmix(white))
    rows[chosen] = rotation @ entry
    note = f"{len(entry)} of the {len(rows)} sources were told apart by their spectra."
    alike = "are Gaussian with the same spectrum, or the record is too short"
    return Unmixing(Matrix(rows), leak, dependence(Matrix(rows), white), alike, notes=(note,), method="sobi")


def _by_steps(linear: Unmixing[Matrix], white: Array) -> Unmixing[Matrix] | None:
    """ICA on the steps from sample to sample, which can be independent where drifts or locked rhythms are not."""
    if max(linear.leak.max(), linear.dependence.max()) < DEPENDENT:
        return None
    steps = np.diff(excerpts(white, 4096, 2**15))
    whitener = inverse_root((steps @ steps.T).astype(float) / steps.shape[1])
    fit = Linear().run(Mixture(Matrix(whitener).unmix(steps), whitener))
    if fit.leak.max() >= DEPENDENT or fit.dependence.max() >= max(DEPENDENT, linear.dependence.max()):
        return None
    rows, split = unit_rows(fit.unmixer.rows @ whitener), Split.of(white)
    jacobian = np.linalg.slogdet(rows)[1] - np.linalg.slogdet(linear.unmixer.rows)[1]
    gain = split.gains(linear.unmixer.unmix(split.unseen), rows @ split.unseen, jacobian)[1]
    if gain < (0.02 if fit.dependence.max() < DEPENDENT else 0.15):
        return None
    note = "The sources drift or repeat together, so they were told apart by their steps from sample to sample."
    return replace(fit, unmixer=Matrix(rows), settings={"fitted_on": "steps"}, notes=(note,), method="linear")


def _by_filters(linear: Unmixing, mixture: Mixture) -> Unmixing | None:
    """Filters, where the linear sources remain dependent and filters undo most of that."""
    white = mixture.white
    if linear.dependence.max() < DEPENDENT or len(white) > MOST_SOURCES or white.shape[1] < _FILTERED_FROM * len(white):
        return None
    split = Split.of(white, block=2**15, most_held=8)
    filters, leak = Convolutive().filters(replace(mixture, white=split.training))
    before, after = (dependence(unmixer, split.unseen).sum() for unmixer in (linear.unmixer, filters))
    if after >= before / 2 or leak.max() > 0.1:
        return None
    note = "The channels hear the sources with delays or echoes, so they were separated by filters."
    return replace(Convolutive().run(mixture), method="convolutive", notes=(note,))
