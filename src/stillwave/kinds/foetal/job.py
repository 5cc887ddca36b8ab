"""`separate(kind="foetal")`: cuts the leads into minutes, finds both hearts in each, and joins them."""

from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
from scipy import signal

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.core.parallel import in_threads, thread_count
from stillwave.data.defects import flat_stretches
from stillwave.data.events import ChannelEvents, instants
from stillwave.dsp.pieces import cut, join
from stillwave.dsp.scaling import Scale, bridge, runs
from stillwave.kinds.foetal.piece import RATE, hearts_in
from stillwave.separation.filtering import Prefilter
from stillwave.separation.fitting import Request, fit
from stillwave.separation.linear import Linear
from stillwave.separation.result import Separated

_WANDER_HERTZ = 0.7
_PIECE_SECONDS, _OVERLAP_SECONDS = 64, 3
_SHORTEST_HALVED, _OFTEN = 25, 0.15  # seconds, and a share of them
_LOST_SECONDS = 1.1  # with no beat: longer than one that was skipped, or than a deep deceleration's interval


@dataclass(frozen=True, eq=False)
class _Heart:
    """One heart over some samples. All is zero or empty where it was not found."""

    part: Array
    """What it adds to each lead."""
    source: Array
    beats: Array


@dataclass(frozen=True, eq=False)
class _Hearts:
    """The separator. Shapes and noise change all the time, so new samples are searched afresh."""

    fs: float
    parts: tuple[Array, ...]

    def sources(self, x: Array) -> Array:
        return np.array([_unit(heart.source, x) for heart in _hearts(x, self.fs)[: len(self.parts)]])

    def share(self, x: Array, chosen: Array, fitted: bool) -> Array:
        parts = self.parts if fitted else [heart.part for heart in _hearts(x, self.fs)]
        return np.sum([parts[i] for i in chosen], axis=0)


def run(request: Request, fs: float) -> Separated:
    if request.name != "auto" or request.count:
        refusal = "kind 'foetal' has its own method, and finds two sources; leave out "
        raise InputError(refusal, Option("method"), " and ", Option("sources"))
    x = request.x
    mother, foetus = _hearts(x, fs)
    if not len(mother.beats):
        best_effort = fit(replace(request, name="linear", method=Linear()))[0]
        return replace(best_effort, ok=False, summary="Found no mother's heartbeat, so no source was labelled.")
    hearts = {"maternal": mother, "foetal": foetus} if len(foetus.beats) > 1 else {"maternal": mother}
    sources = np.array([_unit(heart.source, x) for heart in hearts.values()])
    rates = {word: round(float(60 * fs / np.median(np.diff(heart.beats))), 1) for word, heart in hearts.items()}
    lost = {
        word: _lost(heart.beats, x.shape[1], fs * max(_LOST_SECONDS, 150 / rates[word]))
        for word, heart in hearts.items()
    }
    spans = {"beat": instants(foetus.beats), "doubtful": runs(lost["foetal"])} if "foetal" in hearts else {}
    mixing = [
        heart.part @ np.nan_to_num(source) / len(source) for heart, source in zip(hearts.values(), sources, strict=True)
    ]
    return Separated(
        sources=sources,
        reliability=np.array([1 - where.mean() for where in lost.values()]),
        mixing=np.transpose(mixing),
        labels=tuple(hearts),
        ok="foetal" in hearts,
        summary=_summary(len(foetus.beats), rates, lost),
        notes=(*request.held.notes, "This is no tool for diagnosis."),
        method="foetal",
        settings={"kind": "foetal", "sources": len(hearts), "beats": len(foetus.beats), "beats_a_minute": rates},
        fs=fs,
        _events=[*request.events, ChannelEvents("source 1", fs, spans, request.axis)],
        _separator=_Hearts(fs, tuple(heart.part for heart in hearts.values())),
        _held=request.held,
    )


def _hearts(x: Array, fs: float) -> tuple[_Heart, _Heart]:
    """The mother and the foetus."""
    pieces, found = cut(x.shape[1], round(_PIECE_SECONDS * fs), round(_OVERLAP_SECONDS * fs)), []
    for start in range(0, len(pieces), batch := 2 * thread_count()):
        found += in_threads(lambda piece: _following_moves(x[:, piece], fs), pieces[start : start + batch])
        progress.report("separating", len(found) / len(pieces))
    mothers, foetuses = zip(*found, strict=True)
    return _joined(pieces, mothers, fs), _joined(pieces, foetuses, fs)


def _following_moves(x: Array, fs: float) -> tuple[_Heart, _Heart]:
    """A foetus that turns changes its shape, so a piece in which it is often lost is also tried in halves."""
    (mother, foetus), length, overlap = _in_piece(x, fs), x.shape[1], round(_OVERLAP_SECONDS * fs)
    if len(foetus.beats) < 2 or length < _SHORTEST_HALVED * fs:
        return mother, foetus
    if len(foetus.beats) * np.median(np.diff(foetus.beats)) > (1 - _OFTEN) * length:
        return mother, foetus
    halves = cut(length, length - 1, overlap)
    followed = _joined(halves, tuple(_following_moves(x[:, half], fs)[1] for half in halves), fs)
    return mother, followed if len(followed.beats) > (1 + _OFTEN) * len(foetus.beats) else foetus


def _in_piece(x: Array, fs: float) -> tuple[_Heart, _Heart]:
    nothing = _Heart(np.zeros_like(x), np.zeros(x.shape[1]), np.zeros(0, int))
    known = np.array([~np.isnan(row) & ~flat_stretches(row, round(fs / 4)) for row in x])
    used = np.count_nonzero(known, axis=1) > 2 * fs
    if not used.any():
        return nothing, nothing
    leads = Prefilter(fs / _WANDER_HERTZ, fs).apply(np.where(known, x, np.nan)[used].astype(float))
    sizes = np.array([[Scale.of(row).spread or 1] for row in leads])
    leads = np.array([bridge(row) for row in leads / sizes])
    up, down = Fraction(RATE / fs).limit_denominator(max(16, int(fs / 50))).as_integer_ratio()
    fine = signal.resample_poly(leads, up, down, axis=1).astype(np.float32)
    hearts = hearts_in(fine, known[used][:, np.arange(fine.shape[1]) * down // up])
    if not hearts:
        return nothing, nothing

    def heart(part: Array, beats: Array, others: Array | None = None) -> _Heart:
        """Its source is its `part` or, where the `others` are given, what they leave of the leads."""
        own, whole = signal.resample_poly(part, down, up, axis=1)[:, : x.shape[1]], np.zeros_like(x)
        whole[used] = sizes * own
        places = np.round(beats * down / up).astype(int)
        direction = np.linalg.eigh(own @ own.T)[1][:, -1]
        source = direction @ (own if others is None else leads - others[used] / sizes)
        upward = np.sign(np.sum((direction @ own) ** 3)) or 1
        size = np.linalg.norm(direction * sizes[:, 0] / sizes.max()) * sizes.max()
        return _Heart(whole, upward * size * source, places[(places >= 0) & (places < x.shape[1])])

    foetus = heart(hearts.foetus.heard, hearts.foetus.places[hearts.foetus.sure]) if hearts.foetus else nothing
    return heart(hearts.maternal_part, hearts.maternal_beats, foetus.part), foetus


def _joined(pieces: list[slice], hearts: tuple[_Heart, ...], fs: float) -> _Heart:
    signs = [1.0]  # a beat with waves of equal size on both sides might be turned over from one piece to the next
    for (a, first), (b, second) in pairwise(zip(pieces, hearts, strict=True)):
        shared = a.stop - b.start
        ends = (np.sign(end) * np.sqrt(np.abs(end)) for end in (first.source[-shared:], second.source[:shared]))
        signs.append(signs[-1] * np.sign(np.dot(*ends)) or 1)
    borders = [0, *((a.stop + b.start) // 2 for a, b in pairwise(pieces)), pieces[-1].stop]
    slack = round(0.05 * fs)  # two pieces may put one beat on either side of their border
    each = [heart.beats + piece.start for heart, piece in zip(hearts, pieces, strict=True)]
    beats = np.concatenate([at[(borders[i] - slack <= at) & (at < borders[i + 1])] for i, at in enumerate(each)])
    return _Heart(
        np.array([join(pieces, rows) for rows in zip(*(heart.part for heart in hearts), strict=True)]),
        join(pieces, [sign * heart.source for sign, heart in zip(signs, hearts, strict=True)]),
        beats[np.diff(beats, prepend=-np.inf) > 2 * slack],
    )


def _unit(source: Array, x: Array) -> Array:
    source = np.where(np.isnan(x).all(axis=0), np.nan, source)
    return Scale.of(source).apply(source).astype(x.dtype)


def _lost(beats: Array, length: int, longest: float) -> Array:
    """True in the intervals that are longer than `longest` samples."""
    intervals = np.diff(beats, prepend=0, append=length)
    return np.repeat(intervals > longest, intervals)


def _summary(beats: int, rates: dict[str, float], lost: dict[str, Array]) -> str:
    if "foetal" not in rates:
        return f"Found one heart, at {rates['maternal']:.0f} beats a minute, and no foetal beats beside it."
    share = lost["foetal"].mean()
    doubt = f"; in {max(share, 0.01):.0%} of the record they were lost" if share else ""
    both = f"{rates['foetal']:.0f} a minute, beside the mother's {rates['maternal']:.0f}"
    return f"Found {beats:,} foetal beats at {both}{doubt}."
