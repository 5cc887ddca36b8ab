"""The `denoise` verb."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_number, check_positive
from stillwave.core.notes import Note, Option
from stillwave.data.containers import Names, NaValues, Signals, as_samples, unpack
from stillwave.data.results import Removal, merge
from stillwave.data.units import angle_period
from stillwave.denoising.kind import ANY, noise_named
from stillwave.denoising.method import DenoiseMethod
from stillwave.denoising.result import Denoised
from stillwave.denoising.stages.plan import Plan, default_method, with_angles_unwrapped
from stillwave.denoising.stages.ranges import is_wrapped, rewrapped
from stillwave.denoising.stages.repairs import Repairs
from stillwave.denoising.summary import outcomes_of, summary_of
from stillwave.denoising.table import KINDS, METHODS
from stillwave.denoising.together import share_a_signal
from stillwave.dsp.scaling import Scale
from stillwave.noise.floor import SHORTEST, SHORTEST_SAMPLE


def denoise(
    x: Any,
    fs: float | None = None,
    *,
    method: str | DenoiseMethod = "auto",
    kind: str | None = None,
    noise: Any = None,
    sigma: Any = None,
    strength: float = 1.0,
    hum: bool | float | None = None,
    drift: bool | float | None = None,
    spikes: bool | int | None = None,
    fill: bool = False,
    declip: bool = False,
    together: bool | None = None,
    channels: Iterable[str | int] | None = None,
    axis: int | str | None = None,
    time: str | None = None,
    by: Names = None,
    na_values: NaValues = None,
) -> Denoised:
    """Take random noise out of each channel of `x`, with no clean copy and no settings.

    Parameters
    ----------
    x : array, table, labelled array, MNE object or Recording
        Time runs along `axis`, or along the index. NaN is a gap, and stays one.
    fs : float, optional
        The sampling rate in hertz. Only `kind`, `hum` and `drift` need it.
    method : str or method object
        A name in `denoising.METHODS`, a configured method such as `denoising.Wavelet("db4")`, or a trained model.
    kind : str, optional
        A preset in `denoising.KINDS`, such as "ecg". It may turn on `hum` and `drift`.
    noise : str, or like `x`, optional
        What the noise is: "white", "coloured", "bursts", "counts", or "all", which takes spikes and hum too. By default
        only white noise and that of counts go. Or a stretch of the noise alone, in the units and at the rate of `x`:
        one channel for all, or one for each.
    sigma : float, or like `x`, optional
        The noise's known deviation: one number, one for each sample, or what broadcasts to an array `x`.
    strength : float
        The share, from 0 to 1, of what was found that is removed.
    hum : bool or float, optional
        Remove mains hum and its harmonics. A number names the mains frequency.
    drift : bool or float, optional
        Remove slow drift, but not the mean. A number is the cut-off in hertz. Of a spectrum, remove the baseline;
        a number is then the narrowest hump that it follows, in the units of the axis.
    spikes : bool or int, optional
        By default spikes pass untouched, and are counted. True repairs them, and a number is the widest, in samples.
    fill : bool
        Estimate what the gaps held. A gap that is too long for that stays one.
    declip : bool
        Estimate how far the clipped samples went beyond their rail.
    together : bool, optional
        Let the channels help one another, as only the leads of an ECG do by default. They are then no longer
        independent, so do not use it before statistics across rows.
    channels : list of str or int, optional
        The channels to clean. The others pass unchanged. By default, all that measure something.
    axis : int or str, optional
        The axis of an array along which time runs: the last, by default. Give it for more channels than samples.
    time : str, optional
        The column of a table that tells the time, or "" for none. By default it is inferred; `inspect` shows how.
    by : str or list of str, optional
        The columns of a long table that say which series a row belongs to, or [] for one series.
    na_values : list of float, optional
        Further codes for "no reading". They are treated as gaps and left in place. [] says that there are none at all.

    Returns
    -------
    Denoised
        `signal` and `removed` add up to `x`. Where no signal was found, `ok` is False and `signal` equals `x`.

    Examples
    --------
    >>> clean = sw.signals.ecg()
    >>> result = sw.denoise(sw.signals.add_noise(clean, 5))
    >>> result.ok, sw.metrics.snr(clean, result.signal) > 15
    (True, True)
    """
    signals = unpack(x, fs, axis, time=time, by=by, na_values=na_values).chosen(channels)
    strength = check_number("strength", strength, 0, 1)
    if (longest := max(map(len, signals.rows))) < SHORTEST:
        raise InputError(f"x has {longest} samples, too few to tell noise from signal; give at least {SHORTEST}")
    preset = ANY if kind is None else KINDS.named(kind)
    preset.check(max(signals.rates, key=lambda rate: rate or np.inf), longest)
    name, chosen = METHODS.resolve(method)
    if isinstance(method, str) and name == "auto" and preset.job:
        name, chosen = preset.name, default_method(preset)
    if (noise is not None or sigma is not None) and not chosen.takes_noise_sample:
        stated = Option("sigma" if noise is None else "noise")
        raise InputError(
            f"method {name} cannot use a noise sample, a word or a size; leave out ", stated, ", or use auto"
        )
    named, sample = (noise_named(noise), None) if isinstance(noise, str) else (preset.noise, noise)
    if sigma is not None and (sample is not None or named in ("counts", "bursts")):
        raise InputError(Option("sigma"), " and ", Option("noise"), " both say how large the noise is; give only one")
    if named == "counts":
        _check_counts(signals)
    baseline = None
    if preset.baseline and drift:
        baseline, drift = np.inf if isinstance(drift, bool | np.bool_) else check_positive("drift", drift), None
    rates = {rate for rate in signals.rates if not rate or rate >= preset.least_rate}

    def plan_for(method: DenoiseMethod) -> Plan:
        repairs = {
            rate: Repairs.resolve(preset, method, rate, hum, drift, spikes, noise=named, fill=fill, declip=declip)
            for rate in rates
        }
        pooled = preset.together if together is None else together
        return Plan(preset, method, named, pooled, repairs, samples, sigmas, baseline)

    samples, sigmas = _noise_samples(sample, signals, axis), _sigmas(sigma, x, signals)
    plan, unwrapped = plan_for(chosen), with_angles_unwrapped(signals)
    removals = plan.clean(unwrapped) if strength else [Removal(np.zeros_like(row)) for row in signals.rows]
    for part in (part for each in removals for part in (each.removed, each.baseline) if part is not None):
        np.multiply(part, strength, out=part)
    if together and not chosen.pools_channels:
        alone = Note(f"Method {name} cleans each channel alone; ", Option("method", "auto"), " can pool them.")
        signals = replace(signals, notes=(*signals.notes, alone))
    # Only the default methods leave an error that can be stated, and only at full strength.
    by_plan = strength == 1 and (name in ("auto", preset.name) or chosen.needs_its_signal)
    outcomes = outcomes_of(unwrapped, removals, by_plan and not plan.together)
    unasked = together is None and not plan.together and chosen.pools_channels
    sharing = unasked and any(share_a_signal([signals.rows[i] for i in group]) for group in signals.groups())
    for row, unit, each in zip(signals.rows, signals.units, removals, strict=True):
        if (period := angle_period(unit)) and is_wrapped(row, period):
            each.removed[:] = row - rewrapped(row - each.removed, row, period)
            if each.filled is not None:
                each.filled[:] = rewrapped(each.filled, row, period)
    fields = merge(signals, [replace(old, notes=new.found.notes) for old, new in zip(removals, outcomes, strict=True)])
    fields["settings"] = {"kind": kind and preset.name, "strength": strength, **fields["settings"]}
    return Denoised(
        **fields,
        method=name,
        summary=summary_of(outcomes, kind, sharing),
        _input_notes=signals.notes,
        _outcomes=outcomes,
        _plan=plan if by_plan else plan_for(default_method(preset)),
        _by_plan=by_plan,
        _found=[replace(each, removed=np.empty(0), filled=None) for each in removals],
    )


def _sigmas(sigma: Any, x: Any, signals: Signals) -> list[Array]:
    """For each channel a copy of its deviations, or one for all of its samples where they are equal."""
    if sigma is None:
        return []
    given: Sequence[Array]
    if isinstance(sigma, Number | str):
        given = [np.broadcast_to(check_positive("sigma", sigma), len(row)) for row in signals.rows]
    elif np.ndim(sigma) == 1:
        values, series = as_samples(sigma, "sigma"), [*signals.layout.series.values()] if signals.layout else []
        stacked = series and len(values) == len(x)
        given = [values[series[i % len(series)]] if stacked else values for i in signals.positions]
    else:
        with suppress(ValueError):
            sigma = np.broadcast_to(sigma, x.shape) if isinstance(x, np.ndarray) else sigma
        given = (signals.unpack_alike if np.shape(sigma) == getattr(x, "shape", ()) else unpack)(
            sigma, name="sigma"
        ).rows
        if len(given) > max(len(signals.rows), signals.positions[-1]):
            given = [given[i] for i in signals.positions]
    if [*map(len, given)] != [*map(len, signals.rows)]:
        raise InputError(
            Option("sigma"),
            f" has {len(given)} rows of {len(given[0])} values, but x has {len(signals.rows)} of "
            f"{len(signals.rows[0])}; give a number, or one value for each sample",
        )
    sigmas = []
    for values, row in zip(given, signals.rows, strict=True):
        used = values[~np.isnan(row)]
        if np.iscomplexobj(used) or not (used > 0).all():
            raise InputError(
                Option("sigma"), f" holds {used[(used.real > 0).argmin()]}; give a value above 0 for each known sample"
            )
        _check_units("sigma has the noise vary by", used.min(initial=np.inf), row)
        steady = (used == used[:1]).all()
        sigmas.append(
            np.array(used[0] if used.size else 1, float) if steady else np.where(np.isnan(row), np.nan, values)
        )
    return sigmas


def _check_units(stated: str, size: float, row: Array) -> None:
    if size > 30 * (whole := Scale.of(row).spread) > 0:
        raise InputError(f"{stated} {size:.3g}, far more than x does ({whole:.3g}); give both in the same units")


def _check_counts(signals: Signals) -> None:
    for name, row in zip(signals.names, signals.rows, strict=True):
        if np.iscomplexobj(row) or (row < 0).any():
            where = f"channel {name!r}" if len(signals.rows) > 1 else "x"
            fault = "is complex" if np.iscomplexobj(row) else f"goes down to {np.nanmin(row):g}"
            raise InputError(
                f"{where} {fault}, but counts are real and never negative; give them as they were counted, "
                "with no background taken off, or leave out ",
                Option("noise", "counts"),
            )


def _noise_samples(noise: Any, signals: Signals, axis: int | str | None) -> Sequence[Array | None]:
    count = len(signals.rows)
    if noise is None:
        return [None] * count
    given = unpack(noise, None, axis if getattr(noise, "ndim", 2) > 1 and not isinstance(noise, list) else -1, "noise")
    given = given.readings("noise") if len(given.rows) == count else given.chosen(None)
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
        _check_units("noise varies by", Scale.of(known).spread, signals.rows[i])
        samples.append(known)
    return samples
