"""Fits again without drift and hum where those have spoilt a separation.

Either may also be a source like any other, or part of one. They count as interference only if they get into several
sources once the unmixing has been learned without them.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.dsp.scaling import Scale, bridge
from stillwave.noise.drift import drift_wave
from stillwave.separation.filtering import Prefilter
from stillwave.separation.fitting import Fit, Request, fit
from stillwave.separation.linear import Linear
from stillwave.separation.result import Separated
from stillwave.separation.separator import Fitted
from stillwave.separation.verdict import SOUND

_PERIOD, _SECONDS = 400, 2  # what is slower than both may be drift. The first is in samples.
_OCTAVES, _AS_GOOD = 3, 0.03  # cut-offs to try, and the reliability that a higher one must gain
_NOTABLE_DRIFT, _NOTABLE_HUM = 0.1, 0.025  # of the other power
_RED = 0.6  # of a source's power
_FAINT = 0.01  # of a channel's power
_MOST_SAMPLES = 2**17


def fit_despite_interference(request: Request) -> Separated:
    first = fit(request)
    period = min(max(_PERIOD, _SECONDS * (request.fs or 0)), request.x.shape[1] / 4)
    if period < _PERIOD / 2 or (_is_plain(first) and not _has_slow_part(first.result.sources, int(period / 2))):
        return first.result
    with suppress(InputError):  # nothing else was there
        return _without_interference(request, period, first) or first.result
    return first.result


def _is_plain(first: Fit) -> bool:
    """Whether linear ICA, on the channels as they are, was enough."""
    on_steps = first.result.settings.get("fitted_on") == "steps"
    return first.result.method == "linear" and not on_steps and first.result.reliability.min() > SOUND


def _has_slow_part(sources: Array, block: int) -> bool:
    some = sources[:, : min(sources.shape[1], max(_MOST_SAMPLES, 8 * block)) // block * block]
    means = some.reshape(len(some), -1, block) @ np.full(block, 1 / block, some.dtype)
    return bool(np.fmax(means**2, 0).mean(axis=1).max() > _NOTABLE_DRIFT)


def _without_interference(request: Request, period: float, first: Fit) -> Separated | None:
    if not (prefilter := _prefilter(request, period)):
        return None
    filtered, hum = prefilter.split(request.x)
    result, separator, _ = fit(replace(request, x=filtered))
    # The others are the sensors' noise, or what the filters have left of a slow source.
    loudest = np.abs(result.mixing[separator.whitening.varying] / separator.whitening.deviation[:, None]).max(axis=0)
    sound = (loudest**2 > _FAINT) & (result.reliability > 0.5)
    drifts, hums = _powers(separator, request.x - filtered - hum), _powers(separator, hum)
    if not sound.all() and np.count_nonzero(_powers(first.separator, hum) > _NOTABLE_HUM) < 2:
        hums[:] = 0  # it had a direction to spare, and was a source
    # Where much of a source lies within two octaves of the cut-off, its slow part is its own.
    skirts = np.array([drift_wave(bridge(row), (prefilter.period or period) / 4, 1).var() for row in result.sources])
    drifting = (drifts > np.maximum(skirts, _NOTABLE_DRIFT)) & (skirts < _RED)
    if not result.ok or max(np.count_nonzero(sound & drifting), np.count_nonzero(sound & (hums > _NOTABLE_HUM))) < 2:
        return None
    return replace(
        result,
        notes=(*result.notes, _note(prefilter, request.fs)),
        settings={**result.settings, "drift_period": prefilter.period, "hum": bool(prefilter.fs)},
        _separator=replace(separator, prefilter=prefilter.apply),
    )


def _powers(separator: Fitted, part: Array) -> Array:
    """What a `part` of the channels would add to each source."""
    return separator.across_gaps(part - np.nan_to_num(part).mean(axis=1, keepdims=True)).var(axis=1)


def _prefilter(request: Request, period: float) -> Prefilter | None:
    """For as much of drift and hum as the channels notably have."""
    x = request.x[:, : max(_MOST_SAMPLES, int(8 * period))]
    rest, hum = Prefilter(period, request.fs).split(x)
    rests, hums, drifts = np.array([[Scale.of(row).spread for row in part] for part in (rest, hum, x - rest - hum)])
    rate = request.fs if (hums > np.sqrt(_NOTABLE_HUM) * rests).any() else None
    if not (drifts > np.sqrt(_NOTABLE_DRIFT) * rests).any():
        return Prefilter(None, rate) if rate else None
    # A large drift has a skirt above any cut-off. The lowest is taken that lets the sources come apart.
    periods, quick = [period / 2**octave for octave in range(_OCTAVES)], replace(request, method=Linear())
    scores = [fit(replace(quick, x=Prefilter(each, None).apply(x - hum))).result.reliability.mean() for each in periods]
    return Prefilter(periods[int(np.argmax(np.array(scores) > max(scores) - _AS_GOOD))], rate)


def _note(prefilter: Prefilter, fs: float | None) -> str:
    aside = ["mains hum"] if prefilter.fs else []
    if period := prefilter.period:
        aside.append(f"drift below {fs / period:.2g} Hz" if fs else f"drift slower than {period:.0f} samples")
    return f"The channels' {' and '.join(aside)} spoilt the separation, and so went into no source."
