"""The `separate` verb."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.containers import Signals, unpack
from stillwave.core.errors import InputError, check_count
from stillwave.core.parallel import serial_blas
from stillwave.separation.evidence import SAMPLE, excerpts
from stillwave.separation.method import Mixture, SeparateMethod, Unmixer, standardised, thinned
from stillwave.separation.result import Held, Separated, Separator, real_matrix
from stillwave.separation.screening import Screen, screen
from stillwave.separation.table import METHODS
from stillwave.separation.verdict import judge
from stillwave.separation.whitening import Whitening

MOST_CHANNELS = 512
_SURE = 0.99


def separate(
    x: Any,
    fs: float | None = None,
    *,
    method: str | SeparateMethod = "auto",
    sources: int | None = None,
    channels: Iterable[str | int] | None = None,
    axis: int | None = None,
) -> Separated:
    """Split channels that each hear several sources into those sources.

    Parameters
    ----------
    x
        Two or more channels: an array, a DataFrame or a Recording. NaN marks a gap.
    fs
        The sampling rate in hertz. Only the separation of sound in a room uses it.
    method
        A name in `stillwave.separation.METHODS`, or a configured method such as `separation.Sobi(lags=50)`.
    sources
        How many sources to find, among the strongest principal components. By default, as many as the channels hold.
    channels
        The names or positions of the channels to use. By default, all that measure something.
    axis
        The axis of an array along which time runs.

    Returns
    -------
    Separated
        The `sources`, strongest first, and `without`, which rebuilds the channels less some of them.

    Examples
    --------
    >>> sources = np.random.default_rng(0).laplace(size=(2, 5000))
    >>> result = sw.separate(np.array([[1, 0.6], [0.4, 1]]) @ sources)
    >>> result.ok, result.sources.shape
    (True, (2, 5000))
    """
    name, chosen = METHODS.resolve(method)
    given, axis = unpack(x, fs, axis), -1 if axis is None else axis
    signals = given.chosen(channels)
    _check_channels(len(signals.rows))
    if sources is not None:
        sources = check_count("sources", sources, 2, len(signals.rows))
    matrix, fs = real_matrix(signals)
    held = Held(
        _in_kind(matrix, x, signals, axis),
        axis,
        tuple(signals.names),
        signals.positions,
        len(given.rows),
        tuple(signals.notes),
    )
    with serial_blas:
        screened = screen(matrix)
        _check_samples(matrix, signals, screened)
        result = _separated(name, chosen, matrix, screened, sources, fs, held)
        if screened.spikes_are_shared and result.reliability.min() < _SURE:  # they may be all that the sources are
            second = _separated(name, chosen, matrix, screened.with_spikes(), sources, fs, held)
            if second.reliability.min() > max(result.reliability.min(), 0.9):
                return second
    return result


def _separated(
    name: str, method: SeparateMethod, x: Array, screened: Screen, count: int | None, fs: float | None, held: Held
) -> Separated:
    whitening = Whitening.of(x, screened, count)
    mixture = Mixture(whitening.usable_samples(x, screened), whitening.sensors, fs)
    fit = method.run(mixture)
    order, signs, gains = _arrangement(fit.unmixer, mixture)
    del mixture  # its memory is needed for the sources
    separator = Separator(whitening, fit.unmixer.arranged(order, signs))
    found = separator.sources(x)
    pairs = np.ix_(order, order)
    verdict = judge(fit.leak[pairs], fit.dependence[pairs], fit.alike)
    return Separated(
        sources=found,
        reliability=verdict.reliability,
        mixing=whitening.in_units(gains[:, order] * signs),
        labels=(None,) * len(found),
        ok=verdict.ok,
        summary=f"Found {len(found)} sources." if verdict.ok else "No independent sources were found.",
        notes=(*held.notes, *verdict.notes, *fit.notes, *_what_was_left_out(held.names, screened, len(found), count)),
        method=fit.method or name,
        settings={"sources": len(found), "samples_fitted": int(np.count_nonzero(screened.usable)), **fit.settings},
        fs=fs,
        _separator=separator,
        _held=held,
    )


def _in_kind(matrix: Array, x: Any, signals: Signals, axis: int) -> Any:
    """Our copy of the channels in the user's container, safe from later changes to theirs."""
    if isinstance(x, np.ndarray) and x.size == matrix.size:  # a view, to spare a second copy
        return np.moveaxis(matrix.reshape(np.moveaxis(x, axis, -1).shape), -1, axis)
    return signals.pack(list(matrix))


def _check_channels(count: int) -> None:
    if count < 2:
        raise InputError("x has 1 channel; separate needs two or more that hear the same sources, so use denoise")
    if count > MOST_CHANNELS:
        raise InputError(
            f"x has {count:,} channels; separate takes at most {MOST_CHANNELS}, so choose some, or check axis"
        )


def _check_samples(x: Array, signals: Signals, screened: Screen) -> None:
    varying, usable = int(np.count_nonzero(screened.varying)), int(np.count_nonzero(screened.usable))
    if varying < 2:
        raise InputError(
            f"{varying} of the {len(x)} channels of x vary, and the rest are constant or empty; give two that do"
        )
    needed = max(50, 10 * varying)
    if usable >= needed:
        return
    if x.shape[1] - screened.gaps < needed <= x.shape[1]:
        worst = signals.names[(np.isnan(x).sum(axis=1) * screened.varying).argmax()]
        raise InputError(
            f"only {x.shape[1] - screened.gaps} samples of x are known in every channel, and {needed} are needed; "
            f"leave out channel {worst}, which has the most gaps"
        )
    raise InputError(f"x has {usable} usable samples, and {varying} channels need {needed}; give a longer record")


def _arrangement(unmixer: Unmixer, mixture: Mixture) -> tuple[Array, Array, Array]:
    """The order and signs of the sources, and their gains into the white rows.

    The source that explains most of the standardised channels comes first. A skewed source has its peaks upward,
    and any other is positive in the channel where it is strongest.
    """
    white = thinned(mixture.white, SAMPLE) if unmixer.instantaneous else excerpts(mixture.white, 2**16, 2**19)
    sources = unmixer.unmix(white).astype(float)
    gains = np.linalg.lstsq(sources @ sources.T, sources @ white.T)[0].T
    loadings = mixture.sensors @ gains
    strongest = np.take_along_axis(loadings, np.abs(loadings).argmax(axis=0)[None], axis=0)[0]
    unit = standardised(sources)
    skew = (unit * unit * unit).mean(axis=1)
    order = np.argsort(-(loadings**2).sum(axis=0), kind="stable")
    return order, np.where(np.where(np.abs(skew) > 1, skew, strongest) < 0, -1.0, 1.0)[order], gains


def _what_was_left_out(names: tuple[str, ...], screened: Screen, found: int, asked: int | None) -> list[str]:
    notes = []
    if flat := [name for name, varies in zip(names, screened.varying, strict=True) if not varies]:
        notes.append(f"Constant or empty channels were left out: {', '.join(flat)}.")
    if asked is None and found < (varying := np.count_nonzero(screened.varying)):
        notes.append(f"The {varying} channels hold only {found} different signals; the rest are copies or sums.")
    kinds = {
        "in gaps": screened.gaps,
        "in isolated spikes": len(screened.spikes),
        "in silences": screened.silent,
        "clipped": screened.clipped,
    }
    if counts := [f"{count:,} {kind}" for kind, count in kinds.items() if count]:
        notes.append(f"Samples left out of the fit: {', '.join(counts)}.")
    return notes
