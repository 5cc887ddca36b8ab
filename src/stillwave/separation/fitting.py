"""Fits a method to the channels: screening, whitening, the order of the sources, and the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.events import ChannelEvents
from stillwave.data.recording import Axis
from stillwave.separation.evidence import SAMPLE, excerpts
from stillwave.separation.method import Mixture, SeparateMethod, Unmixer, standardised, thinned
from stillwave.separation.result import Held, Separated
from stillwave.separation.screening import SPIKES, TRAIN, Screen, screen
from stillwave.separation.separator import Fitted
from stillwave.separation.verdict import SOUND, judge
from stillwave.separation.whitening import Whitening


@dataclass(frozen=True, eq=False)
class Request:
    """The checked arguments of `separate`."""

    x: Array
    fs: float | None
    name: str
    method: SeparateMethod
    count: int | None
    held: Held
    left_out: Array
    """True at the samples that are to stay out of the fit."""
    types: Sequence[str]
    """Of the channels, where the container tells them apart."""
    axis: Axis | None
    events: Sequence[ChannelEvents]


class Fit(NamedTuple):
    result: Separated
    separator: Fitted
    doubts: list[str]
    """The notes on sources that are not cleanly apart."""


def fit(request: Request) -> Fit:
    screened = screen(request.x, request.held.names, request.left_out)
    first = _fit(request, screened)
    if not first.result.ok and screened.left_out[SPIKES] >= TRAIN:  # they may be all that the sources are
        second = _fit(request, screen(request.x, request.held.names, request.left_out, keep_spikes=True))
        if second.result.reliability.min() > SOUND:
            return second
    return first


def _fit(request: Request, screened: Screen) -> Fit:
    x, held = request.x, request.held
    whitening = Whitening.of(screened, request.count)
    white = whitening.apply(x, np.eye(len(whitening.forward)), np.float32)
    mixture = Mixture(
        white if screened.usable.all() else white.compress(screened.usable, axis=1), whitening.sensors, request.fs
    )
    unmixing = request.method.run(mixture)
    order, signs, gains = _arrangement(unmixing.unmixer, mixture)
    del mixture, white  # their memory is needed for the sources
    separator = Fitted(whitening, unmixing.unmixer.arranged(order, signs))
    found = separator.sources(x)
    pairs = np.ix_(order, order)
    ok, summary, doubts = judge(unmixing.leak[pairs], unmixing.dependence[pairs], unmixing.alike)
    left_out = _what_was_left_out(request, screened, len(found))
    result = Separated(
        sources=found,
        reliability=unmixing.reliability[order],
        mixing=whitening.in_units(gains[:, order] * signs),
        labels=(None,) * len(found),
        ok=ok,
        summary=summary,
        notes=(*held.notes, *doubts, *unmixing.notes, *left_out),
        method=unmixing.method or request.name,
        settings={"sources": len(found), "samples_fitted": int(np.count_nonzero(screened.usable)), **unmixing.settings},
        fs=request.fs,
        _events=request.events,
        _separator=separator,
        _held=held,
    )
    return Fit(result, separator, doubts)


def _arrangement(unmixer: Unmixer, mixture: Mixture) -> tuple[Array, Array, Array]:
    """The order and signs of the sources, and their gains into the white rows.

    The source that explains most of the standardised channels comes first. A skewed source has its peaks upward,
    and any other is positive in the channel where it is strongest.
    """
    white = thinned(mixture.white, SAMPLE // 2) if unmixer.instantaneous else excerpts(mixture.white, 2**16, 2**19)
    sources = unmixer.unmix(white)
    gains = np.linalg.lstsq(sources.astype(float) @ sources.T, sources.astype(float) @ white.T)[0].T
    loadings = mixture.sensors @ gains
    strongest = loadings[np.abs(loadings).argmax(axis=0), np.arange(len(sources))]
    unit = standardised(sources)
    skew = np.einsum("it,it->i", unit * unit, unit) / unit.shape[1]
    order = np.argsort(-(loadings**2).sum(axis=0), kind="stable")
    return order, np.where(np.where(np.abs(skew) > 1, skew, strongest) < 0, -1.0, 1.0)[order], gains


def _what_was_left_out(request: Request, screened: Screen, found: int) -> list[str]:
    notes, names = [], request.held.names
    if flat := [name for name, varies in zip(names, screened.varying, strict=True) if not varies]:
        notes.append(f"Constant or empty channels were left out: {', '.join(flat)}.")
    if request.count is None and found < (varying := np.count_nonzero(screened.varying)):
        notes.append(f"The {varying} channels hold only {found} different signals; the rest are copies or sums.")
    if counts := [f"{count:,} {kind}" for kind, count in screened.left_out.items() if count]:
        notes.append(f"Samples left out of the fit: {', '.join(counts)}.")
    return notes
