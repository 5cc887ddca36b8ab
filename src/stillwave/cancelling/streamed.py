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


def cancel_with(method: str | Filter, problem: Problem, x: Array, references: Array, fs: float | None) -> Outcome:
    """The solver finds what the user left open. `x` and `references` are in the user's own units, in which a textbook
    step and saved weights are meant.
    """
    taps, delay = problem.taps, problem.delay
    live = deepcopy(method) if isinstance(method, Filter) else FILTERS.build(method)
    if isinstance(method, Filter):
        if taps not in (None, live.taps):
            raise InputError(f"taps is {taps}, but the filter given as method has {live.taps}; leave taps out")
        taps = live.taps
        if live.started:  # its weights belong to the lags at which it has run so far
            delay = delay or 0
    if taps is None or delay is None:
        found = _first_path(problem)
        if not found.ok and live.linear:  # a quick filter would follow the wanted signal itself
            return _nothing(x, references, "With both taps and delay given, the filter runs regardless.")
        taps, delay = _cover(found, taps, delay)
    if isinstance(method, str):
        settings = {"fs": fs} if fs and "fs" in live.settings else {}
        taps = problem.taps or min(taps or live.taps, live.most_weights // len(references))
        live = FILTERS.build(method, taps=taps, **settings)
    return _run(live, delay, x, references)


def _first_path(problem: Problem) -> Outcome:
    for start in range(0, len(problem.x), STRETCH):
        start = max(min(start, len(problem.x) - STRETCH), 0)
        within, references = slice(start, start + STRETCH), problem.references.after(start)
        stretch = Problem(
            problem.x[within], problem.known[within], references, problem.recorded - start, None, problem.delay
        )
        if (found := Auto().solve(stretch)).ok:
            break
    return found


def _nothing(x: Array, references: Array, *notes: str) -> Outcome:
    return Outcome(np.zeros_like(x), references[:, :0], 0, notes=notes)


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


def _run(live: Filter, delay: int, x: Array, references: Array) -> Outcome:
    heard = excerpt(references, -delay, len(x) - delay)
    heard[:, : max(delay, 0)] = heard[:, max(references.shape[1] + delay, 0) :] = np.nan
    heard = heard.reshape(-1) if live.weights.ndim == 1 == len(heard) else heard
    blocks = []
    for start in range(0, len(x), _BLOCK):
        blocks.append(live.process(x[start : start + _BLOCK], heard[..., start : start + _BLOCK]))
        progress.report("cancelling", min((start + _BLOCK) / len(x), 1))
    response = np.atleast_2d(live.weights)
    cleaned = np.concatenate([*blocks, live.flush()])[live.latency :]
    if not np.nanvar(cleaned) < 0.99 * np.nanvar(x):
        return _nothing(x, references)
    settings = {name: value for name, value in live.settings.items() if not isinstance(value, dict)}
    return Outcome(x - cleaned, response, delay, settings, ("The response is the filter's last state.",))
