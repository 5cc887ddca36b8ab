"""What `denoise` tells the user that it did: how much went, from which frequencies, and which kind might do better."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.containers import Signals
from stillwave.core.notes import Note, Option
from stillwave.core.results import Removal
from stillwave.denoising.kinds import KINDS

_FRAME, _MOST_FRAMES = 4096, 16
_BATCH = 2**17  # samples that are transformed at once
_FEWEST_BINS = 4  # in the lowest band: the width of the window's lobe
_NOTICED = 1.0  # dB: a band that loses less has lost little
_CLEAN = 1e-3  # of the power


@dataclass(frozen=True, eq=False)
class Losses:
    """What channels of one rate and length lost: a `share` of the power each, and `decibels` in each band."""

    share: Array
    decibels: Array
    edges: Array
    """Of the bands, in cycles per sample."""

    @classmethod
    def of(cls, rows: Sequence[Array], removed: Sequence[Array]) -> "Losses":
        frame = min(_FRAME, 1 << (len(rows[0]).bit_length() - 1))
        starts = np.unique(np.r_[0, np.round(frame / 2 ** np.arange(1.5, np.log2(frame / _FEWEST_BINS), 0.5))])
        step = max(_BATCH // len(rows[0]), 1)
        batches = [
            _measured(np.array(rows[at : at + step]), np.array(removed[at : at + step]), frame, starts.astype(int))
            for at in range(0, len(rows), step)
        ]
        share, decibels = map(np.concatenate, zip(*batches, strict=True))
        return cls(share, decibels, np.r_[starts / frame, 0.5])


def _measured(x: Array, removed: Array, frame: int, band_starts: Array) -> tuple[Array, Array]:
    """Rows are channels. Each is scaled first, as squares of very large or small values would leave the float range."""
    gaps = np.isnan(x)
    if gaps.any():
        x, removed = np.where(gaps, np.nanmean(x, axis=1, keepdims=True), x), np.where(gaps, 0, removed)
    x = x - x.mean(axis=1, keepdims=True)
    peak = np.abs(x).max(axis=1, keepdims=True)
    x, removed = x / peak, removed / peak
    share = np.vecdot(removed, removed).real / np.vecdot(x, x).real
    spare = x.shape[1] - frame
    starts = np.linspace(0, spare, min(-(-3 * spare // frame) + 1, _MOST_FRAMES)).astype(int)
    before, taken = (sliding_window_view(v, frame, axis=1)[:, starts] for v in (x, removed))
    frames = np.stack([before, before - taken]) * np.hanning(frame + 2)[1:-1] ** 2  # a window that hardly leaks
    parts = (frames.real, frames.imag) if np.iscomplexobj(frames) else (frames,)
    power = sum(np.square(np.abs(fft.rfft(part))).sum(axis=2) for part in parts)
    had, has = np.add.reduceat(power, band_starts, axis=2) + 1e-300
    return share, 10 * np.log10(had / has)


def told(signals: Signals, removals: Sequence[Removal], kind: str | None) -> tuple[str, list[Removal]]:
    """The summary, and the `removals` with a note on each channel that was already clean."""
    removals, shares, places = list(removals), [], []
    for group in signals.groups():
        treated = [i for i in group if removals[i].ok]
        changed = [i for i in treated if (np.abs(removals[i].removed) > 0).any()]
        shares += [0.0] * (len(treated) - len(changed))
        if changed:
            losses = Losses.of([signals.rows[i] for i in changed], [removals[i].removed for i in changed])
            shares += losses.share.tolist()
            places.append((losses, signals.rates[group[0]]))
            for j in np.flatnonzero(losses.share < _CLEAN):
                each = removals[changed[j]]
                removals[changed[j]] = replace(each, notes=(*each.notes, _on_little_noise(losses.decibels[j])))
    if not shares:
        return "No signal was found, so the input is returned unchanged.", removals
    offer = () if kind else _offer(signals)
    if not places:
        return Note("Nothing was removed", *offer, "."), removals
    spikes = sum(len(each.events.get("spike", ())) for each in removals)
    amount = f"Removed {_percent(float(np.mean(shares)))} of the power"
    amount += f" (on average over {len(shares):,} channels)" * (len(shares) > 1)
    amount += f", with {spikes:,} spike{'s' * (spikes > 1)}" * (spikes > 0)
    where = _where(*max(places, key=lambda place: place[0].decibels.max()))
    return Note(amount, ": ", where, *offer, "."), removals


def _on_little_noise(decibels: Array) -> str:
    if decibels.max() < _NOTICED:
        return "The record is already clean: little was removed, from any band."
    return "Under 0.1% of the power was removed, but that was much of what some bands held."


def _percent(share: float) -> str:
    return "under 0.01%" if share < 1e-4 else f"{100 * share:.2g}%" if share < 0.95 else f"{100 * share:.1f}%"


def _where(losses: Losses, fs: float | None) -> str:
    """The bands in which any channel lost more than a little."""
    worst = losses.decibels.max(axis=0)
    if worst.max() < _NOTICED:
        return f"no band lost as much as {_NOTICED:g} dB"
    lost = np.flatnonzero(np.diff(worst >= _NOTICED, prepend=False, append=False)).reshape(-1, 2)
    lost = lost if len(lost) < 3 else np.array([(lost[0, 0], lost[-2, 1]), lost[-1]])
    unit = " Hz" if fs else " cycles a sample"
    edges = [f"{float(f'{edge * (fs or 1):.2g}'):g}" for edge in losses.edges]

    def stretch(start: int, stop: int) -> str:
        if stop == len(worst):
            bands = f"bands above {edges[start]}{unit}" if start else "all bands"
        else:
            bands = f"bands from {edges[start]} to {edges[stop]}{unit}" if start else f"bands below {edges[stop]}{unit}"
        return f"{bands} lost up to {worst[start:stop].max():.0f} dB"

    others = f", and the others under {_NOTICED:g} dB" * bool(np.diff(lost).sum() < len(worst))
    return ", ".join(stretch(*each) for each in lost) + others


def _offer(signals: Signals) -> tuple[str | Option, ...]:
    """The kind that most of the channels' names point to, if their rates allow it."""
    named = {
        name: [
            channel
            for channel, fs in zip(signals.names, signals.rates, strict=True)
            if re.search(kind.names, channel) and not (fs and fs < (kind.least_rate or 0))
        ]
        for name, kind in KINDS.items()
        if kind.names and not all(map(str.isdigit, signals.names))
    }
    best = max(named, key=lambda name: len(named[name]), default=None)
    if best is None or not named[best]:
        return ()
    return f"; the name {named[best][0]!r} suggests ", Option("kind", best)
