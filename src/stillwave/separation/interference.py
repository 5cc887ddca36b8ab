"""Fits again without drift and hum where those have spoilt a separation.

Either may also be a source like any other, or part of one. They count as interference only if they get into several
sources once the unmixing has been learned without them.
"""

from dataclasses import replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.dsp.scaling import Scale, bridge
from stillwave.noise.drift import drift_wave
from stillwave.noise.hum import find_hum
from stillwave.separation.filtering import Prefilter
from stillwave.separation.fitting import Fit, Request, fit
from stillwave.separation.linear import Linear
from stillwave.separation.result import Separated
from stillwave.separation.verdict import SOUND

_PERIOD, _SECONDS = 400, 2  # what is slower than both may be drift. The first is in samples.
_OCTAVES, _AS_GOOD = 3, 0.03  # cut-offs to try, and the reliability that a higher one must gain
_NOTABLE_DRIFT, _NOTABLE_HUM = 0.1, 0.025  # of the other power
_RED = 0.6  # of a source's power
_FAINT = 0.01  # of a channel's power
_MOST_SAMPLES, _MOST_CHANNELS = 2**17, 16


def fit_despite_interference(request: Request) -> Separated:
    first = fit(request)
    period = min(max(_PERIOD, _SECONDS * (request.fs or 0)), request.x.shape[1] / 4)
    if period < _PERIOD / 2 or (_is_plain(first) and not _has_slow_part(first.result.sources, int(period / 2))):
        return first.result
    try:
        if (prefilter := _prefilter(request, period)) is None:
            return first.result
        filtered, hum = prefilter.split(request.x)
        second = fit(replace(request, x=filtered))
    except InputError:  # nothing else was there
        return first.result
    hum_is_foreign = np.count_nonzero(_spreads(second, hum, _NOTABLE_HUM)) > 1
    if not (second.verdict.ok and (hum_is_foreign or _drift_is_foreign(second, request.x - filtered - hum, prefilter))):
        return first.result
    return replace(
        second.result,
        notes=(*second.result.notes, _note(prefilter, request.fs)),
        settings={**second.result.settings, "drift_period": prefilter.period, "hum": bool(prefilter.fs)},
        _separator=replace(second.separator, prefilter=prefilter),
    )


def _is_plain(first: Fit) -> bool:
    """Whether linear ICA, on the channels as they are, was enough."""
    on_steps = first.result.settings.get("fitted_on") == "steps"
    return first.result.method == "linear" and not on_steps and first.verdict.reliability.min() > SOUND


def _has_slow_part(sources: Array, block: int) -> bool:
    some = sources[:, : min(sources.shape[1], max(_MOST_SAMPLES, 8 * block)) // block * block]
    means = some.reshape(len(some), -1, block) @ np.full(block, 1 / block, some.dtype)
    return bool(np.fmax(means**2, 0).mean(axis=1).max() > _NOTABLE_DRIFT)


def _sound(second: Fit) -> Array:
    """Which sources are more than the sensors' noise, or than what the filters have left of a slow source."""
    whitening = second.separator.whitening
    shares = (second.result.mixing[whitening.varying] / whitening.deviation[:, None]) ** 2
    return (shares.max(axis=0) > _FAINT) & (second.verdict.reliability > 0.5)


def _prefilter(request: Request, period: float) -> Prefilter | None:
    """For as much of drift and hum as the channels notably have."""
    x, fs = request.x[:, : max(_MOST_SAMPLES, int(8 * period))], request.fs
    drifting = humming = False
    for row in x[:: -(-len(x) // _MOST_CHANNELS)]:
        row = bridge(Scale.of(row).apply(row))
        drift = drift_wave(row, period, 1)
        hum, rest = find_hum(row - drift, fs) if fs else None, np.var(row - drift)
        hum_power = hum.rms**2 if hum else 0
        humming |= hum_power > _NOTABLE_HUM * rest
        drifting |= drift.var() > _NOTABLE_DRIFT * (rest - hum_power)
    if not drifting:
        return Prefilter(None, fs) if humming else None
    # A large drift has a skirt above any cut-off. The lowest is taken that lets the sources come apart.
    periods, rate = [period / 2**octave for octave in range(_OCTAVES)], fs if humming else None
    x, quick = x - Prefilter(period, rate).split(x)[1], replace(request, name="linear", method=Linear())
    scores = [fit(replace(quick, x=Prefilter(each, None).apply(x))).verdict.reliability.mean() for each in periods]
    return Prefilter(periods[int(np.argmax(np.array(scores) > max(scores) - _AS_GOOD))], rate)


def _is_red(source: Array, period: float) -> bool:
    """Whether most of its power is within two octaves of the cut-off, so that its slow part is its own."""
    return bool(drift_wave(bridge(source.astype(float)), period / 4, 1).var() > _RED)


def _spreads(second: Fit, part: Array, least: float) -> Array:
    """The sources in which `part` of the channels would have at least this power."""
    heard = second.separator.across_gaps(part - np.nan_to_num(part).mean(axis=1, keepdims=True))
    return (heard.var(axis=1) > least) & _sound(second)


def _drift_is_foreign(second: Fit, drift: Array, prefilter: Prefilter) -> bool:
    if not (period := prefilter.period):
        return False
    red = [_is_red(row, period) for row in second.result.sources]
    return bool(np.count_nonzero(_spreads(second, drift, _NOTABLE_DRIFT) & ~np.array(red)) > 1)


def _note(prefilter: Prefilter, fs: float | None) -> str:
    aside = ["mains hum"] if prefilter.fs else []
    if period := prefilter.period:
        aside.append(f"drift below {fs / period:.2g} Hz" if fs else f"drift slower than {period:.0f} samples")
    return f"The channels' {' and '.join(aside)} spoilt the separation, and so went into no source."
