"""What `denoise` tells the user that it did: how much better the record is, what went, and what might do more."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.notes import Note, Option
from stillwave.data.containers import Signals
from stillwave.data.results import Removal
from stillwave.data.stamps import is_even
from stillwave.data.units import hertz_unit
from stillwave.denoising.table import KINDS
from stillwave.dsp.scaling import Scale, bridge, runs
from stillwave.dsp.stft import hann, power

_FRAME, _MOST_FRAMES = 2048, 16
_BATCH = 2**17  # samples that are transformed at once
_FEWEST_BINS = 4  # in the lowest band: the width of the window's lobe
_NOTICED = 1.0  # dB: a band that loses less has lost little
_CLEAN = 1e-3  # of the power
_SCALES = 64, 1024  # frames in which a signal may be sparse
_HALF_PASSED = 0.5  # of the noise's power: where the output holds this much, half of the noise has passed too
_COUNTED = {
    "spikes": ("repaired {} spike{}",),
    "spikes_kept": ("kept {} spike{}, which ", Option("spikes", True), " repairs"),
    "filled": ("filled {} gap{}",),
    "declipped": ("restored {} clipped peak{}",),
    "clipped": ("kept {} clipped sample{}, which ", Option("declip", True), " estimates"),
}


@dataclass(frozen=True, eq=False)
class Outcome:
    """What there is to say of one channel, without its samples."""

    name: str
    unit: str
    fs: float | None
    found: Removal
    share: float
    """Of the power, that was removed."""
    decibels: Array
    """That each band lost."""
    edges: Array
    """Of the bands, in cycles per sample."""
    left: float
    """The share of the noise's deviation that is left as error, or NaN where that is not cheap to know."""


def outcomes_of(signals: Signals, removals: Sequence[Removal], least_squares: bool) -> list[Outcome]:
    """The error can be told only where each channel is a `least_squares` estimate from its own samples."""
    outcomes = {}
    for group in signals.groups():
        count, axis = len(signals.rows[group[0]]), signals.axes[group[0]]
        known = least_squares and (not axis or is_even(axis.values))
        places, bands, edges = _frames_and_bands(count)
        step = max(_BATCH // places.size, 1)
        for batch in (group[at : at + step] for at in range(0, len(group), step)):
            parts = np.array([_excerpts(signals.rows[i], removals[i], places) for i in batch]).swapaxes(0, 1)
            noises = np.array([_white_noise(removals[i]) if known else np.nan for i in batch])
            lefts = _left(parts[1].real / noises[:, None, None])
            for i, decibels, left in zip(batch, _lost(parts, bands), lefts, strict=True):
                found, share = removals[i], _share(signals.rows[i], removals[i].removed)
                notes = (*found.notes, *_on_little_noise(found, share, decibels))
                found = Removal(np.empty(0), found.settings, notes, found.ok)
                outcomes[i] = Outcome(
                    signals.names[i], signals.units[i], signals.rates[i], found, share, decibels, edges, left
                )
    return [outcomes[i] for i in range(len(removals))]


@lru_cache(maxsize=8)
def _frames_and_bands(count: int) -> tuple[Array, Array, Array]:
    """The samples of each frame that is looked at, the first bin of each band, and the edges in cycles per sample."""
    frame = min(_FRAME, 1 << (count.bit_length() - 1))
    bands = np.unique(np.r_[0, np.round(frame / 2 ** np.arange(1.5, np.log2(frame / _FEWEST_BINS), 0.5))])
    starts = np.linspace(0, count - frame, min(-(-2 * (count - frame) // frame) + 1, _MOST_FRAMES)).astype(int)
    return starts[:, None] + np.arange(frame), bands.astype(int), np.r_[bands / frame, 0.5]


def _white_noise(found: Removal) -> float:
    return (found.settings.get("noise_colour") == "white" and found.settings.get("noise")) or np.nan


def _excerpts(row: Array, found: Removal, places: Array) -> list[Array]:
    """Frames of the channel before and after."""
    return [bridge((row[places] - taken).ravel()).reshape(places.shape) for taken in (0, found.removed[places])]


def _left(signal: Array) -> Array:
    """From (channels, frames, samples) in units of the noise. A Wiener filter's error is the noise times its gain."""
    gains = []
    for size in (min(size, signal.shape[-1]) for size in _SCALES):
        frames, window = signal.reshape(len(signal), -1, size), hann(size)
        cells = power(fft.rfft((frames - frames.mean(axis=2, keepdims=True)) * window)) / (window @ window)
        gains.append(np.mean(cells / (cells + _HALF_PASSED), axis=(1, 2)))
    return np.sqrt(np.maximum(np.fmin(*gains), 1 / signal[0].size))  # the mean is never known better than that


def _lost(frames: Array, band_starts: Array) -> Array:
    """From (2, channels, frames, samples). Each channel is scaled first, as its squares may leave the float range."""
    frames = frames - frames.mean(axis=(2, 3), keepdims=True)
    frames /= np.abs(frames).max(axis=(0, 2, 3), keepdims=True) + np.finfo(frames.dtype).tiny
    frames *= hann(frames.shape[-1]) ** 2  # a window that hardly leaks
    parts = (frames.real, frames.imag) if np.iscomplexobj(frames) else (frames,)
    spectra = sum(power(fft.rfft(part)).sum(axis=2) for part in parts)
    had, has = np.add.reduceat(spectra, band_starts, axis=2) + np.finfo(frames.dtype).tiny
    return 10 * (np.log10(had) - np.log10(has))


def _share(row: Array, removed: Array) -> float:
    """Of the power about the mean in the two parts, which is more than the whole where they partly cancel."""
    if not (taken := Scale.of(removed + 0 * row).spread):
        return 0.0
    return float(taken / np.hypot(taken, Scale.of(row - removed).spread)) ** 2


def _on_little_noise(found: Removal, share: float, decibels: Array) -> tuple[str, ...]:
    if not (found.ok and 0 < share < _CLEAN) or found.settings.get("spikes_kept") or found.settings.get("clipped"):
        return ()
    if decibels.max() < _NOTICED:
        return ("The record is already clean: little was removed, from any band.",)
    return ("Under 0.1% of the power was removed, but that was much of what some bands held.",)


def summary_of(outcomes: Sequence[Outcome], kind: str | None, sharing: bool = False) -> str:
    """`sharing` says that channels which were cleaned alone share a signal."""
    helped, parts = [each for each in outcomes if each.found.ok], list[str]()
    if changed := [each for each in helped if each.share]:
        amount = f"removed {_percent(float(np.mean([each.share for each in helped])))} of the power"
        amount += f" (on average over {len(helped):,} channels)" * (len(helped) > 1)
        parts += [*_gain(changed), f"{amount}: {_where(changed)}"]
    else:
        parts.append("nothing was removed" if helped else "no signal was found, so the input is returned unchanged")
    if any(each.found.settings.get("lost_signal") for each in outcomes):
        parts.append(Note("signal stands out of what was removed, and ", Option("method", "auto"), " would keep it"))
    for key, (words, *offer) in _COUNTED.items():
        if count := sum(each.found.settings.get(key, 0) for each in outcomes):
            parts.append(Note(str(words).format(f"{count:,}", "s" * (count > 1)), *offer))
    if helped and not kind:
        parts += _kind_offer(outcomes)
    if sharing:
        use = " would clean them better, though not for statistics across them"
        parts.append(Note("the channels share a signal, so ", Option("together", True), use))
    return Note(parts[0][0].upper(), parts[0][1:], *(each for part in parts[1:] for each in ("; ", part)), ".")


def _gain(changed: Sequence[Outcome]) -> list[str]:
    """The noise before and after, in the channel that has the middle one."""
    measured = sorted((each for each in changed if each.found.noise > 0), key=lambda each: each.found.noise)
    if not measured:
        return []
    middle = measured[len(measured) // 2]
    words = f"noise {_rounded(middle.found.noise, 2)} {middle.unit}".rstrip()
    words += f" in the median channel ({middle.name})" * (len(changed) > 1)
    if middle.left < 10 ** (-_NOTICED / 20):
        return [f"{words}, now about {_rounded(middle.left * middle.found.noise, 1 + (middle.left > 0.5))}"]
    return [words if np.isnan(middle.left) else f"{words}, hardly reduced"]


def _rounded(value: float, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):g}"


def _percent(share: float) -> str:
    return "under 0.01%" if share < 1e-4 else f"{100 * share:.2g}%" if share < 0.95 else f"{100 * share:.1f}%"


def _where(changed: Sequence[Outcome]) -> str:
    """The bands in which any channel lost more than a little, at the rate of the one that lost most."""
    most = max(changed, key=lambda each: each.decibels.max())
    fs, alike = most.fs, (each for each in changed if (each.fs, len(each.edges)) == (most.fs, len(most.edges)))
    worst = np.max([each.decibels for each in alike], axis=0)
    if worst.max() < _NOTICED:
        return f"no band lost as much as {_NOTICED:g} dB"
    lost = runs(worst >= _NOTICED)
    lost = lost if len(lost) < 3 else np.array([(lost[0, 0], lost[-2, 1]), lost[-1]])
    size, name = hertz_unit(fs / 2) if fs else (1, "cycles a sample")
    unit, edges = f" {name}", [_rounded(edge * (fs or 1) / size, 2) for edge in most.edges]

    def stretch(start: int, stop: int) -> str:
        if stop == len(worst):
            bands = f"bands above {edges[start]}{unit}" if start else "all bands"
        else:
            bands = f"bands from {edges[start]} to {edges[stop]}{unit}" if start else f"bands below {edges[stop]}{unit}"
        return f"{bands} lost up to {worst[start:stop].max():.0f} dB"

    others = f", and the others under {_NOTICED:g} dB" * bool(np.diff(lost).sum() < len(worst))
    return ", ".join(stretch(*each) for each in lost) + others


def _kind_offer(outcomes: Sequence[Outcome]) -> list[str]:
    """The kind that most of the channels' names point to, if their rates allow it."""
    if all(each.name.isdigit() for each in outcomes):
        return []
    named = {
        name: [
            each.name
            for each in outcomes
            if re.search(kind.names, each.name) and (each.fs or np.inf) >= kind.least_rate
        ]
        for name, kind in KINDS.items()
        if kind.names
    }
    best = max(named, key=lambda name: len(named[name]))
    return [Note(f"the name {name!r} suggests ", Option("kind", best)) for name in named[best][:1]]
