"""How often the errors and intervals hold the truth, under each kind of noise, and what `error` costs."""

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

import stillwave as sw
from benchmarks.denoise_cases import BROADBAND, clean_signals
from benchmarks.measure import seconds, table

SAMPLES, NOISE, REPEATS = 4000, 0.4, 30


def trials(clean, rng):
    """A name, the truth, a record of it, and the options that its user would give."""
    n = len(clean)
    white, pink = NOISE * rng.standard_normal(n), NOISE * sw.signals.noise(n, "pink", seed=rng.integers(2**31))
    yield "white noise", clean, clean + white, {}
    yield "method=wavelet", clean, clean + white, {"method": "wavelet"}
    yield "pink noise, named", clean, clean + pink, {"noise": "coloured"}
    yield "pink noise, not named", clean, clean + pink, {}
    yield "noise that grows fourfold", clean, clean + white * np.geomspace(0.5, 2, n), {}
    yield "bursts, named", clean, clean + white * np.where(np.arange(n) % 500 < 80, 3, 0.5), {"noise": "bursts"}
    sigma = np.exp(rng.standard_normal(n) / 2)
    yield "a sigma for each sample", clean, clean + white * sigma, {"sigma": NOISE * sigma}
    for mean in (1, 30):
        rate = (clean - clean.min()) * mean / (clean.mean() - clean.min())
        yield f"counts, {mean} a sample", rate, rng.poisson(rate), {"noise": "counts"}
    yield "gaps", clean, np.where(np.arange(n) % 100 < 20, np.nan, clean + white), {}
    times = np.sort(rng.uniform(0, n - 1, n))
    uneven = CubicSpline(np.arange(n), clean)(times)
    yield "uneven stamps", uneven, pd.Series(uneven + white, pd.to_timedelta(times, "s")), {}
    for length in (200, 50):
        for at in np.array_split(np.arange(n), n // length)[:: n // length // 4 + 1]:
            yield f"{length} samples", clean[at], (clean + white)[at], {}
            yield f"{length} samples, with sigma", clean[at], (clean + white)[at], {"sigma": NOISE}


def bands(data):
    rng, found = np.random.default_rng(0), {}
    for clean in (x for name, x in clean_signals(data).items() if name not in BROADBAND):  # those hold noise already
        for name, truth, record, options in trials(clean[:SAMPLES], rng):
            result = sw.denoise(record, **options)
            try:
                miss, error = np.abs(np.asarray(result.signal) - truth), np.asarray(result.error)
            except sw.InputError:
                miss, error = np.zeros((2, 0))
            found.setdefault(name, []).append(np.mean((miss < 1.96 * error)[~np.isnan(miss)]) if len(miss) else np.nan)
    for name, shares in found.items():
        yield name, float(np.nanmean(shares)), float(np.nanmin(shares)), f"{np.isnan(shares).sum()} of {len(shares)}"


def intervals():
    at = np.arange(500)
    clean = 3 * np.exp(-(((at - 150) / 12) ** 2)) + 2 * (at > 280) * np.exp((280 - at) / 50)
    figures = (lambda x: np.nanmax(x[100:200]), lambda x: np.nansum(x[120:180]), lambda x: np.nanmean(x[290:310]))
    found = {}
    for rng in map(np.random.default_rng, range(REPEATS)):
        for name, truth, record, options in trials(clean, rng):
            if name in ("white noise", "pink noise, named", "counts, 1 a sample"):
                result = sw.denoise(record, **options)
                ends = [(*result.interval(figure), figure(truth)) for figure in figures]
                found.setdefault(name, []).append([low <= true <= high for low, high, true in ends])
    for name, held in found.items():
        yield name, *np.mean(held, axis=0).tolist()


def costs():
    for n in (1000, 20_000, 500_000):
        noisy = sw.signals.add_noise(sw.signals.ecg(n / 360), 5)
        plain, both = seconds(lambda x=noisy: sw.denoise(x), lambda x=noisy: sw.denoise(x).error)
        yield n, float(both / plain - 1)


def run(data):
    table(["share of samples within 1.96 errors", "mean", "worst record", "refused"], bands(data))
    table(["share of 95% intervals that hold", "a height", "an area", "a level"], intervals())
    table(["samples", "time of error over that of denoise"], costs())
