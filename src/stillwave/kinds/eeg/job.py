"""`separate(kind="eeg")`: fits on a filtered copy, labels the sources, and removes them from the original."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import signal

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.core.parallel import in_threads
from stillwave.data.events import ChannelEvents, instants
from stillwave.dsp.scaling import bridge
from stillwave.kinds.eeg.body import is_ecg, muscular_part
from stillwave.kinds.eeg.eyes import background, ocular_part
from stillwave.kinds.eeg.labels import EOG, Source, label_of
from stillwave.noise.hum import find_hum
from stillwave.separation.filtering import Prefilter
from stillwave.separation.fitting import Request, fit
from stillwave.separation.linear import Linear
from stillwave.separation.result import Separated
from stillwave.separation.separator import Fitted
from stillwave.separation.sobi import Sobi

_FIT_FROM, _SLOWEST = 1.0, 0.1  # hertz. Drift swamps a fit, but a blink has much of its size below 1 Hz.
_BELOW_HUM = 47  # hertz
_BELOW_NOISE = 32  # hertz. Above, the eyes' source holds only the noise of all channels.
_LABELLING_RATE = 120  # hertz, or more
_WITNESSES = 4  # channels that must show an event of the eyes


@dataclass(frozen=True, eq=False)
class _Filters:
    fs: float
    trial: int
    """The samples in each epoch."""

    def above(self, x: Array, hertz: float) -> Array:
        if self.trial < x.shape[1] and x.shape[1] % self.trial == 0:  # a jump between epochs would ring
            jumps = np.nan_to_num(x[:, self.trial :: self.trial] - x[:, self.trial - 1 : -1 : self.trial])
            x = x - np.repeat(np.cumsum(np.pad(jumps, ((0, 0), (1, 0))), axis=1), self.trial, axis=1)
        return Prefilter(self.fs / hertz, None).apply(x)

    def below(self, rows: Array, hertz: float) -> Array:
        """In place. It stops all from `hertz` up, and passes up to 85% of that."""
        if self.fs > 2 * hertz:
            sections = signal.cheby2(10, 40, hertz, fs=self.fs, output="sos")

            def smooth(row: Array) -> None:
                row[:] = signal.sosfiltfilt(sections, bridge(row), padtype="even", padlen=round(self.fs / 2)) + 0 * row

            in_threads(smooth, rows)
        return rows

    def fitted_band(self, x: Array) -> Array:
        return self.below(self.above(x, _FIT_FROM), _BELOW_HUM)


@dataclass(frozen=True, eq=False)
class _Hum:
    """The source that stands for the hum. Each channel has its own phase and harmonics, so it is none of the ICA's."""

    channel: int
    size: float


@dataclass(frozen=True, eq=False)
class _EegSeparator:
    linear: Fitted
    filters: _Filters
    gains: Array
    labels: tuple[str | None, ...]
    cleaned: Array
    """Which channels are EEG. EOG leads help the fit, and stay as they are."""
    hum: _Hum | None

    def sources(self, x: Array) -> Array:
        return self.with_hum(self.linear.sources(self.filters.fitted_band(x)), x)

    def with_hum(self, found: Array, x: Array) -> Array:
        return (
            np.vstack([found, _hum_in(x[[self.hum.channel]], self.filters.fs) / self.hum.size]) if self.hum else found
        )

    def remove(self, x: Array, chosen: Array, fitted: bool) -> None:
        fs, count = self.filters.fs, self.gains.shape[1]
        steady = self.filters.above(x, _SLOWEST)
        rows = self.linear.across_gaps(steady)
        for i in chosen[chosen < count]:
            gains = self.gains[:, i]
            if self.labels[i] == "eyes":
                strongest = np.argsort(-np.abs(gains))[:_WITNESSES]
                strongest = strongest[np.abs(gains[strongest]) > np.abs(gains).max() / 2]
                source = self.filters.below(rows[[i]], _BELOW_NOISE)[0]
                part = ocular_part(source, fs, steady[strongest] / gains[strongest, None])
            else:  # a source of the raw channels holds the drift and hum of all of them
                part = Prefilter(fs / _FIT_FROM, fs).apply(rows[[i]])[0]
                part = muscular_part(part, fs) if self.labels[i] == "muscle" else part
            x -= np.outer(gains * self.cleaned, part)
        if count in chosen:
            x[self.cleaned] -= _hum_in(x[self.cleaned], fs)


def run(request: Request) -> Separated:
    if request.name == "auto":
        request = replace(request, name="linear", method=Linear())
    elif not isinstance(request.method, Linear | Sobi):
        raise InputError(
            f"method is {request.name}, but the head mixes EEG linearly; give linear or sobi as ", Option("method")
        )
    x, fs, names = request.x, request.rate, request.held.names
    filters = _Filters(fs, x.shape[1] // request.trials)
    filtered = filters.fitted_band(x)
    result, linear, verdict = fit(replace(request, x=filtered))
    backgrounds = np.array([background(np.nan_to_num(row)) for row in filtered])
    eyes_possible = not is_ecg(filtered, fs)
    del filtered
    rows = filters.below(linear.across_gaps(filters.above(x, _SLOWEST)), _BELOW_HUM)
    step = max(int(fs / _LABELLING_RATE), 1)
    sources = (
        Source(row[::step], fs / step, gains, backgrounds, names)
        for row, gains in zip(rows, result.mixing.T, strict=True)
    )
    judged = in_threads(partial(label_of, eyes_possible=eyes_possible), sources)
    del rows, sources
    blinking = int(
        np.argmax(
            [
                np.abs(gains / backgrounds).max() * bool(len(each[1]))
                for each, gains in zip(judged, result.mixing.T, strict=True)
            ]
        )
    )
    blinks = step * judged[blinking][1]
    hum, hum_gains = _strongest_hum(x, fs)
    labels = (*(word for word, _ in judged), *(["hum"] if hum else []))
    is_eog = np.array([bool(EOG.search(name)) for name in names])
    separator = _EegSeparator(linear, filters, result.mixing, labels, ~is_eog | is_eog.all(), hum)
    return replace(
        result,
        sources=separator.with_hum(result.sources, x),
        reliability=np.append(result.reliability, [1.0] if hum else []),
        mixing=np.column_stack([result.mixing, hum_gains]) if hum else result.mixing,
        labels=labels,
        ok="eyes" in labels,
        summary=_summary(labels, len(blinks)),
        notes=tuple(note for note in result.notes if note not in verdict.notes),
        settings={**result.settings, "kind": "eeg", "sources": len(labels), "blinks": len(blinks)},
        _events=[*result._events, ChannelEvents(f"source {blinking}", fs, {"blink": instants(blinks)}, request.axis)],
        _separator=separator,
    )


def _hum_in(x: Array, fs: float) -> Array:
    return Prefilter(fs / _FIT_FROM, fs).split(x)[1]


def _strongest_hum(x: Array, fs: float) -> tuple[_Hum | None, Array]:
    """And the size of the hum in each channel."""
    found = in_threads(lambda row: find_hum(np.diff(bridge(row)), fs), x)
    channel = int(np.argmax([hum.rms if hum else 0 for hum in found]))
    strongest = found[channel]
    size = float(_hum_in(x[[channel]], fs).std()) if strongest else 0
    if not (strongest and size):
        return None, np.zeros(0)
    return _Hum(channel, size), np.array([size * hum.rms / strongest.rms if hum else 0 for hum in found])


def _summary(labels: tuple[str | None, ...], blinks: int) -> str:
    counts = Counter(filter(None, labels))
    named = ", ".join(f"{count} {word}" for word, count in counts.items()) or "none"
    found = f"Found {blinks:,} blinks" if blinks else "Found eye movements" if "eyes" in counts else "Found no blinks"
    return f"{found}; of {len(labels)} sources, labelled {named}."
