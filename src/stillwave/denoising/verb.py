"""The `denoise` verb."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.containers import Signals, unpack
from stillwave.core.errors import InputError, check_number
from stillwave.core.results import Cleaned
from stillwave.core.scaling import Scale
from stillwave.denoising.channel import Job, Outcome, clean_together
from stillwave.denoising.kinds import KINDS, kind_named
from stillwave.denoising.method import Method
from stillwave.denoising.repairs import Repairs
from stillwave.denoising.table import METHODS
from stillwave.denoising.whitened import WhiteNoiseMethod
from stillwave.noise.floor import SHORTEST, SHORTEST_SAMPLE


def denoise(
    x: Any,
    fs: float | None = None,
    *,
    method: str | Method = "auto",
    kind: str | None = None,
    noise: Any = None,
    strength: float = 1.0,
    hum: bool | float | None = None,
    drift: bool | float | None = None,
    spikes: bool | None = None,
    axis: int = -1,
) -> Cleaned:
    """Take random noise and isolated spikes out of each channel of `x`, with no clean copy and no settings.

    Parameters
    ----------
    x : array, list, pandas object or Recording
        Time runs along `axis`, or along the index. NaN is a gap, and stays one.
    fs : float, optional
        The sampling rate in hertz. Only `kind`, `hum` and `drift` need it.
    method : str or method object
        A name in `denoising.METHODS`, a configured method such as `denoising.Wavelet("db4")`, or a trained model.
    kind : str, optional
        A preset in `denoising.kinds.KINDS`, such as "ecg". It may turn on `hum` and `drift`.
    noise : like `x`, optional
        A stretch of the noise alone, in the units and at the rate of `x`: one channel for all, or one for each.
    strength : float
        The share, from 0 to 1, of what was found that is removed.
    hum : bool or float, optional
        Remove mains hum and its harmonics. A number names the mains frequency.
    drift : bool or float, optional
        Remove slow drift, but not the mean. A number is the cut-off in hertz.
    spikes : bool, optional
        Repair isolated spikes.

    Returns
    -------
    Cleaned
        `signal` and `removed` add up to `x`. Where no signal was found, `ok` is False and `signal` equals `x`.
    """
    signals = unpack(x, fs, axis)
    strength = check_number("strength", strength, 0, 1)
    if (longest := max(map(len, signals.rows))) < SHORTEST:
        raise InputError(f"x has {longest} samples, too few to tell noise from signal; give at least {SHORTEST}")
    chosen = _method(method)
    jobs = []
    for row, rate, sample in zip(
        signals.rows, signals.rates, _noise_samples(noise, signals, chosen, axis), strict=True
    ):
        preset = kind_named(kind, rate)
        repairs = Repairs.resolve(preset, rate, hum, drift, spikes)
        if spikes is None and getattr(chosen, "handles_spikes", False):
            repairs = replace(repairs, spikes=False)
        jobs.append(Job(row, rate, sample, repairs, preset.flat_floor))
    by_beats = preset is KINDS["ecg"] and METHODS.name_of(chosen) == "auto"
    untouched = [Outcome(np.zeros_like(row), {}, (), True) for row in signals.rows] if not strength else None
    outcomes = untouched or _outcomes(jobs, chosen, by_beats)
    for outcome, row in zip(outcomes, signals.rows, strict=True):
        np.multiply(outcome.removed, strength, out=outcome.removed)
        outcome.removed[np.isnan(row)] = np.nan
    notes, settings = _account(signals.names, outcomes)
    return Cleaned(
        signal=signals.pack([row - outcome.removed for row, outcome in zip(signals.rows, outcomes, strict=True)]),
        removed=signals.pack([outcome.removed for outcome in outcomes]),
        ok=any(outcome.ok for outcome in outcomes),
        notes=notes,
        method=METHODS.name_of(chosen),
        settings={"kind": kind and kind.lower(), "strength": strength, **settings},
        fs=signals.rates[0] if len(set(signals.rates)) == 1 else None,
    )


def _method(method: object) -> Method:
    if isinstance(method, str):
        return METHODS.build(method)
    if isinstance(method, type) or not isinstance(method, Method):
        raise InputError(
            f"method is {method!r}; give one of {', '.join(METHODS)}, or an object such as denoising.Wavelet()"
        )
    return method


def _noise_samples(noise: Any, signals: Signals, method: Method, axis: int) -> Sequence[Array | None]:
    count = len(signals.rows)
    if noise is None:
        return [None] * count
    if not isinstance(method, WhiteNoiseMethod):
        raise InputError(f"method {METHODS.name_of(method)} cannot use a noise sample; leave noise out, or use auto")
    given = unpack(noise, None, axis if getattr(noise, "ndim", 2) > 1 and not isinstance(noise, list) else -1, "noise")
    if len(given.rows) not in (1, count):
        raise InputError(f"noise has {len(given.rows)} channels but x has {count}; give one for all, or one for each")
    samples = []
    for i, rate in enumerate(signals.rates):
        row, own_rate = given.rows[i % len(given.rows)], given.rates[i % len(given.rows)]
        if rate and own_rate and abs(own_rate / rate - 1) > 0.01:
            raise InputError(f"noise is at {own_rate:g} Hz but x is at {rate:g} Hz; give a sample at the same rate")
        known = row[~np.isnan(row)]
        if len(known) < SHORTEST_SAMPLE:
            raise InputError(
                f"noise has {len(known)} samples; give at least {SHORTEST_SAMPLE}, and better some thousands"
            )
        if (known == known[0]).all():
            raise InputError(f"noise is constant at {known[0]:g}; give a stretch that holds noise, or leave noise out")
        if (size := Scale.of(known).spread) > 30 * (whole := Scale.of(signals.rows[i]).spread) > 0:
            raise InputError(
                f"noise varies by {size:.3g}, far more than x does ({whole:.3g}); give both in the same units"
            )
        samples.append(known)
    return samples


def _outcomes(jobs: list[Job], method: Method, by_beats: bool) -> list[Outcome]:
    """Channels are cleaned one by one, but for the leads of an ECG, which share their beats."""
    groups: dict[object, list[int]] = {}
    for i, job in enumerate(jobs):
        groups.setdefault((job.fs, len(job.samples)) if by_beats else i, []).append(i)
    outcomes: dict[int, Outcome] = {}
    for done, members in enumerate(groups.values()):
        with progress.part(done, len(groups)):
            outcomes.update(zip(members, clean_together([jobs[i] for i in members], method, by_beats), strict=True))
    return [outcomes[i] for i in range(len(jobs))]


def _account(names: Sequence[str], outcomes: list[Outcome]) -> tuple[tuple[str, ...], dict[str, Any]]:
    """The notes and settings of all channels."""
    if len(outcomes) == 1:
        return outcomes[0].notes, dict(outcomes[0].settings)
    labels = [name if names.count(name) == 1 else f"{name} ({i})" for i, name in enumerate(names)]
    about: dict[str, list[str]] = {}
    for label, outcome in zip(labels, outcomes, strict=True):
        for note in outcome.notes:
            about.setdefault(note, []).append(label)
    notes = tuple(f"{', '.join(channels)}: {note}" for note, channels in about.items())
    return notes, {"channels": {label: dict(outcome.settings) for label, outcome in zip(labels, outcomes, strict=True)}}
