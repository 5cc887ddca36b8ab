"""Runs a streaming filter over a whole record."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stillwave.adaptive import Filter
from stillwave.cancelling.auto import STRETCH, Auto
from stillwave.cancelling.frames import excerpt
from stillwave.cancelling.problem import CancelMethod, Problem, Solution
from stillwave.core import progress
from stillwave.core.errors import InputError
from stillwave.core.notes import Note, Option
from stillwave.dsp.stft import power

_BLOCK = 2**16
# Work is counted in weights that are updated, of which a core does one to four a nanosecond.
_USUAL, _SECONDS, _HOUR = 2**15, 2e10, 3e12  # for each sample of a long record; for a short record; for any


@dataclass(frozen=True)
class Streamed(CancelMethod):
    """The solver finds what the user left open. The filter runs in the user's units, as a textbook step is meant."""

    prototype: Filter
    by_name: bool
    """Whether the filter's length and rate are still to be chosen."""

    def estimate(self, problem: Problem) -> Solution:
        taps, delay, given, measured = problem.taps, problem.delay, self.prototype, problem.measured
        if not self.by_name:
            if taps not in (None, given.taps):
                raise InputError(f"taps is {taps}, but the filter given as method has {given.taps}; leave taps out")
            taps = given.taps
            if given.started:  # its weights belong to the lags at which it has run so far
                delay = delay or 0
        notes: tuple[str, ...] = ()
        if taps is None or delay is None:
            found = _first_path(problem)
            if not found.ok and given.linear:  # a quick filter would follow the wanted signal itself
                return Solution.nothing(problem, "With both taps and delay given, the filter runs regardless.")
            wanted, most = taps or _cover(found, None, delay)[0] or given.taps, _affordable(given, problem)
            if taps is None and wanted > most:
                taps = most
                notes = (
                    Note(f"The path has {wanted} taps, cut to {most} to save time; ", Option("taps"), " sets them."),
                )
            taps, delay = _cover(found, taps, delay)
        taps = taps or min(given.taps, _affordable(given, problem))
        if len(problem.x) * (taps * len(measured.references)) ** given.growth > _HOUR:
            raise InputError(
                f"{type(given).__name__} with {taps} taps would take hours on {len(problem.x):,} samples; lower ",
                Option("taps"),
                ", or use ",
                Option("method", "auto"),
            )
        rate: dict[str, Any] = {"fs": measured.fs} if measured.fs and "fs" in given.settings else {}
        solution = _run(type(given)(taps, **rate) if self.by_name else deepcopy(given), delay, problem)
        return replace(solution, notes=(*notes, *solution.notes))


def _affordable(given: Filter, problem: Problem) -> int:
    """The most taps that a filter gets unasked."""
    samples = len(problem.x)
    work = min(max(_SECONDS / samples, _USUAL), _HOUR / samples)
    return max(int(min(work ** (1 / given.growth), given.most_weights)) // len(problem.measured.references), 1)


def adopt(given: object, by_name: bool) -> Streamed | None:
    return Streamed(given, by_name) if isinstance(given, Filter) else None


def _first_path(problem: Problem) -> Solution:
    for start in range(0, len(problem.x), STRETCH):
        start = max(min(start, len(problem.x) - STRETCH), 0)
        within, references = slice(start, start + STRETCH), problem.references.after(start)
        x, known, recorded = problem.x[within], problem.known[within], problem.recorded - start
        if (found := Auto().solve(Problem(x, known, references, recorded, None, problem.delay, problem.measured))).ok:
            break
    return found


def _cover(found: Solution, taps: int | None, delay: int | None) -> tuple[int | None, int]:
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
    return taps, int(good[np.abs(good).argmin()]) if delay is None else delay


def _run(live: Filter, delay: int, problem: Problem) -> Solution:
    x, references = problem.measured.x, problem.measured.references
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
        return Solution.nothing(problem)
    settings = {name: value for name, value in live.settings.items() if not isinstance(value, dict)}
    return Solution(x - cleaned, response, delay, settings, ("The response is the filter's last state.",))
