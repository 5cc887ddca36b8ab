"""The `cancel` verb."""

from collections.abc import Iterable
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from stillwave.adaptive import Filter
from stillwave.adaptive.filter import MOST_REFERENCES
from stillwave.cancelling.frames import excerpt
from stillwave.cancelling.matching import match
from stillwave.cancelling.problem import MOST_CURVATURE, MOST_TAPS, CancelMethod, Problem, Solution, pose
from stillwave.cancelling.result import Cancelled
from stillwave.cancelling.summary import UNEXPLAINED, reduction, summarise
from stillwave.cancelling.table import KINDS, METHODS
from stillwave.core import progress
from stillwave.core.errors import InputError, check_count
from stillwave.core.kinds import Kind
from stillwave.core.notes import Option, listing
from stillwave.data.containers import Names, NaValues, Signals, unpack
from stillwave.data.recording import Recording
from stillwave.data.results import Removal, merge

_FEWEST_SAMPLES = 16


def cancel(
    x: Any,
    reference: Any,
    fs: float | None = None,
    *,
    method: str | CancelMethod | Filter = "auto",
    kind: str | None = None,
    taps: int | None = None,
    delay: int | None = None,
    channels: Iterable[str | int] | None = None,
    axis: int | str | None = None,
    time: str | None = None,
    by: Names = None,
    na_values: NaValues = None,
) -> Cancelled:
    """Take out of each channel of `x` what reached it from the channels of `reference`.

    Parameters
    ----------
    x : array, table, labelled array, MNE object or Recording
        The signal with the interference. NaN is a gap, and stays one.
    reference : like `x`
        One or more channels that hear the interference, but not the signal.
    fs : float, optional
        The sampling rate in hertz.
    method : str or method object
        "auto", the name of a streaming filter, or a configured one, which is left unchanged.
    kind : {"ppg"}, optional
        "ppg" is a pulse wave with accelerometers as references. The pulse is followed, and so protected.
    taps, delay : int, optional
        The length of the path, and by how many samples the reference comes first. They are found unless given.
    channels : list of str or int, optional
        The channels of `x` to clean. The others pass unchanged. By default, all that measure something.
    axis : int or str
        The axis of an array along which time runs.
    time, by, na_values : optional
        How a table is read, as in `denoise`.

    Returns
    -------
    Cancelled
        `signal` and `removed` add up to `x`. Where the reference explains nothing, `ok` is False and `signal` is `x`.

    Examples
    --------
    >>> clean = sw.signals.ecg()
    >>> reference = sw.signals.noise(len(clean))
    >>> result = sw.cancel(clean + np.roll(reference, 3), reference)
    >>> result.ok, sw.metrics.snr(clean, result.signal) > 20
    (True, True)
    """
    signals = unpack(x, fs, axis, time=time, by=by, na_values=na_values).chosen(channels, lone=True)
    own_rate, own_axis = None if isinstance(reference, Recording) else fs, _time_axis(reference, axis)
    heard = unpack(reference, own_rate, own_axis, "reference", na_values=na_values)
    heard = heard.readings("the reference", heard_in=signals.rows)
    check_count("the number of references", len(heard.rows), 1, MOST_REFERENCES)
    shortest = min(len(row) for row in signals.rows)
    if shortest < _FEWEST_SAMPLES:
        raise InputError(f"x has {shortest} samples, too few to find a path from; give at least {_FEWEST_SAMPLES}")
    if taps is not None:
        taps = check_count("taps", taps, 1, min(shortest, MOST_TAPS, MOST_CURVATURE // len(heard.rows) ** 2))
    if delay is not None:
        delay = check_count("delay", delay, 1 - shortest, shortest - 1)
    if kind is not None and channels is None and isinstance(x, Recording) and len(signals.rows) > 1:
        # A swinging arm beats in a gyroscope as regularly as a heart does, so the samples cannot tell.
        found_in = f"kind {kind!r} would treat all of {listing(signals.names)} as pulse waves; name those that are in "
        raise InputError(found_in, Option("channels"))
    name, chosen = METHODS.resolve(method) if kind is None else _for_kind(KINDS.named(kind), method, taps, signals)
    if any(row.dtype.kind == "c" for row in heard.rows) and any(row.dtype.kind != "c" for row in signals.rows):
        raise InputError("reference is complex but x is real; give its real and imaginary parts as two references")

    found, groups = dict[int, Solution](), signals.groups()
    for done, members in enumerate(groups):
        rows, rate = [signals.rows[i] for i in members], signals.rates[members[0]]
        references, notes = match(heard, len(rows[0]), rate)
        with progress.part(done, len(groups)):
            found.update(zip(members, _solved(pose(rows, references, rate, taps, delay), chosen, notes), strict=True))
    return _result(signals, heard, [found[i] for i in range(len(found))], name)


def _for_kind(kind: Kind, method: object, taps: int | None, signals: Signals) -> tuple[str, CancelMethod]:
    if method != "auto" or taps is not None:
        extra = Option("method" if taps is None else "taps")
        raise InputError(Option("kind", kind.name), " brings its own method and path length; leave out ", extra)
    for row, rate in zip(signals.rows, signals.rates, strict=True):
        kind.check(rate, len(row))
    return kind.name, resolve_name(kind.job)()


def _time_axis(reference: Any, axis: int | str | None) -> int | str | None:
    """One reference may go with many channels, whatever their axis."""
    flat = getattr(reference, "ndim", None) == 1 or (isinstance(reference, list) and np.ndim(reference[:1]) == 1)
    return -1 if flat else axis


def _solved(problems: list[Problem], method: CancelMethod, notes: list[str]) -> list[Solution]:
    varying = [problem for problem in problems if problem.measured.unmixing.any()]
    found, solutions = iter(method.run(varying) if varying else []), []
    gaps = int(np.isnan(problems[0].measured.references).any(0).sum())
    for problem in problems:
        if not problem.measured.unmixing.any():
            solution = Solution.nothing(problem)
            said = [f"{'The reference' if problem.measured.unit else 'x'} is constant, so there is nothing to cancel."]
        elif (solution := next(found)).ok:
            if problem.muted is not None and problem.muted.any():
                solution = replace(solution, interference=solution.interference * ~problem.muted)
            said = [f"The reference has {gaps} missing sample{'s' * (gaps > 1)}, near which less is cancelled."] * bool(
                gaps
            )
        else:
            said = [UNEXPLAINED]
        solutions.append(replace(solution, notes=(*notes, *said, *solution.notes)))
    return solutions


def _result(signals: Signals, heard: Signals, solutions: list[Solution], method: str) -> Cancelled:
    found = [solution for solution in solutions if solution.ok]
    delay = min((solution.delay for solution in found), default=0)
    stop = max((solution.delay + solution.response.shape[1] for solution in found), default=1)
    response = np.stack([excerpt(each.response, delay - each.delay, stop - each.delay) for each in solutions])
    removals = []
    for row, each in zip(signals.rows, solutions, strict=True):
        removed = each.interference.astype(row.dtype)
        figures = {"taps": each.response.shape[1], "delay": each.delay, "reduction_db": reduction(row, row - removed)}
        removals.append(Removal(removed, {**each.settings, **figures}, each.notes, each.ok, each.events))
    fields = merge(signals, removals)
    fields["notes"] += tuple(heard.notes)
    if len(removals) > 1:
        fields["settings"] = {"taps": stop - delay, "delay": delay, **fields["settings"]}
    return Cancelled(
        response=response.reshape(*(size for size in response.shape[:2] if size > 1), -1),
        delay=delay,
        reference_names=tuple(heard.names),
        _reference=heard,
        _rows=[(row, removal.removed) for row, removal in zip(signals.rows, removals, strict=True)],
        method=method,
        summary=summarise(signals, removals),
        **fields,
    )
