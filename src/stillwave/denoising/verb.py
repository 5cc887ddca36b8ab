"""The `denoise` verb."""

from collections.abc import Iterable, Sequence
from pkgutil import resolve_name
from typing import Any

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_number
from stillwave.core.notes import Option
from stillwave.data.containers import Names, NaValues, Signals, unpack
from stillwave.data.results import Cleaned, Removal, merge
from stillwave.denoising.channel import ChannelJob
from stillwave.denoising.kind import ANY, noise_named
from stillwave.denoising.method import DenoiseMethod
from stillwave.denoising.repairs import Repairs
from stillwave.denoising.summary import summarise
from stillwave.denoising.table import KINDS, METHODS
from stillwave.denoising.uneven import clean_in_time
from stillwave.dsp.scaling import Scale
from stillwave.noise.floor import SHORTEST, SHORTEST_SAMPLE


def denoise(
    x: Any,
    fs: float | None = None,
    *,
    method: str | DenoiseMethod = "auto",
    kind: str | None = None,
    noise: Any = None,
    strength: float = 1.0,
    hum: bool | float | None = None,
    drift: bool | float | None = None,
    spikes: bool | int | None = None,
    together: bool | None = None,
    channels: Iterable[str | int] | None = None,
    axis: int | str | None = None,
    time: str | None = None,
    by: Names = None,
    na_values: NaValues = None,
) -> Cleaned:
    """Take random noise and isolated spikes out of each channel of `x`, with no clean copy and no settings.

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
        What the noise is: "white", "coloured", "bursts" or "counts". By default only white noise and that of counts
        go. Or a stretch of the noise alone, in the units and at the rate of `x`: one channel for all, or one for each.
    strength : float
        The share, from 0 to 1, of what was found that is removed.
    hum : bool or float, optional
        Remove mains hum and its harmonics. A number names the mains frequency.
    drift : bool or float, optional
        Remove slow drift, but not the mean. A number is the cut-off in hertz. Of a spectrum, remove the baseline.
    spikes : bool or int, optional
        By default, spikes of one or two samples are repaired where they are foreign to the record. True also repairs
        those that may be its own, a number repairs spikes up to so many samples wide, and False keeps all.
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
    Cleaned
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
        name, chosen = preset.name, resolve_name(preset.job)()
    together = preset.together if together is None else together
    if noise is not None and not chosen.takes_noise_sample:
        raise InputError(f"method {name} cannot use a noise sample or a word for it; leave noise out, or use auto")
    named, sample = (noise_named(noise), None) if isinstance(noise, str) else (preset.noise, noise)
    if named == "counts":
        _check_counts(signals)
    found = {
        i: Removal(np.zeros_like(row), notes=(f"Left as it is: {rate:g} Hz is too slow for kind {kind!r}.",), ok=False)
        for i, (row, rate) in enumerate(zip(signals.rows, signals.rates, strict=True))
        if rate and rate < preset.least_rate
    }
    groups = [members for members in signals.groups() if members[0] not in found]
    rates = {signals.rates[members[0]] for members in groups}
    repairs = {rate: Repairs.resolve(preset, chosen, rate, hum, drift, spikes) for rate in rates}
    samples = _noise_samples(sample, signals, axis)
    for done, members in enumerate(groups if strength else []):
        rate = signals.rates[members[0]]
        jobs = [ChannelJob(signals.rows[i], rate, samples[i], repairs[rate], named, together, preset) for i in members]
        with progress.part(done, len(groups)):
            cleaned = clean_in_time(jobs, chosen, signals.axes[members[0]], signals.trials)
            found.update(zip(members, cleaned, strict=True))
    removals = [found.get(i) or Removal(np.zeros_like(row)) for i, row in enumerate(signals.rows)]
    for removal in removals:
        np.multiply(removal.removed, strength, out=removal.removed)
    summary, removals = summarise(signals, removals, kind)
    fields = merge(signals, removals)
    fields["settings"] = {"kind": kind and preset.name, "strength": strength, **fields["settings"]}
    return Cleaned(method=name, summary=summary, **fields)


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
        if (size := Scale.of(known).spread) > 30 * (whole := Scale.of(signals.rows[i]).spread) > 0:
            raise InputError(
                f"noise varies by {size:.3g}, far more than x does ({whole:.3g}); give both in the same units"
            )
        samples.append(known)
    return samples
