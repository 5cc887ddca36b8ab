"""Runs a streaming filter over a whole record."""

from copy import deepcopy

import numpy as np

from stillwave.adaptive import FILTERS, Filter
from stillwave.cancelling.auto import STRETCH, Auto
from stillwave.cancelling.frames import excerpt, power
from stillwave.cancelling.problem import Outcome, Problem
from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError

_BLOCK = 2**16


def prepare(method: str | Filter, problem: Problem, fs: float | None) -> tuple[Filter, int]:
    """A filter of our own to run, and the delay of its first tap. The solver finds what the user left open."""
    taps, delay = problem.taps, problem.delay
    if isinstance(method, Filter):
        if taps not in (None, method.taps):
            raise InputError(f"taps is {taps}, but the filter given as method has {method.taps}; leave taps out")
        taps = method.taps
        if method.started:  # its weights belong to the lags at which it has run so far
            delay = delay or 0
    if taps is None or delay is None:
        first = Problem(problem.x[:STRETCH], problem.known[:STRETCH], problem.references, problem.recorded, None, delay)
        taps, delay = _cover(Auto().solve(first), taps, delay)
    if isinstance(method, Filter):
        return deepcopy(method), delay
    name = method.lower().replace("_", "-")
    settings: dict[str, float] = {"fs": fs} if fs and "fs" in FILTERS.defaults(name) else {}
    if taps:
        settings["taps"] = problem.taps or min(taps, FILTERS[name].most_weights // len(problem.references.rows))  # type: ignore[attr-defined]
    return FILTERS.build(name, **settings), delay


def _cover(found: Outcome, taps: int | None, delay: int | None) -> tuple[int | None, int]:
    if not found.ok:
        return taps, delay or 0
    energy = np.cumsum(power(found.response).sum(0))
    if taps is None:  # taps that hold next to nothing only slow a filter down
        first, last = np.searchsorted(energy, np.array([1e-5, 1 - 1e-5]) * energy[-1]).tolist()
        delay = found.delay + first if delay is None else delay
        return max(found.delay + last + 1 - delay, 2), delay
    padded = np.r_[np.zeros(taps), energy, np.full(taps, energy[-1])]
    held = padded[taps:] - padded[:-taps]
    good = np.flatnonzero(held >= (1 - 1e-5) * held.max()) + found.delay - taps + 1
    return taps, int(good[np.abs(good).argmin()])


def run(live: Filter, delay: int, x: Array, references: Array) -> Outcome:
    """`x` and `references` are in the user's own units, in which a textbook step and saved weights are meant."""
    heard = excerpt(references, -delay, len(x) - delay)
    # A step from zero to the offset would be learnt as part of the path.
    heard[:, : max(delay, 0)] = references[:, :1]
    heard[:, max(references.shape[1] + delay, 0) :] = references[:, -1:]
    heard = heard.reshape(-1) if live.weights.ndim == 1 == len(heard) else heard
    blocks = []
    for start in range(0, len(x), _BLOCK):
        blocks.append(live.process(x[start : start + _BLOCK], heard[..., start : start + _BLOCK]))
        progress.report("cancelling", min((start + _BLOCK) / len(x), 1))
    response = np.atleast_2d(live.weights)
    cleaned = np.concatenate([*blocks, live.flush()])[live.latency :]
    if not np.nanvar(cleaned) < 0.99 * np.nanvar(x):
        return Outcome(np.zeros_like(x), response[:, :0], 0)
    settings = {name: value for name, value in live.settings.items() if not isinstance(value, dict)}
    return Outcome(x - cleaned, response, delay, settings, ("The response is the filter's last state.",))
