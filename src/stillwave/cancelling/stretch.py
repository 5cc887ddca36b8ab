"""Solves one stretch of a record: by plain least squares, or else with weights, motion and jumps."""

from stillwave.cancelling.bulk import with_bulk
from stillwave.cancelling.convolution import Span
from stillwave.cancelling.fit import PRICE, Fit
from stillwave.cancelling.lags import Lags
from stillwave.cancelling.motion import find_motion
from stillwave.cancelling.pieces import Piece, cost, joined
from stillwave.cancelling.problem import Problem
from stillwave.cancelling.verdict import beyond_doubt, holds
from stillwave.cancelling.weighting import Plane, centred, flattened, has_empty_cells, independent_share
from stillwave.dsp.stft import power

_DEEPEST_SPLIT = 5
_MOST_STAGES = 4
_MOTION_MARGIN = 1.5  # times the usual price, since two rhythms of nearly one rate pass for a moving path
_BY_CHANCE = 4.0  # independent samples that a fit may take beyond its freedom
_TOLERATED = 50.0  # deviance by which two equally good fits may differ
_NEARLY = 1.1  # times the power that the whole path leaves


class Stretch:
    """The samples `within` a problem, which lie `depth` splits below the whole."""

    def __init__(self, problem: Problem, within: slice, moving: bool, depth: int = 0) -> None:
        self.problem, self.within, self.moving, self.depth = problem, within, moving, depth
        self.lags = lags = Lags(problem, within)
        self.blank = Fit(problem.x[within], problem.known[within], problem.references.after(within.start))
        self.plain = self.blank.reshaped(lags.first(self.blank.x))
        for _ in range(0 if lags.periodic else _MOST_STAGES):
            if not (span := lags.wider(self.plain.residual, self.plain.span, self.plain.span)):
                break
            self.plain = self.plain.reshaped(span)
        self._functions = find_motion(self.plain).functions if moving else 1
        self.is_plain = self.plain.convincing and self._functions == 1 and not has_empty_cells(self.plain.residual)

    def pieces(self) -> list[Piece]:
        if self.is_plain:
            return [Piece.of(self._tightened(self.plain), self.within.start, True)]
        pieces = self._weighted()
        return pieces if self.depth else with_bulk(self.problem, pieces, self.lags, self.moving)

    def _weighted(self) -> list[Piece]:
        fit, periodic, start = self._first_fit(), self.lags.periodic, self.within.start
        # Motion shows only within the right lags. With a periodic reference, though, more lags can mimic motion.
        if not periodic:
            fit = self._widened(fit)
        rival: list[Piece] = []
        for _ in range(_MOST_STAGES if self.moving else 0):
            functions, jump = find_motion(fit)
            if functions == 1:  # the weights may have taken a moving tone for signal
                functions = self._functions
            if functions == fit.functions or not (moved := fit.reshaped(functions=functions)).beats(
                fit, _MOTION_MARGIN
            ):
                break
            fit = moved
            if jump and self.depth < _DEEPEST_SPLIT:
                rival = self._split(*jump)
                steady = all(piece.functions == 1 for piece in rival) and len(rival) < functions
                if steady and cost(self.problem, rival) < cost(self.problem, [Piece.of(fit, start, True)]):
                    return rival
        if periodic or fit.functions > 1:
            fit = self._widened(fit)
        fit = self._tightened(fit.reshaped(self.lags.final(fit)))  # in two steps, as weights overrate stray taps
        whole = [Piece.of(self._with_tail(fit), start, True) if holds(fit) else Piece.of(fit, start, False)]
        return rival if rival and cost(self.problem, rival) < cost(self.problem, whole) else whole

    def _first_fit(self) -> Fit:
        fit = self.blank.reshaped(self.lags.first(flattened(self.blank.x)), weighing=Plane)
        # Weights that start from nothing may take the tail of a resonance for signal, and never let go of it.
        fit = _likelier(fit, self.plain.reshaped(weighing=Plane))
        # Among many lags some match by chance, so a long delay must prove better than none.
        if (fit.span | self.lags.near).taps > fit.span.taps + self.lags.near.taps and not beyond_doubt(fit):
            fit = _likelier(self.blank.reshaped(self.lags.near, weighing=Plane), fit)
        return self._narrowed(fit)

    def _narrowed(self, fit: Fit) -> Fit:
        """With no more room than the path may need, and in the plane that suits what is left by now."""
        core = fit.needed or fit.span
        return fit.reshaped(min(fit.span, self.lags.padded(core, core), key=lambda span: span.taps))

    def _widened(self, fit: Fit) -> Fit:
        """With the weaker parts of the path, which show only in the residual."""
        for _ in range(_MOST_STAGES):
            span = self.lags.wider(
                flattened(fit.residual), fit.span, (fit.needed or fit.span) if fit.convincing else None
            )
            if not span or not (wider := fit.reshaped(span)).beats(fit):
                break
            fit = self._narrowed(wider)
        return fit

    def _tightened(self, fit: Fit) -> Fit:
        """On no more lags than it needs. A slow reference blurs even a single tap, so that is tried on its own."""
        fit = fit.reshaped(self.lags.final(fit))
        free = not self.problem.taps and self.problem.delay is None and not self.lags.periodic
        if not free or fit.span.taps == 1 or fit.functions > 1:
            return fit
        single = fit.strongest(1)
        heard = centred(fit.references.between(-single.first, len(fit.x) - single.first), fit.known)
        explained = power(heard.conj() @ fit.x) @ (1 / (power(heard).sum(1) + 1e-30))
        if power(fit.x).sum() - explained > _NEARLY * power(fit.residual).sum():
            return fit
        return _likelier(fit.reshaped(single), fit)

    def _with_tail(self, fit: Fit) -> Fit:
        """A prior that is learnt under weights follows the many quiet bands, and so silences a tail in one loud band.

        The plain fit's prior does not. It serves, with weights or without, where that leaves clearly less.
        """
        plain = self.plain
        if plain.residual.var() > fit.residual.var():
            return fit
        # By chance a plain fit takes much of a narrow signal, which has few independent samples.
        chance = PRICE * plain.freedom + _BY_CHANCE / independent_share(fit.residual)
        if _saved(fit, plain) > chance and plain.deviance < fit.deviance + _TOLERATED:
            return self._tightened(plain)
        if self.problem.taps:
            return fit
        # The quiet bands hear where a path is cut off, so weights need more taps.
        longer = self.lags.allowed(Span(fit.span.first, self.lags.padded(plain.span, plain.span).stop), fit.span)
        trial = plain.reshaped(longer, weighing=Plane, learn=False)
        added = max(trial.freedom - fit.freedom, 0)
        return trial if _saved(fit, trial) > added + _TOLERATED / 2 and trial.deviance < fit.deviance - added else fit

    def _split(self, first: int, last: int) -> list[Piece]:
        """Each side is fitted without the samples from `first` to `last`, which could belong to either."""
        start, stop = self.within.start, self.within.stop
        sides = slice(start, start + first), slice(start + last, stop)
        earlier, later = (Stretch(self.problem, side, self.moving, self.depth + 1).pieces() for side in sides)
        return [*earlier[:-1], *joined(self.problem, earlier[-1], later[0]), *later[1:]]


def _saved(fit: Fit, other: Fit) -> float:
    """How much less the `other` leaves, in samples' worth. By chance each degree of freedom takes one."""
    return float((fit.residual.var() / other.residual.var() - 1) * fit.known.sum())


def _likelier(simple: Fit, other: Fit) -> Fit:
    return other if other.beats(simple) else simple
