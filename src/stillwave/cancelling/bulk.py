"""Ridge least squares on short delays, judged on blocks of the record that it was not fitted to.

The weighted fit counts quiet cells most. Where no path is exact, as with a plant that is not linear or a sensor on a
moving arm, it fits those and misses the bulk. This fit goes for the bulk that was left. Its path is a broken line
whose knots spread out with the lag, so a few of them describe a tail of any length.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stillwave.cancelling.convolution import References, Span, convolve
from stillwave.cancelling.pieces import Piece
from stillwave.cancelling.problem import MOST_TAPS, Problem
from stillwave.cancelling.verdict import DECISIVE, agreement, improves
from stillwave.cancelling.weighting import centred
from stillwave.core.arrays import Array
from stillwave.dsp.stft import power

_BLOCKS, _SHORT_BLOCKS = 12, 64  # for a fixed path, and for one that moves
_FEWEST_ROWS = 16  # of a block
_MOST_ROWS, _MOST_COLUMNS = 8192, 160
_SPREAD = 1.4  # the ratio of one knot's lag to the last
_LATE = 4  # how many times as far a lag counts where the reference comes after x
_LATEST = 256  # samples; the search finds a reference that is later
_RIDGES = (1e-4, 1e-2, 1.0)  # shares of the power that a knot brings
_MEMORIES = (0.9, 0.6)  # for a path that moves: how much a block counts, against its neighbour nearer by
_WORTHWHILE = 0.98  # the share of the power that is left on held-out blocks
_OVER_DECOY = 3.0
_HINT, _CLEAR = 2.0, 4.0  # standard errors


def with_bulk(problem: Problem, pieces: list[Piece], moving: bool) -> list[Piece]:
    """The `pieces` of a stretch, with whatever plain least squares clearly finds in what they leave."""
    start, stop = pieces[0].start, pieces[-1].stop
    known, references = problem.known[start:stop], problem.references.after(start)
    left = centred(problem.x[start:stop] - np.concatenate([piece.interference for piece in pieces]), known)
    if len(left) < _BLOCKS * _FEWEST_ROWS:
        return pieces
    main = max(pieces, key=lambda piece: piece.evidence)
    blocks = _Blocks(left, known, references, _Knots.of(problem, main, len(left), len(left) // 4), _BLOCKS)
    best = blocks.best((1.0,))
    evidence = agreement(blocks.x, blocks.predicted(best))
    # A slow plant's record holds too few swings to be clear, so there the weighted fit must vouch for the link.
    needed = _WORTHWHILE if evidence >= _CLEAR else DECISIVE if main.evidence else 0.0
    if moving and (main.evidence or evidence >= _HINT) and len(left) >= 4 * _SHORT_BLOCKS * _FEWEST_ROWS:
        knots = _Knots.of(problem, main, len(left), len(left) // (4 * _SHORT_BLOCKS))
        short = _Blocks(left, known, references, knots, _SHORT_BLOCKS)
        followed = short.best(_MEMORIES)
        agreed = agreement(short.x, short.predicted(followed))
        better = followed.error < _WORTHWHILE * best.error and agreed >= _CLEAR
        # In short blocks any two rhythms of nearly one rate pass for a moving path. Where the weighted fit has found
        # the link, what it left may be such a rhythm, which a reference that is out of step would explain as well.
        if better and main.evidence:
            decoy = _Blocks(left, known, references.after(len(left) // 16), knots, _SHORT_BLOCKS).best(_MEMORIES)
            better = 1 - followed.error > _OVER_DECOY * (1 - decoy.error)
        if better:
            blocks, best, evidence, needed = short, followed, agreed, _WORTHWHILE
    if best.error >= needed:
        return pieces
    span, paths = blocks.paths(best)
    more = _followed(references, len(left), span, paths)
    # The blocks are blind to what is slower than they are long, and to the samples between their rows.
    after = centred(left - more, known)
    if power(after).sum() > needed * power(left).sum() or (main.evidence and not improves(left, after, known)):
        return pieces
    path = np.stack([paths[0], paths.mean(0), paths[-1]])
    return [piece.plus(Piece(start, more, span, path, len(paths), evidence=evidence**2)) for piece in pieces]


@dataclass(frozen=True)
class _Knots:
    """The lags at which the path may bend. It is zero at the first and the last."""

    lags: Array
    distances: Array
    """How far each inner knot lies from the expected delay."""

    @classmethod
    def of(cls, problem: Problem, found: Piece, samples: int, reach: int) -> "_Knots":
        """They are closest at lag zero, or where the path that was `found` begins if that is elsewhere."""
        bound = problem.taps is not None or problem.delay is not None
        delayed = found.evidence and not found.span.first <= 0 < found.span.stop
        reach = min(reach, problem.taps or MOST_TAPS // 2)
        later = np.unique(np.rint(_SPREAD ** np.arange(np.log(reach) / np.log(_SPREAD))).astype(int))
        inner = np.r_[
            -later[later * _LATE < (0 if bound else min(reach, _LATE * _LATEST))][::-1], 0, later[later < reach]
        ]
        distances = np.where(inner < 0, -_LATE * inner, inner)
        most = max(min(_MOST_COLUMNS, samples // 6) // len(problem.references.rows), 1)
        near = np.sort(np.argsort(distances)[:most])
        inner = inner[near]
        lags = np.r_[int(_SPREAD * inner[0]) - 1, inner, min(int(_SPREAD * inner[-1]) + 1, reach)]
        return cls(lags + (found.span.first if bound or delayed else 0), distances[near])

    def columns(self, references: References, times: Array) -> Array:
        """What a path that peaks at one inner knot makes of each reference: a second difference of its double sum."""
        start = -int(self.lags[-1]) - 1
        heard = references.between(start, int(times.max() - self.lags[0]))
        sums = heard.cumsum(1, np.promote_types(heard.dtype, float)).cumsum(1)
        slopes = np.diff(sums[:, times[:, None] - self.lags[:, None] - 1 - start], axis=2) / np.diff(self.lags)[:, None]
        return np.diff(slopes, axis=2).transpose(1, 2, 0, 3).reshape(len(times), -1, times.shape[1])


class _Trial(NamedTuple):
    error: float
    """The share of the power that is left on held-out blocks."""
    reach: int
    memory: float
    ridge: float


class _Blocks:
    """Evenly spaced rows of each block, less their mean, and the normal equations that they give."""

    def __init__(self, x: Array, known: Array, references: References, knots: _Knots, count: int) -> None:
        length, self._knots, self._references = len(x) // count, knots, len(references.rows)
        self._times = np.arange(count)[:, None] * length + np.arange(0, length, 1 + len(x) // _MOST_ROWS)
        self._known = known[self._times]
        self.x = self.rows(x)
        self._columns = centred(knots.columns(references, self._times), self._known[:, None])
        self._grams = self._columns.conj() @ self._columns.transpose(0, 2, 1)
        self._pulls = self._columns.conj() @ self.x[..., None]

    def rows(self, values: Array) -> Array:
        return centred(values[self._times].astype(np.promote_types(values.dtype, float)), self._known)

    def best(self, memories: tuple[float, ...]) -> _Trial:
        """The reach is chosen first, and then the rest."""

        def tried(reach: int, memory: float, ridge: float) -> _Trial:
            trial = _Trial(0.0, reach, memory, ridge)
            return trial._replace(error=power(self.x - self.predicted(trial)).sum() / (power(self.x).sum() + 1e-300))

        reaches = np.unique(np.minimum(4 ** np.arange(1, 9), self._knots.distances.max())).tolist()
        reach = min(tried(reach, memories[0], _RIDGES[1]) for reach in reaches).reach
        return min(tried(reach, memory, ridge) for memory in memories for ridge in _RIDGES)

    def predicted(self, trial: _Trial) -> Array:
        """The interference in each block, by the path that the other blocks give."""
        return (self._heights(trial, held_out=True)[:, None] @ self._columns)[:, 0]

    def paths(self, trial: _Trial) -> tuple[Span, Array]:
        """(blocks, references, taps), with one block for a fixed path."""
        heights = self._heights(trial, held_out=False)[: 1 if trial.memory == 1 else None]
        knots, used = self._knots.lags, np.flatnonzero(self._knots.distances <= trial.reach)
        span = Span(int(knots[used[0]]) + 1, int(knots[used[-1] + 2]))
        peaks = [np.interp(np.arange(span.first, span.stop), knots, row) for row in np.eye(len(knots))[1:-1]]
        return span, heights.reshape(len(heights), -1, self._references).transpose(0, 2, 1) @ np.array(peaks)

    def _heights(self, trial: _Trial, held_out: bool) -> Array:
        """(blocks, columns): the path at the knots."""
        places = np.arange(len(self.x))
        shares = trial.memory ** np.abs(places - places[:, None]) - held_out * np.eye(len(places))
        inside = np.flatnonzero(np.repeat(self._knots.distances <= trial.reach, self._references))
        used = slice(inside[0], inside[-1] + 1)
        grams = np.tensordot(shares, self._grams[:, used, used], 1)
        diagonal = np.einsum("bii->bi", grams)
        diagonal += trial.ridge * diagonal + 1e-9 * diagonal.mean() + 1e-30
        heights = np.zeros_like(self._pulls)
        heights[:, used] = np.linalg.solve(grams, np.tensordot(shares, self._pulls[:, used], 1))
        return heights[..., 0]


def _followed(references: References, samples: int, span: Span, paths: Array) -> Array:
    """The interference of a path that moves in a straight line from the middle of each block to the next."""
    length, interference = samples // len(paths), np.zeros(samples, references.rows.dtype)
    middles = length * np.arange(len(paths)) + length // 2
    edges = np.r_[0, middles, samples].tolist()
    for k, (start, stop) in enumerate(zip(edges, edges[2:], strict=False)):
        share = np.interp(np.arange(start, stop), middles, np.arange(len(paths)) == k)
        heard = convolve(references.after(start), stop - start, span, paths[k])
        interference[start:stop] += share * (heard - heard.mean())
    return interference
