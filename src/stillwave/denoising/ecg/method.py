"""The ECG method: cuts a record into pieces, cleans each by its beats, and takes the wander off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from stillwave.core import progress
from stillwave.core.errors import InputError
from stillwave.core.events import instants
from stillwave.core.notes import Option
from stillwave.core.parallel import in_threads, thread_count
from stillwave.core.pieces import cut, join
from stillwave.denoising.auto import Auto
from stillwave.denoising.ecg.piece import Heart, hearts_in
from stillwave.denoising.method import DenoiseMethod, Estimate, Trace
from stillwave.noise.drift import drift_wave

_WANDER_HERTZ = 0.5
_LEAST_RATE = 50
_PIECE_SECONDS, _OVERLAP_SECONDS = (40, 240), 6
_PIECE_VALUES = 600_000  # over all leads; each is held once for every band


@dataclass(frozen=True)
class ECG(DenoiseMethod):
    """Tells an ECG from wander, muscle and electrode noise by the shapes that its beats share.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> result = sw.denoise(noisy, 360, method=sw.denoising.ECG())
    """

    handles_drift = True  # wander and beats are best told apart together
    takes_noise_sample = True

    def estimate(self, trace: Trace) -> Estimate:
        return self.run([trace])[0]

    def run(self, traces: Sequence[Trace]) -> list[Estimate]:
        """Clean channels of one rate and length. Those that beat together share their beats."""
        fs, n = traces[0].fs, len(traces[0].samples)
        if fs is None or fs < _LEAST_RATE:
            raise InputError(
                f"fs is {fs}, but finding beats takes a rate of at least {_LEAST_RATE} Hz; give ", Option("fs")
            )
        most = np.clip(_PIECE_VALUES / len(traces) / fs, *_PIECE_SECONDS)
        pieces, found = cut(n, round(most * fs), round(_OVERLAP_SECONDS * fs)), []

        def clean(piece: slice) -> list[tuple[Heart, Estimate | None]]:
            hearts = hearts_in(np.array([trace.samples[piece] for trace in traces]), fs)
            return [_with_auto(heart, trace, piece) for heart, trace in zip(hearts, traces, strict=True)]

        for start in range(0, len(pieces), batch := 4 * thread_count()):
            found += in_threads(clean, pieces[start : start + batch])
            progress.report("Cleaning the ECG", len(found) / len(pieces))
        return [self._joined(trace, fs, pieces, [each[i] for each in found]) for i, trace in enumerate(traces)]

    def _joined(
        self, trace: Trace, fs: float, pieces: list[slice], found: list[tuple[Heart, Estimate | None]]
    ) -> Estimate:
        hearts, general = (
            [heart for heart, _ in found],
            [each for heart, each in found if each and not len(heart.beats)],
        )
        cleaned = join(pieces, [heart.samples for heart in hearts]).astype(float)
        # The beats say nothing of the slowest band, so it is as it came, down to the cut-off that was asked for.
        removed = trace.samples - cleaned
        if trace.drift:
            cleaned -= drift_wave(cleaned, fs, trace.drift)
        if (trace.drift or 0) < _WANDER_HERTZ:
            cleaned += drift_wave(removed, fs, _WANDER_HERTZ) - (
                drift_wave(removed, fs, trace.drift) if trace.drift else 0
            )
        borders = [0, *((a.stop + b.start) // 2 for a, b in pairwise(pieces)), len(cleaned)]
        each_piece = [heart.beats + piece.start for heart, piece in zip(hearts, pieces, strict=True)]
        places = np.concatenate([at[(borders[i] <= at) & (at < borders[i + 1])] for i, at in enumerate(each_piece)])
        beats, notes = len(places), [f"Removed wander below {trace.drift:g} Hz."] if trace.drift else []
        if len(general) == len(hearts):
            if not any(each.ok for each in general):
                return replace(general[0], samples=trace.samples)
            notes += ["No heartbeats were found, so the general method was used.", *general[0].notes]
        else:
            notes.append(f"Found {beats:,} beats, and removed what they do not explain. This is no tool for diagnosis.")
            if trace.noise is not None:
                notes.append("The noise was measured between the beats, so the noise sample was hardly used.")
            if general:
                notes.append(
                    f"In {len(general) / len(hearts):.0%} of the record there were none; the general method was used."
                )
        settings = {
            "beats": beats,
            "leads": max(heart.leads for heart in hearts),
            "drift": trace.drift,
        }
        return Estimate(cleaned, settings, tuple(notes), events={"beat": instants(places)})


def _with_auto(heart: Heart, trace: Trace, piece: slice) -> tuple[Heart, Estimate | None]:
    """`Auto` takes over where there are no beats, and does most of the work where the noise is only hiss."""
    if len(heart.beats) and heart.hiss is None:
        return heart, None
    samples = trace.samples[piece] if heart.hiss is None else heart.samples + heart.hiss
    missing = None if trace.missing is None else trace.missing[piece]
    general = Auto().estimate(replace(trace, samples=samples, missing=missing))
    trust = 1 if heart.hiss is None else general.ok * 0.85 / heart.leads**0.3  # other leads help the beats alone
    blend = (heart.samples + trust * (general.samples - heart.samples)).astype(np.float32)
    return Heart(blend, heart.beats, heart.leads), replace(general, samples=np.zeros(0))
