"""The `separate` verb."""

from collections.abc import Iterable
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_count
from stillwave.core.parallel import serial_blas
from stillwave.data.annotations import has_types, marked_bad
from stillwave.data.containers import Names, NaValues, Signals, unpack
from stillwave.separation.fitting import Request
from stillwave.separation.interference import fit_despite_interference
from stillwave.separation.kind import levelled
from stillwave.separation.method import SeparateMethod
from stillwave.separation.result import Held, Separated, real_matrix
from stillwave.separation.table import KINDS, METHODS

MOST_CHANNELS = 512


def separate(
    x: Any,
    fs: float | None = None,
    *,
    kind: str | None = None,
    method: str | SeparateMethod = "auto",
    sources: int | None = None,
    channels: Iterable[str | int] | None = None,
    axis: int | str | None = None,
    time: str | None = None,
    by: Names = None,
    na_values: NaValues = None,
) -> Separated:
    """Split channels that each hear several sources into those sources.

    Parameters
    ----------
    x
        Two or more channels: an array, a table, an xarray or MNE object, or a Recording. NaN marks a gap.
    fs
        The sampling rate in hertz. A `kind` needs it. Otherwise it tells where hum lies, and how long echoes are.
    kind
        "eeg", or "foetal" (also "fetal") for abdominal leads. A kind takes the raw recording, and labels the sources.
    method
        A name in `stillwave.separation.METHODS`, or a configured method such as `separation.Sobi(lags=50)`.
    sources
        How many sources to find, among the strongest principal components. By default, as many as the channels hold.
    channels
        The names or positions of the channels to use. By default, all that measure something.
    axis
        The axis of an array, or the dimension of an xarray object, along which time runs.
    time, by, na_values
        As in `denoise`.

    Returns
    -------
    Separated
        The `sources`, their `labels`, and `without`, which rebuilds the channels less some of them.

    Examples
    --------
    >>> sources = np.random.default_rng(0).laplace(size=(2, 5000))
    >>> result = sw.separate(np.array([[1, 0.6], [0.4, 1]]) @ sources)
    >>> result.ok, result.sources.shape
    (True, (2, 5000))
    """
    name, chosen = METHODS.resolve(method)
    preset = None if kind is None else KINDS.named(kind)
    reading: dict[str, Any] = {"time": time, "by": by, "na_values": na_values}
    given = unpack(x, fs, axis, **reading)
    signals = preset.own_channels(given) if preset and channels is None else given.chosen(channels)
    _check_channels(len(signals.rows))
    if sources is not None:
        sources = check_count("sources", sources, 2, len(signals.rows))
    matrix, fs = real_matrix(signals)
    own = _in_kind(matrix, x, signals, axis)
    held = Held(own, axis, reading, tuple(signals.names), signals.positions, len(given.rows), tuple(signals.notes))
    types = signals.types if has_types(given) else ()
    request = Request(
        matrix, fs, name, chosen, sources, held, marked_bad(signals), types, signals.axis, signals.events()
    )
    with serial_blas:
        if not preset:
            return fit_despite_interference(request)
        preset.check(fs, matrix.shape[1])
        return replace(
            resolve_name(preset.job)(replace(request, x=levelled(matrix, signals)), fs), _words=preset.labels
        )


def _in_kind(matrix: Array, x: Any, signals: Signals, axis: Any) -> Any:
    """Our copy of the channels in the user's container, safe from later changes to theirs."""
    if isinstance(x, np.ndarray) and x.size == matrix.size and not signals.codes:  # a view, to spare a second copy
        axis = -1 if axis is None else axis
        return np.moveaxis(matrix.reshape(np.moveaxis(x, axis, -1).shape), -1, axis)
    return signals.pack(list(matrix))


def _check_channels(count: int) -> None:
    if count < 2:
        raise InputError("x has 1 channel; separate needs two or more that hear the same sources, so use denoise")
    if count > MOST_CHANNELS:
        raise InputError(
            f"x has {count:,} channels; separate takes at most {MOST_CHANNELS}, so choose some, or check axis"
        )
