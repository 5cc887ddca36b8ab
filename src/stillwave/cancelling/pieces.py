"""Stretches of the record with a path each: how they are compared, joined, and ended."""

from dataclasses import dataclass, replace

import numpy as np

from stillwave.cancelling.convolution import References, Span, convolve
from stillwave.cancelling.fit import PRICE, Fit
from stillwave.cancelling.frames import excerpt
from stillwave.cancelling.problem import Problem
from stillwave.cancelling.weighting import centred, deviance, likeliest
from stillwave.core.arrays import Array

_CONTEXT = 256
_CANDIDATES = 12


@dataclass(frozen=True)
class Piece:
    """What was found from sample `start` on. `path` holds the taps at its start, on average, and at its end."""

    start: int
    interference: Array
    span: Span
    path: Array
    functions: int = 1
    freedom: float = 0.0
    evidence: float = 0.0

    @classmethod
    def of(cls, fit: Fit, start: int, holds: bool) -> "Piece":
        knots = fit.convolution.knots
        path = np.tensordot(np.stack([knots[0], knots.mean(0), knots[-1]]), fit.coefficients, 1)
        if not holds:
            return cls(start, np.zeros_like(fit.x), fit.span, 0 * path)
        return cls(start, fit.interference, fit.span, path, fit.functions, fit.freedom, fit.evidence)

    @property
    def stop(self) -> int:
        return self.start + len(self.interference)

    def plus(self, more: "Piece") -> "Piece":
        """With what a second fit, which covers at least these samples, has found."""
        span = self.span | more.span if self.evidence else more.span
        path = sum(excerpt(p.path, span.first - p.span.first, span.stop - p.span.first) for p in (self, more))
        interference = self.interference + more.interference[self.start - more.start : self.stop - more.start]
        functions, evidence = max(self.functions, more.functions), self.evidence + more.evidence
        return Piece(self.start, interference, span, np.asarray(path), functions, self.freedom, evidence)


def left_by(problem: Problem, pieces: list[Piece]) -> tuple[Array, Array]:
    """The residual of the stretch that `pieces` cover, and where it is known."""
    within = slice(pieces[0].start, pieces[-1].stop)
    residual = problem.x[within] - np.concatenate([piece.interference for piece in pieces])
    return centred(residual, problem.known[within]), problem.known[within]


def cost(problem: Problem, pieces: list[Piece]) -> float:
    """The deviance that an account of a stretch leaves, each degree of freedom being paid for."""
    return deviance(*left_by(problem, pieces)) + PRICE * sum(piece.freedom + 20 for piece in pieces)


def joined(problem: Problem, before: Piece, after: Piece) -> tuple[Piece, Piece]:
    """Two pieces with a space between them, made to meet at the likeliest sample."""
    reach = after.start - before.stop
    low, high = max(before.stop - reach, before.start + 1), min(after.start + reach, after.stop - 1)
    references = problem.references.after(low)
    old, new = (convolve(references, high - low, p.span, p.path[end]) for p, end in ((before, -1), (after, 0)))
    x, known = problem.x[low:high], problem.known[low:high]
    first, last = 0, high - low
    while first < last:
        cuts = np.unique(np.linspace(first, last, _CANDIDATES).astype(int))
        near = np.arange(max(first - _CONTEXT, 0), min(last + _CONTEXT, len(x)))
        best = likeliest(x[near] - np.where(near < cuts[:, None], old[near], new[near]), known[near])
        spacing = int(np.diff(cuts).max()) - 1
        first, last = max(int(cuts[best]) - spacing, first), min(int(cuts[best]) + spacing, last)
    at = low + first
    head = np.r_[before.interference[: at - before.start], old[before.stop - low : first]]
    tail = np.r_[new[first : after.start - low], after.interference[max(at - after.start, 0) :]]
    return replace(before, interference=head), replace(after, start=at, interference=tail)


def settle_end(problem: Problem, interference: Array, piece: Piece, at_start: bool) -> None:
    """Beyond its ends the reference was predicted. Where silence explains x better, take that instead."""
    span, samples = piece.span, len(problem.x)
    reach = span.stop - 1 if at_start else samples - problem.recorded - span.first
    if reach <= 0:
        return
    count = min(reach + _CONTEXT, samples)
    edge = slice(0, count) if at_start else slice(samples - count, samples)
    times = np.arange(1 - span.stop, count - span.first) + edge.start
    outside = problem.references.between(times[0], times[-1] + 1) * ((times < 0) | (times >= problem.recorded))
    predicted = convolve(References(outside, span.stop - 1), count, span, piece.path[0 if at_start else -1])
    rest = problem.x[edge] - interference[edge]
    if likeliest(np.stack([rest, rest + predicted]), problem.known[edge]):
        interference[edge] -= predicted
