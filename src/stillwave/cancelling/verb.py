"""The `cancel` verb."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stillwave.adaptive import Filter
from stillwave.adaptive.filter import MOST_REFERENCES
from stillwave.cancelling import streamed
from stillwave.cancelling.auto import Auto
from stillwave.cancelling.frames import excerpt
from stillwave.cancelling.matching import match
from stillwave.cancelling.problem import MOST_CURVATURE, MOST_TAPS, Outcome, pose
from stillwave.cancelling.table import METHODS
from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.containers import Signals, unpack
from stillwave.core.errors import InputError, check_count
from stillwave.core.parallel import in_threads
from stillwave.core.recording import Recording
from stillwave.core.results import Cleaned
from stillwave.core.scaling import Scale

_FEWEST_SAMPLES = 16


@dataclass(frozen=True, eq=False, kw_only=True)
class Cancelled(Cleaned):
    """For a fixed path, `removed[n]` is the sum over k of `response[k] * reference[n - delay - k]`, offsets aside."""

    response: Array = field(repr=False)
    """The path's taps in units of x per unit of the reference, at the rate of x.

    An axis of references comes before the taps where there are several, and one of channels before that likewise.
    """
    delay: int
    """The lag of the first tap in samples: positive where the reference comes first."""


def cancel(
    x: Any,
    reference: Any,
    fs: float | None = None,
    *,
    method: str | Auto | Filter = "auto",
    taps: int | None = None,
    delay: int | None = None,
    axis: int = -1,
) -> Cancelled:
    """Take out of each channel of `x` what reached it from the channels of `reference`.

    Both may be arrays, pandas objects or Recordings. The path's `delay` and its length in `taps`, both in samples,
    are found unless given. `method` is "auto", the name of a streaming filter, or a configured one, which is left
    unchanged. Where the reference explains nothing, the input comes back with `ok` false.
    """
    signals = unpack(x, fs, axis)
    heard = unpack(
        reference, None if isinstance(reference, Recording) else fs, _time_axis(reference, axis), "reference"
    )
    check_count("the number of references", len(heard.rows), 1, MOST_REFERENCES)
    shortest = min(len(row) for row in signals.rows)
    if shortest < _FEWEST_SAMPLES:
        raise InputError(f"x has {shortest} samples, too few to find a path from; give at least {_FEWEST_SAMPLES}")
    if taps is not None:
        taps = check_count("taps", taps, 1, min(shortest, MOST_TAPS, MOST_CURVATURE // len(heard.rows) ** 2))
    if delay is not None:
        delay = check_count("delay", delay, 1 - shortest, shortest - 1)
    if not isinstance(method, str | Auto | Filter):
        raise InputError(f"method is {method!r}; give an adaptive filter, or one of {', '.join(METHODS)}")
    built = METHODS.build(method) if isinstance(method, str) else method
    chosen = built if isinstance(built, Auto) else method
    if any(row.dtype.kind == "c" for row in heard.rows) and any(row.dtype.kind != "c" for row in signals.rows):
        raise InputError("reference is complex but x is real; give its real and imaginary parts as two references")

    def channel(index: int) -> Outcome:
        with progress.part(index, len(signals.rows)):
            return _cancel_channel(signals.rows[index], signals.rates[index], heard, chosen, taps, delay)

    return _result(signals, in_threads(channel, range(len(signals.rows))), METHODS.name_of(built))


def _time_axis(reference: Any, axis: int) -> int:
    """One reference may go with many channels, whatever their axis."""
    flat = getattr(reference, "ndim", None) == 1 or (isinstance(reference, list) and np.ndim(reference[:1]) == 1)
    return -1 if flat else axis


def _cancel_channel(
    x: Array, fs: float | None, heard: Signals, method: str | Auto | Filter, taps: int | None, delay: int | None
) -> Outcome:
    references, notes = match(heard, len(x), fs)
    problem, unit, unmixing = pose(x, references, taps, delay)
    if not unmixing.any():
        notes.append(f"{'The reference' if unit else 'x'} is constant, so there is nothing to cancel.")
        return Outcome(np.zeros_like(x), unmixing[:, :0], 0, notes=tuple(notes))
    if isinstance(method, Auto):
        found = method.solve(problem)
        interference = np.multiply(found.interference, unit, dtype=np.promote_types(x.dtype, float))
        outcome = replace(found, interference=interference, response=unmixing @ found.response)
    else:
        outcome = streamed.cancel_with(method, problem, x, references, fs)
    if not outcome.ok:
        notes.append("The reference explains nothing of x, which is returned unchanged.")
    elif gaps := int(np.isnan(references).any(0).sum()):
        notes.append(f"The reference has {gaps} missing samples, near which less is cancelled.")
    return replace(outcome, notes=(*notes, *outcome.notes))


def _result(signals: Signals, outcomes: list[Outcome], method: str) -> Cancelled:
    cleaned = [(row - o.interference).astype(row.dtype) for row, o in zip(signals.rows, outcomes, strict=True)]
    found = [outcome for outcome in outcomes if outcome.ok]
    delay = min((outcome.delay for outcome in found), default=0)
    stop = max((outcome.delay + outcome.response.shape[1] for outcome in found), default=1)
    response = np.stack([excerpt(o.response, delay - o.delay, stop - o.delay) for o in outcomes])
    described = [
        {**o.settings, "taps": o.response.shape[1], "delay": o.delay, "reduction_db": _reduction(before, after)}
        for o, before, after in zip(outcomes, signals.rows, cleaned, strict=True)
    ]
    notes, settings = outcomes[0].notes, described[0]
    if len(outcomes) > 1:
        shared = [note for note in notes if all(note in outcome.notes for outcome in outcomes)]
        named = zip(signals.names, outcomes, strict=True)
        notes = (*shared, *(f"{name}: {note}" for name, o in named for note in o.notes if note not in shared))
        channels = [{"name": name, **values} for name, values in zip(signals.names, described, strict=True)]
        settings = {"taps": stop - delay, "delay": delay, "channels": channels}
    return Cancelled(
        signal=signals.pack(cleaned),
        removed=signals.pack([before - after for before, after in zip(signals.rows, cleaned, strict=True)]),
        response=response.reshape(*(size for size in response.shape[:2] if size > 1), -1),
        delay=delay,
        ok=bool(found),
        notes=notes,
        method=method,
        settings=settings,
        fs=signals.rates[0],
    )


def _reduction(before: Array, after: Array) -> float:
    """How far the level fell, in dB."""
    was, now = Scale.of(before).spread, Scale.of(after).spread
    return round(float(20 * np.log10(was / max(now, 1e-15 * was))), 2) if was else 0.0
