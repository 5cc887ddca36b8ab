"""Uneven stamps, against taking the rows as even, and against a smoothing spline that is tuned on the truth."""

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline, make_smoothing_spline

import stillwave as sw
from benchmarks.denoise_cases import clean_signals
from benchmarks.measure import table
from stillwave.metrics import snr

SAMPLES = 4000


def samplings(rng):
    yield "40% of rows lost", np.flatnonzero(rng.random(SAMPLES) < 0.6).astype(float)
    yield "at random times", np.sort(rng.uniform(0, SAMPLES - 1, SAMPLES // 2))


def errors(data):
    rng = np.random.default_rng(0)
    signals = [CubicSpline(np.arange(SAMPLES), x[:SAMPLES]) for x in clean_signals(data).values() if len(x) >= SAMPLES]
    for name, times in samplings(rng):
        scores = []
        for clean in (signal(times) for signal in signals):
            noisy = clean + 0.1 * clean.std() * rng.standard_normal(len(times))
            stamped = sw.denoise(pd.Series(noisy, pd.to_timedelta(times, "s"))).signal
            splines = (make_smoothing_spline(times, noisy, lam=lam)(times) for lam in np.geomspace(0.01, 1e5, 8))
            scores.append(
                [snr(clean, stamped), snr(clean, sw.denoise(noisy).signal), max(snr(clean, x) for x in splines)]
            )
        yield name, *np.mean(scores, axis=0).tolist()


def run(data):
    table(["mean SNR from 20 dB", "at the stamps", "rows as even", "tuned spline"], errors(data))
