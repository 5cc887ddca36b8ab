"""Chooses the lags of a fit, within what the user has fixed."""

import numpy as np

from stillwave.cancelling.convolution import Span
from stillwave.cancelling.fit import Fit
from stillwave.cancelling.problem import MOST_CURVATURE, MOST_TAPS, Problem
from stillwave.cancelling.search import Correlation, above_chance, find_span, own_span
from stillwave.core.arrays import Array
from stillwave.dsp.stft import power


class Lags:
    """Starts from a search of all lags. Later searches look at the residual, in which weaker parts show."""

    def __init__(self, fit: Fit, problem: Problem) -> None:
        self._taps, self._delay = problem.taps, problem.delay
        samples, count = len(fit.x), len(fit.references.rows)
        most = min(int(fit.known.sum()) // (3 * count), MOST_TAPS, MOST_CURVATURE // count**2)
        self._most = max(most, self._taps or 1)
        self._fixed = self._taps is not None and self._delay is not None
        self._all = Span(-samples // 2, samples // 2)
        self.near, self.periodic = own_span(fit.references, samples)
        self._correlation = Correlation(fit.references, samples)
        self.single: Span | None = None
        """The one lag that explains most, once it is known, unless the user has chosen the lags."""

    def first(self, fit: Fit) -> Span:
        if self._delay is not None:
            return self.allowed(Span(self._delay, self._delay + self.near.taps))
        if not self.periodic and (found := find_span(fit.x, fit.references, self._all, self._most)):
            return self.padded(found)
        return self.nearest()

    def covering(self, left: Array, span: Span) -> Span | None:
        """`span` with all the lags near it at which `left` goes with the references, or None if that is no wider."""
        if self.periodic or (self._fixed and span.taps):
            return None
        scores = self._correlation.scores(left)
        zero, peak = len(scores) // 2, int(scores.argmax())
        lags = np.flatnonzero(above_chance(scores, self._most // 8)) - zero
        core = span if span.taps else Span(peak - zero, peak - zero + 1)
        if not span.taps and not self._taps and self._delay is None:
            self.single = core
        lags = lags[(lags >= core.stop - self._most) & (lags < core.first + self._most)]
        if not lags.size:
            return None
        found = Span(int(lags[0]), int(lags[-1]) + 1) | core
        wider = self.padded(found, core)
        return wider if found != span and wider.taps > span.taps else None

    def nearest(self) -> Span:
        return self.allowed(self.near, Span(0, 1))

    def far(self, span: Span) -> bool:
        """Whether the search chose `span` away from the lags round zero."""
        return self._delay is None and (span.first >= self.near.stop or span.stop <= self.near.first)

    def widened(self, fit: Fit) -> Span:
        """The present span, with whatever else the residual shows."""
        span = fit.span
        if self._fixed:
            return span
        reach = max(4 * span.taps, 4096)
        lags = Span(span.first - reach, span.stop + reach)
        found = find_span(fit.residual(), fit.references, lags, self._most, span)
        if not found:
            return span
        if not fit.convincing:
            return self.padded(found)
        return self.padded(found | span, span) if (found | span).taps < 2 * self._most else span

    def adjusted(self, fit: Fit) -> Span:
        """Wider where the path runs up to an end of the span, and narrower where that saves much."""
        span, needed = fit.span, fit.needed()
        if self._fixed or needed is None:
            return span
        wanted, margin = self.padded(needed), 1 + needed.taps // 32
        cramped = needed.first - margin < span.first or needed.stop + margin > span.stop
        return wanted if 3 * wanted.taps < 2 * span.taps or (cramped and not self.periodic) else span

    def tightened(self, fit: Fit) -> Span:
        """No more than the path needs, or else the given number of taps where they hold most of it."""
        needed = fit.needed() or fit.span
        if self._fixed or not self._taps:
            return self.allowed(needed, needed)
        if needed.taps <= self._taps:
            return Span(needed.first, needed.first + self._taps)
        energy = np.cumsum(np.r_[0, power(fit.coefficients).sum((0, 1))])
        first = fit.span.first + int(np.argmax(energy[self._taps :] - energy[: -self._taps]))
        return Span(first, first + self._taps)

    def lengths(self, span: Span) -> list[Span]:
        """Ever longer spans that begin with `span`, from half its length on, unless the length is settled."""
        if self._taps or self.periodic:
            return [span]
        lengths = np.ceil(span.taps * 2 ** np.arange(-1, 4, 0.5)).astype(int).tolist()
        return list(dict.fromkeys(self.allowed(Span(span.first, span.first + taps)) for taps in lengths))

    def padded(self, span: Span, core: Span | None = None) -> Span:
        """With room for what was too weak to show, most of it for the tail."""
        return self.allowed(Span(span.first - 8 - span.taps // 16, span.stop + 8 + span.taps // 2), core or span)

    def allowed(self, span: Span, core: Span | None = None) -> Span:
        """`span` at the length and delay that are allowed. What must go is cut from around `core`, or off its end."""
        first = span.first if self._delay is None else self._delay
        if self._delay is None and core and span.taps > self._most:
            first = max(first, core.first - max(self._most - core.taps, 0) // 4)
        return Span(first, first + ((self._fixed and self._taps) or int(np.clip(span.stop - first, 1, self._most))))
