"""Chooses a separation method on evidence from samples that its fit did not see."""

from dataclasses import dataclass, replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.separation import nonlinear
from stillwave.separation.evidence import coherence, dependence, excerpts
from stillwave.separation.heldout import Split
from stillwave.separation.linear import Linear
from stillwave.separation.method import Fit, Matrix, Mixture, inverse_root
from stillwave.separation.sobi import Sobi

_DOUBTFUL = 0.01  # leak, or power in common over time, that makes a second opinion worth having
_AUDIO = 4000  # Hz
_ECHOING, _LEAST_FOR_A_ROOM = 0.03, 16_000


@dataclass(frozen=True)
class Auto:
    """Linear ICA, unless held-out samples show that sobi, nonlinear or convolutive does better."""

    def fit(self, mixture: Mixture) -> Fit:
        white, (count, length) = mixture.white, mixture.white.shape
        linear = replace(Linear().fit(mixture), method="linear")
        if length < nonlinear.SAMPLES_A_SOURCE * count:
            return linear
        if room := _room(linear, mixture):
            return room
        fit = _by_spectra(linear, white) or linear
        if count > nonlinear.MOST_SOURCES:
            return fit
        fit = nonlinear.challenge(fit, white)
        return replace(fit, method=fit.method or "nonlinear")


def _room(linear: Fit, mixture: Mixture) -> Fit | None:
    """Filters, where the linear sources are delayed copies of each other and filters undo most of that."""
    white = mixture.white
    if (mixture.fs or _AUDIO) < _AUDIO or white.shape[1] < _LEAST_FOR_A_ROOM or linear.dependence.max() < _ECHOING:
        return None
    from stillwave.separation import convolutive  # SciPy's FFT is slow to import

    if len(white) > convolutive.MOST_SOURCES or coherence(linear.unmixer.unmix(excerpts(white))).max() < _ECHOING:
        return None
    split = Split.of(white, block=2**15)
    filters, leak = convolutive.Convolutive().filters(replace(mixture, white=split.training))
    before, after = (dependence(unmixer, split.unseen).sum() for unmixer in (linear.unmixer, filters))
    print("room", before, after, leak.max())
    if after > before / 2 or leak.max() > 0.1:
        return None
    note = "The channels hear the sources with delays or echoes, so they were separated by filters."
    return replace(convolutive.Convolutive().fit(mixture), method="convolutive", notes=(note,))


def _by_spectra(linear: Fit, white: Array) -> Fit | None:
    """SOBI on the sources that their densities left coherent or confused, if it does better on them."""
    assert isinstance(linear.unmixer, Matrix)
    if max(linear.leak.max(), linear.dependence.max()) <= _DOUBTFUL:
        return None
    rows, sample = linear.unmixer.rows, excerpts(white, 4096, 2**16)
    coherent = coherence(rows @ excerpts(white)).max(axis=1) > _DOUBTFUL
    confused = linear.leak.max(axis=1) > _DOUBTFUL
    for chosen, must_decohere in ((coherent | confused, True), (confused, False)):
        part = rows[chosen]
        if len(part) > 1 and _spectra_win(part, sample, must_decohere):
            entry = inverse_root(part @ part.T) @ part
            rotation, part_leak = Sobi().rotation(Matrix(entry).unmix(white))
            rows, leak = rows.copy(), linear.leak.copy()
            rows[chosen], leak[np.ix_(chosen, chosen)] = rotation @ entry, part_leak
            note = f"{len(part)} of the {len(rows)} sources were told apart by their spectra."
            alike = "are Gaussian with the same spectrum, or the record is too short"
            return Fit(Matrix(rows), leak, dependence(Matrix(rows), white), alike, notes=(note,), method="sobi")
    return None


def _spectra_win(rows: Array, white: Array, must_decohere: bool) -> bool:
    """Real sources often stay coherent whatever is done. SOBI may overrule a clear answer only if it ends that."""
    sources, whitener = rows @ white, inverse_root(rows @ rows.T)
    split = Split.of(sources, block=2048, most_held=8)
    turn = Sobi().rotation((whitener @ split.training).astype(np.float32))[0] @ whitener
    if must_decohere and coherence(turn @ sources).sum() >= coherence(sources).sum() / 3:
        return False
    gain = split.gains(split.unseen, turn @ split.unseen, np.linalg.slogdet(turn)[1])[1]
    return gain > 0.4 / np.sqrt(split.unseen.shape[1])
