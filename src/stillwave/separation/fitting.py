"""Fits a method to the channels: screening, whitening, the order of the sources, and the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.events import ChannelEvents
from stillwave.data.recording import Axis
from stillwave.separation.evidence import SAMPLE, excerpts
from stillwave.separation.method import Matrix, Mixture, SeparateMethod, Unmixer, standardised, thinned
from stillwave.separation.result import Held, Separated
from stillwave.separation.screening import Screen, screen
from stillwave.separation.separator import Fitted
from stillwave.separation.verdict import SOUND, Verdict, judge
from stillwave.separation.whitening import Whitening

_SURE = 0.99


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

    @property
    def rate(self) -> float:
        """For a kind, which has made sure that there is one."""
        assert self.fs
        return self.fs


class Fit(NamedTuple):
    result: Separated
    separator: Fitted
    verdict: Verdict


def fit(request: Request) -> Fit:
    screened, marked = screen(request.x), request.left_out[: request.x.shape[1]]
    screened = replace(screened, usable=screened.usable & ~marked, spikes=screened.spikes[~marked[screened.spikes]])
    _check_samples(request.x, request.held.names, screened)
    first = _fit(request, screened)
    least = first.verdict.reliability.min()
    if screened.spikes_are_shared and least < _SURE:  # they may be all that the sources are
        second = _fit(request, screened.with_spikes())
        if second.verdict.reliability.min() > max(least, SOUND):
            return second
    return first


def _fit(request: Request, screened: Screen) -> Fit:
    x, held = request.x, request.held
    whitening = Whitening.of(x, screened, request.count)
    mixture = Mixture(whitening.usable_samples(x, screened), whitening.sensors, request.fs)
    unmixing = request.method.run(mixture)
    order, signs, gains = _arrangement(unmixing.unmixer, mixture)
    del mixture  # its memory is needed for the sources
    separator = Fitted(whitening, unmixing.unmixer.arranged(order, signs))
    found = separator.sources(x)
    pairs = np.ix_(order, order)
    verdict = judge(unmixing.leak[pairs], unmixing.dependence[pairs], unmixing.alike)
    left_out = _what_was_left_out(request, screened, len(found))
    result = Separated(
        sources=found,
        reliability=verdict.reliability,
        mixing=whitening.in_units(gains[:, order] * signs),
        labels=(None,) * len(found),
        ok=verdict.ok,
        summary=verdict.summary,
        notes=(*held.notes, *verdict.notes, *unmixing.notes, *left_out),
        method=unmixing.method or request.name,
        settings={"sources": len(found), "samples_fitted": int(np.count_nonzero(screened.usable)), **unmixing.settings},
        fs=request.fs,
        _events=request.events,
        _separator=separator,
        _held=held,
    )
    return Fit(result, separator, verdict)


def _check_samples(x: Array, names: tuple[str, ...], screened: Screen) -> None:
    varying, usable = int(np.count_nonzero(screened.varying)), int(np.count_nonzero(screened.usable))
    if varying < 2:
        raise InputError(
            f"{varying} of the {len(x)} channels of x vary, and the rest are constant or empty; give two that do"
        )
    needed = max(50, 10 * varying)
    if usable >= needed:
        return
    if x.shape[1] - screened.gaps < needed <= x.shape[1]:
        worst = names[(np.isnan(x).sum(axis=1) * screened.varying).argmax()]
        raise InputError(
            f"only {x.shape[1] - screened.gaps} samples of x are known in every channel, and {needed} are needed; "
            f"leave out channel {worst}, which has the most gaps"
        )
    remedy = "give a longer record, with more outside its silences and bad stretches"
    raise InputError(f"x has {usable} usable samples, and {varying} channels need {needed}; " + remedy)


def _arrangement(unmixer: Unmixer, mixture: Mixture) -> tuple[Array, Array, Array]:
    """The order and signs of the sources, and their gains into the white rows.

    The source that explains most of the standardised channels comes first. A skewed source has its peaks upward,
    and any other is positive in the channel where it is strongest.
    """
    white = thinned(mixture.white, SAMPLE // 2) if unmixer.instantaneous else excerpts(mixture.white, 2**16, 2**19)
    sources = unmixer.unmix(white)
    if isinstance(unmixer, Matrix):
        gains = np.linalg.inv(unmixer.rows)
    else:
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
    kinds = {
        "in bad stretches": np.count_nonzero(request.left_out),
        "in gaps": screened.gaps,
        "in isolated spikes": len(screened.spikes),
        "in silences": screened.silent,
        "clipped": screened.clipped,
    }
    if counts := [f"{count:,} {kind}" for kind, count in kinds.items() if count]:
        notes.append(f"Samples left out of the fit: {', '.join(counts)}.")
    return notes
