"""What `denoise` tells the user that it did: how much went, from which frequencies, and which kind might do better."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.notes import Note, Option
from stillwave.data.containers import Signals
from stillwave.data.results import Removal
from stillwave.data.units import hertz_unit
from stillwave.denoising.table import KINDS
from stillwave.dsp.scaling import Scale

_FRAME, _MOST_FRAMES = 2048, 16
_BATCH = 2**17  # samples that are transformed at once
_FEWEST_BINS = 4  # in the lowest band: the width of the window's lobe
_NOTICED = 1.0  # dB: a band that loses less has lost little
_CLEAN = 1e-3  # of the power


@dataclass(frozen=True, eq=False)
class Losses:
    """The `decibels` that channels of one rate and length lost in each band, whose `edges` are in cycles per sample."""

    decibels: Array
    edges: Array

    @classmethod
    def of(cls, rows: Sequence[Array], removed: Sequence[Array]) -> "Losses":
        frame = min(_FRAME, 1 << (len(rows[0]).bit_length() - 1))
        bands = np.unique(np.r_[0, np.round(frame / 2 ** np.arange(1.5, np.log2(frame / _FEWEST_BINS), 0.5))])
        spare = len(rows[0]) - frame
        starts = np.linspace(0, spare, min(-(-3 * spare // frame) + 1, _MOST_FRAMES)).astype(int)
        places, step = starts[:, None] + np.arange(frame), max(_BATCH // (frame * len(starts)), 1)
        decibels = []
        for at in range(0, len(rows), step):
            before, taken = (np.array([row[places] for row in part[at : at + step]]) for part in (rows, removed))
            decibels.append(_lost(before, taken, bands))
        return cls(np.concatenate(decibels), np.r_[bands / frame, 0.5])


def _lost(before: Array, removed: Array, band_starts: Array) -> Array:
    """From (channels, frames, samples). Each channel is scaled first, as its squares may leave the float range."""
    known = ~np.isnan(before)
    frames, counts = (
        np.where(known, [before, before - removed], 0),
        np.maximum(known.sum(axis=(1, 2), keepdims=True), 1),
    )
    frames = known * (frames - frames.sum(axis=(2, 3), keepdims=True) / counts)
    window = np.hanning(frames.shape[-1] + 2)[1:-1] ** 2  # one that hardly leaks
    frames = frames / (np.abs(frames[0]).max(axis=(1, 2), keepdims=True) + np.finfo(frames.dtype).tiny) * window
    parts = (frames.real, frames.imag) if np.iscomplexobj(frames) else (frames,)
    power = sum(np.square(np.abs(fft.rfft(part))).sum(axis=2) for part in parts)
    had, has = np.add.reduceat(power, band_starts.astype(int), axis=2) + 1e-300
    return 10 * np.log10(had / has)


def _share(row: Array, removed: Array) -> float:
    """Of the power about the mean."""
    taken = Scale.of(np.where(np.isnan(row), np.nan, removed) if np.isnan(row).any() else removed).spread
    return taken and (taken / Scale.of(row).spread) ** 2


def summarise(signals: Signals, removals: Sequence[Removal], kind: str | None) -> tuple[str, list[Removal]]:
    """The summary, and the `removals` with a note on each channel that was already clean."""
    removals, shares, places = list(removals), list[float](), []
    for group in signals.groups():
        share = {i: _share(signals.rows[i], removals[i].removed) for i in group if removals[i].ok}
        shares += share.values()
        if changed := [i for i in share if share[i]]:
            losses = Losses.of([signals.rows[i] for i in changed], [removals[i].removed for i in changed])
            places.append((losses, signals.rates[group[0]]))
            for i, decibels in zip(changed, losses.decibels, strict=True):
                if share[i] < _CLEAN:
                    removals[i] = replace(removals[i], notes=(*removals[i].notes, _on_little_noise(decibels)))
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
    size, name = hertz_unit(fs / 2) if fs else (1, "cycles a sample")
    unit, edges = f" {name}", [f"{float(f'{edge * (fs or 1) / size:.2g}'):g}" for edge in losses.edges]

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
            if re.search(kind.names, channel) and not (fs and fs < kind.least_rate)
        ]
        for name, kind in KINDS.items()
        if kind.names and not all(map(str.isdigit, signals.names))
    }
    best = max(named, key=lambda name: len(named[name]), default=None)
    if best is None or not named[best]:
        return ()
    return f"; the name {named[best][0]!r} suggests ", Option("kind", best)
