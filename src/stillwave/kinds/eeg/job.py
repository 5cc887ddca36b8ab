"""`separate(kind="eeg")`: fits on a filtered copy, labels the sources, and removes them from the original."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg, signal

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.core.parallel import in_threads
from stillwave.data.annotations import keep_average_reference
from stillwave.data.events import ChannelEvents, instants
from stillwave.dsp.scaling import bridge, runs
from stillwave.kinds.eeg.body import label_of, muscular_part
from stillwave.kinds.eeg.eyes import Eyes, near, ocular_part
from stillwave.noise.artefacts import Artefacts
from stillwave.noise.hum import find_hum
from stillwave.separation.filtering import Prefilter
from stillwave.separation.fitting import Request, fit
from stillwave.separation.linear import Linear
from stillwave.separation.method import Matrix
from stillwave.separation.result import Separated
from stillwave.separation.separator import Fitted
from stillwave.separation.sobi import Sobi

_FIT_FROM, _SLOWEST = 1.0, 0.1  # hertz. Drift swamps a fit, but a blink has much of its size below 1 Hz.
_BELOW_HUM = 47  # hertz
_LABELLING_RATE = 120  # hertz, or more
_EOG = re.compile(r"(?i)(?<![a-z])(?:[a-z]?eog[a-z]?|[lr]oc)(?![a-z])")
_FOREHEAD = re.compile(r"(?i)(?<![a-z])fp[z12]")


@dataclass(frozen=True, eq=False)
class _EegSeparator:
    linear: Fitted
    fs: float
    gains: Array
    hum: Array
    """Its size in each channel. Each has its own phase and harmonics, so its source is none of the ICA's."""
    cleaned: Array
    """Which channels are EEG. EOG leads help the fit, and stay as they are."""
    labels: tuple[str | None, ...]
    eyes: Eyes | None

    def sources(self, x: Array) -> Array:
        return self.with_hum(self.linear.sources(_between(x, self.fs, _FIT_FROM)), x)

    def with_hum(self, found: Array, x: Array) -> Array:
        if not self.hum.any():
            return found
        return np.vstack([found, _hum_in(x[[self.hum.argmax()]], self.fs) / float(self.hum.max())])

    def share(self, x: Array, chosen: Array, fitted: bool) -> Array:
        fs, step, count = self.fs, _step(self.fs), self.gains.shape[1]
        ocular = [i for i in chosen if self.labels[i] == "eyes"]
        others = [i for i in chosen if i < count and i not in ocular]
        parts = []
        if self.eyes and ocular:
            rows = self.linear.across_gaps(_between(x, fs, _SLOWEST))
            found = self.eyes.events(self.gains @ rows[:, ::step], fs / step)
            parts = [ocular_part(rows[i], fs, step * found.peaks, step * found.kept) for i in ocular]
        if others:  # a source of the raw channels holds the drift and hum of all of them
            rows = Prefilter(fs / _FIT_FROM, fs).apply(self.linear.across_gaps(x)[others])
            for i, row in zip(others, rows, strict=True):
                parts.append(muscular_part(row, fs) if self.labels[i] == "muscle" else row)
        share = self.gains[:, ocular + others] @ np.reshape(parts, (-1, x.shape[1]))
        if count in chosen:
            hum = _hum_in(x[self.cleaned], fs)
            keep_average_reference(x[self.cleaned], hum)
            share[self.cleaned] += hum
        return share * self.cleaned[:, None]


def run(request: Request, fs: float) -> Separated:
    if request.name == "auto":
        request = replace(request, name="linear", method=Linear())
    elif not isinstance(request.method, Linear | Sobi):
        raise InputError(
            f"method is {request.name}, but the head mixes EEG linearly; give linear or sobi as ", Option("method")
        )
    x, step, names = request.x, _step(fs), request.held.names
    eog = np.array([each == "eog" for each in request.types] or [bool(_EOG.search(name)) for name in names])
    forehead = np.array([bool(_FOREHEAD.search(name)) for name in names])
    cleaned = ~eog | eog.all()
    artefacts = Artefacts.find(list(x[cleaned]), fs)
    left_out = request.left_out | artefacts.samples
    result, linear, doubts = fit(replace(request, x=_between(x, fs, _FIT_FROM), left_out=left_out))
    usable = (~request.left_out & (np.abs(np.diff(x, prepend=0)) > 0).any(axis=0))[::step]  # nor flat, nor a gap
    rows = linear.across_gaps(_between(x, fs, _SLOWEST))[:, ::step]
    channels = result.mixing @ rows
    eyes = Eyes.learn(channels, fs / step, usable, artefacts.samples[::step], (forehead | eog) & forehead.any())
    turn, ocular = _turn_to_eyes(eyes, result) if eyes else (np.eye(len(rows)), [])
    words = in_threads(partial(label_of, fs=fs / step), turn @ rows[:, usable & ~left_out[::step]])
    hum = _hum_sizes(x, fs)
    labels = (*("eyes" if i in ocular else word for i, word in enumerate(words)), *(["hum"] if hum.any() else []))
    assert isinstance(linear.unmixer, Matrix)
    linear, gains = replace(linear, unmixer=Matrix(turn @ linear.unmixer.rows)), result.mixing @ np.linalg.inv(turn)
    separator = _EegSeparator(linear, fs, gains, hum, cleaned, labels, eyes)
    _, blinks, kept = eyes.events(channels, fs / step) if eyes else np.empty((3, 0), int)
    artefacts = replace(artefacts, samples=artefacts.samples & ~near(step * blinks, x.shape[1], fs / 2))
    doubtful = runs(near(step * kept, x.shape[1], fs / 2) | artefacts.samples)
    spans = {"blink": instants(step * blinks), "doubtful": doubtful}
    return replace(
        result,
        sources=separator.with_hum(turn.astype(x.dtype) @ result.sources, x),
        reliability=np.append(result.reliability, 1.0)[: len(labels)],
        mixing=np.column_stack([gains, hum])[:, : len(labels)],
        labels=labels,
        ok=bool(eyes),
        summary=" ".join([_summary(labels, spans), *artefacts.described(np.compress(cleaned, names).tolist())]),
        notes=tuple(note for note in result.notes if note not in doubts),
        settings={**result.settings, "kind": "eeg", "sources": len(labels), "blinks": len(blinks)},
        _events=[*result._events, ChannelEvents(f"source {min(ocular, default=0)}", fs, spans, request.axis)],
        _separator=separator,
    )


def _turn_to_eyes(eyes: Eyes, result: Separated) -> tuple[Array, list[int]]:
    """The matrix that puts the eyes' sources in place of the nearest of ICA's and clears the rest, and those places."""
    filters, fields = eyes.filters @ result.mixing, np.linalg.lstsq(result.mixing, eyes.fields)[0]
    places = linalg.qr(fields.T, pivoting=True)[2][: len(filters)]
    turn = np.eye(len(fields)) - fields @ filters
    turn[places] = filters
    return turn / np.linalg.norm(turn, axis=1, keepdims=True), places.tolist()


def _between(x: Array, fs: float, lowest: float) -> Array:
    """The channels above `lowest` hertz and below the hum. The filter passes up to 85% of `_BELOW_HUM`."""
    if x.shape[1] < fs:
        raise InputError(f"x lasts {x.shape[1] / fs:.2g} s; give a second or more of EEG")
    rows = Prefilter(fs / lowest, None).apply(x)
    if fs > 2 * _BELOW_HUM:
        sections = signal.cheby2(10, 40, _BELOW_HUM, fs=fs, output="sos")

        def smooth(row: Array) -> None:
            row[:] = signal.sosfiltfilt(sections, bridge(row), padtype="even", padlen=round(fs / 2)) + 0 * row

        in_threads(smooth, rows)
    return rows


def _hum_in(x: Array, fs: float) -> Array:
    return Prefilter(fs / _FIT_FROM, fs).split(x)[1]


def _hum_sizes(x: Array, fs: float) -> Array:
    """The hum is traced only in the channel that has most, and the others get their share by their spectra."""
    sizes = np.array([hum.rms if hum else 0 for hum in in_threads(lambda row: find_hum(np.diff(bridge(row)), fs), x)])
    return sizes / sizes.max() * _hum_in(x[[sizes.argmax()]], fs).std() if sizes.any() else sizes


def _step(fs: float) -> int:
    """Events are sought at every so many samples."""
    return max(int(fs / _LABELLING_RATE), 1)


def _summary(labels: tuple[str | None, ...], spans: dict[str, Array]) -> str:
    named = ", ".join(f"{count} {word}" for word, count in Counter(filter(None, labels)).items()) or "none"
    blinks, doubts = len(spans["blink"]), len(spans["doubtful"])
    kept = f", and {doubts:,} doubtful stretch{'es' * (doubts > 1)}" * (doubts > 0)
    return f"Found {blinks or 'no'} blink{'s' * (blinks != 1)}{kept}; of {len(labels)} sources, labelled {named}."
