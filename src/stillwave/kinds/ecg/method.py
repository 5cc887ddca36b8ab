"""The ECG method: cuts a record into pieces, cleans each by its beats, and takes the wander off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import Note, Option
from stillwave.core.parallel import in_threads, thread_count
from stillwave.data.events import instants
from stillwave.denoising.auto.method import Auto
from stillwave.denoising.method import DenoiseMethod, Estimate, Trace
from stillwave.dsp.pieces import cut, join
from stillwave.dsp.scaling import long_runs, runs
from stillwave.kinds.ecg import DENOISE, alternans
from stillwave.kinds.ecg.beats import Lead, beat_times
from stillwave.kinds.ecg.pacing import foreign, without_spikes
from stillwave.kinds.ecg.piece import Heart, hearts_in
from stillwave.noise.drift import drift_wave

_WANDER_HERTZ = 0.5
_SCALES = (2.5, 6)  # times a human's pace: about a rabbit's, and a mouse's or a rat's
_TRIED_SECONDS = 60
_SURER = 2  # a slow, narrow heart can pass for a fast, broad one, so another pace must fit this much better
_SHORTEST_DOUBT, _SHORTEST_CALM = 0.3, 1  # seconds: of a doubtful stretch, and between two
_PIECE_SECONDS, _OVERLAP_SECONDS = (40, 240), 6
_PIECE_VALUES = 600_000  # over all leads


@dataclass(frozen=True)
class ECG(DenoiseMethod):
    """Tells an ECG from wander, muscle and electrode noise by the shapes that its beats share.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> result = sw.denoise(noisy, 360, method=sw.denoising.ECG())
    """

    handles_drift = True  # wander and beats are best told apart together
    handles_spikes = True  # only the beats tell which are a pacemaker's
    needs_its_signal = True
    takes_noise_sample = True
    pools_channels = True

    def estimate(self, trace: Trace) -> Estimate:
        return self.run([trace])[0]

    def run(self, traces: Sequence[Trace]) -> list[Estimate]:
        """Clean channels of one rate and length. Those that beat together share their beats."""
        fs = traces[0].fs
        if fs is None or fs < DENOISE.least_rate:
            raise InputError(
                f"fs is {fs}, but finding beats takes a rate of at least {DENOISE.least_rate} Hz; give ", Option("fs")
            )
        if len(traces) > 1 and not traces[0].together:
            return [self.estimate(trace) for trace in traces]
        estimates = _at_scale(traces, fs, fs)
        if any(_readable(estimate) > 0.5 for estimate in estimates):
            return estimates
        # A smaller heart is a human's played fast, so it is one at a lower rate.
        rates = sorted({max(fs / scale, DENOISE.least_rate) for scale in _SCALES} - {fs})
        sureness = {rate: max(_sureness(trace.samples, rate) for trace in traces) for rate in (fs, *rates)}
        best = max(sureness, key=sureness.__getitem__)
        return _at_scale(traces, fs, best) if sureness[best] > _SURER * sureness[fs] + 1 else estimates


def _sureness(row: Array, rate: float) -> float:
    """The mean log odds of the beats in the middle of `row`, times the share of it that they fill."""
    start = max(len(row) - round(_TRIED_SECONDS * rate), 0) // 2
    times, odds = beat_times([Lead.of(row[start : len(row) - start], rate)])
    return float(odds.sum() * np.median(np.diff(times)) * rate / (len(row) - 2 * start)) if len(times) else 0


def _at_scale(traces: Sequence[Trace], fs: float, rate: float) -> list[Estimate]:
    """The hearts that look like a human's if the samples are played at `rate`, in place of `fs`."""
    rows = [without_spikes(trace.samples, rate) for trace in traces]
    calmed = _without_named_noise(traces, rows)
    most = np.clip(_PIECE_VALUES / len(traces) / rate, *_PIECE_SECONDS)
    pieces, found = cut(len(rows[0]), round(most * rate), round(_OVERLAP_SECONDS * rate)), []

    def clean(piece: slice) -> list[Heart]:
        return hearts_in(np.array([row[piece] for row in rows]), np.array([row[piece] for row in calmed]), rate)

    for start in range(0, len(pieces), batch := 4 * thread_count()):
        found += in_threads(clean, pieces[start : start + batch])
        progress.report("Cleaning the ECG", len(found) / len(pieces))
    hearts = (_joined(pieces, [each[i] for each in found]) for i in range(len(traces)))
    return [_finished(*each, fs, rate) for each in zip(traces, rows, calmed, hearts, strict=True)]


def _readable(estimate: Estimate) -> float:
    """The share of the record that is not in doubt."""
    doubted = np.diff(estimate.events.get("doubtful", [0, 0])).sum()
    return float(1 - doubted / len(estimate.samples)) if estimate.ok else 0


def _without_named_noise(traces: Sequence[Trace], rows: Sequence[Array]) -> list[Array]:
    """Noise that the user has described goes first, from the atrial band too."""
    named = traces[0].named_noise
    if named not in ("white", "coloured") and (named or traces[0].noise is None):
        return list(rows)
    given = [replace(trace, samples=row) for trace, row in zip(traces, rows, strict=True)]
    return [estimate.samples for estimate in Auto().run(given)]


def _joined(pieces: list[slice], hearts: list[Heart]) -> Heart:
    borders = [0, *((a.stop + b.start) // 2 for a, b in pairwise(pieces)), pieces[-1].stop]
    beats, doubtful = [], []
    for piece, heart, (start, stop) in zip(pieces, hearts, pairwise(borders), strict=True):
        places = heart.beats + piece.start
        beats.append(places[(start <= places) & (places < stop)])
        doubtful.append(heart.doubtful[start - piece.start : stop - piece.start])
    samples = join(pieces, [heart.samples for heart in hearts])
    return Heart(samples, np.concatenate(beats), np.concatenate(doubtful), max(heart.leads for heart in hearts))


def _finished(trace: Trace, row: Array, calmed: Array, heart: Heart, fs: float, rate: float) -> Estimate:
    """`row` is the trace without its spikes, `calmed` also without named noise, and `heart` what was made of that."""
    if not len(heart.beats):
        note = Note(
            "No heartbeats were recognised, so nothing was changed. If this is an ECG, check ",
            Option("fs"),
            "; if not, leave out ",
            Option("kind"),
            ".",
        )
        return Estimate(trace.samples, {"beats": 0}, (note,), False, {"doubtful": runs(heart.doubtful)})
    cleaned = _without_wander(heart, calmed, rate, (trace.drift or 0) * (rate / fs))
    spikes, repaired = trace.samples - row, np.zeros(len(row), bool)
    repaired[foreign(spikes, heart.beats, rate)] = trace.spikes
    np.add(cleaned, spikes, out=cleaned, where=~repaired)
    doubtful = heart.doubtful if trace.missing is None else heart.doubtful & ~trace.missing
    doubtful = ~long_runs(~long_runs(doubtful, round(_SHORTEST_DOUBT * rate)), round(_SHORTEST_CALM * rate))
    events = {"beat": instants(heart.beats), "doubtful": runs(doubtful), "spike": runs(repaired)}
    settings = {"beats": len(heart.beats), "leads": heart.leads, "drift": trace.drift}
    notes = [f"Removed wander below {trace.drift:g} Hz."] if trace.drift else []
    notes.append(f"Found {len(heart.beats):,} beats, and kept the waves between them. This is no tool for diagnosis.")
    if seconds := np.diff(events["doubtful"]).sum() / fs:
        notes.append(f'{seconds:,.1f} s cannot be read with confidence, and are listed as "doubtful" in the events.')
    if trace.spikes:
        settings["spikes"] = count = len(events["spike"])
        if count:
            said = f"Repaired {count:,} spike{'s' * (count > 1)} that no pacemaker explains; "
            notes.append(Note(said, Option("spikes", False), " keeps them."))
    return Estimate(cleaned, settings, tuple(notes), events={text: at for text, at in events.items() if len(at)})


def _without_wander(heart: Heart, row: Array, fs: float, cutoff: float) -> Array:
    """The beats say nothing of the slowest band, so it is as in `row`, down to the cut-off that was asked for."""
    cleaned = heart.samples - (slow := drift_wave(heart.samples, fs, max(cutoff, _WANDER_HERTZ)))
    if cutoff <= _WANDER_HERTZ:
        cleaned += alternans.fundamental(cleaned, heart.beats)
    if cutoff < _WANDER_HERTZ:
        cleaned += slow + drift_wave(row - cleaned - slow, fs, _WANDER_HERTZ)
        cleaned -= drift_wave(cleaned, fs, cutoff) if cutoff else 0
    return cleaned
