"""Examples for the floor finder: generated signals under noise of known colour and level.

These draws define what `denoise` takes for noise. A smooth floor under a signal of another sort is noise. A steady
continuum that is all there is, or that has resonances, is signal, and only a flat floor under it is noise.
"""

import numpy as np

from stillwave.noise.floor_features import BANDS, LONGEST, TIMES, FloorFeatures
from training import families
from training.draws import log_uniform, shaped, unit, wobble


def continuum(rng, n):
    """Steady broadband activity with events or tones in it, as in EEG and vibration."""
    if rng.random() < 0.5:
        events = rng.choice([families.tones, families.impacts, families.bursts])
        return unit(families.steady(rng, n)) + log_uniform(rng, 0.2, 1.5) * unit(events(rng, n))
    corner, slope = log_uniform(rng, 0.001, 0.03), rng.uniform(0.6, 1.5)
    x = unit(shaped(rng.standard_normal(n), lambda f: np.hypot(1, f / corner) ** -slope / np.hypot(1, corner / 3 / f)))
    x *= np.exp(rng.uniform(0.05, 0.3) * wobble(rng, n, log_uniform(rng, 200, 5000)))
    for _ in range(rng.integers(1, 4)):
        centre, width = corner * log_uniform(rng, 0.5, 12), log_uniform(rng, 0.05, 1)
        rhythm = unit(shaped(rng.standard_normal(n), lambda f, c=centre, w=width: 1 / (1 + (np.log(f / c) / w) ** 2)))
        x += log_uniform(rng, 0.2, 1.5) * unit(
            rhythm * np.exp(rng.uniform(0.3, 1) * wobble(rng, n, log_uniform(rng, 2, 30) / centre))
        )
    return x


def colour(rng, flat_only):
    """The noise's amplitude response, as a function of cycles per sample."""
    style = rng.choice(6, p=[0.8, 0.2, 0, 0, 0, 0] if flat_only else [0.38, 0.2, 0.17, 0.09, 0.12, 0.04])
    edge = (
        rng.uniform(0.25 if flat_only else 0.12, 0.49)
        if flat_only or rng.random() < 0.8
        else log_uniform(rng, 0.04, 0.15)
    )
    order, pole, slope = rng.choice([2, 3, 4, 6, 8, 16]), rng.uniform(0.3, 0.95), rng.uniform(0.25, 0.75)
    bend = np.cumsum(rng.normal(-0.3, 0.5, 6))
    under = log_uniform(rng, 0.003, 0.3) * (rng.random() < 0.3)
    warp = (lambda f: np.tan(np.pi * np.minimum(f, 0.4999))) if rng.random() < 0.6 else (lambda f: f)

    def anti_alias(f):
        return 1 / np.hypot(1, (warp(f) / warp(edge)) ** order)

    response = [
        np.ones_like,
        anti_alias,
        lambda f: (1 - pole) / np.abs(1 - pole * np.exp(2j * np.pi * f)),
        lambda f: (np.maximum(f, 0.001) / 0.02) ** -slope,
        lambda f: np.exp(np.interp(np.sqrt(2 * f), np.linspace(0, 1, 6), bend)),
        lambda f: np.abs(1 - pole * np.exp(2j * np.pi * f)),
    ][style]
    also_filtered = style > 1 and rng.random() < 0.25
    return lambda f: np.hypot(response(f) * (anti_alias(f) if also_filtered else 1), under)


def level(rng, n):
    """The noise's amplitude in time: steady, swelling, stepping or coming in bursts."""
    style, t = rng.random(), np.arange(n) / n
    if style < 0.68 or n < 400:
        return np.ones(n)
    if style < 0.78:
        return np.exp(rng.uniform(0.15, 0.8) * wobble(rng, n, n * log_uniform(rng, 0.08, 1)))
    if style < 0.88:
        return log_uniform(rng, 1.1, 3) + np.sin(log_uniform(rng, 1, 25) * t + rng.uniform(0, 7))
    if style < 0.94:
        return np.exp(0.6 * rng.standard_normal(5))[np.searchsorted(np.sort(rng.random(rng.integers(1, 5))), t)]
    places = rng.random((rng.integers(1, 5), 1))
    return np.where(
        (np.abs(t - places) < rng.uniform(0.02, 0.08, places.shape)).any(axis=0), log_uniform(rng, 1.5, 6), 1
    )


def example(key):
    """One signal under several noises."""
    rng = np.random.default_rng(key)
    n = int(log_uniform(rng, 3000, LONGEST) if rng.random() < 0.75 else log_uniform(rng, 16, 3000))
    family = continuum if rng.random() < 0.15 else families.draw_family(rng)
    alone = rng.random() < 0.02
    clean = families.clean_signal(rng, n, family) * (not alone)
    if family is continuum and rng.random() < 0.4:  # raw EEG, under drift and hum that are far larger than it
        clean += log_uniform(rng, 0.1, 30) * wobble(rng, n, n * log_uniform(rng, 0.1, 2))
        clean += (
            log_uniform(rng, 0.1, 15) * np.sin(rng.uniform(0.3, 2.5) * np.arange(n)) * (1 + 0.03 * wobble(rng, n, 500))
        )
    return np.array(
        [_under_noise(rng, clean, alone or family in (continuum, families.steady)) for _ in range(4)], np.float16
    )


def _under_noise(rng, clean, flat_only):
    """Columns for the times, then the bands. Rows: features, the noise's true log power, and what is negligible."""
    n, response = len(clean), colour(rng, flat_only)
    swell = level(rng, n) if not flat_only or rng.random() < 0.5 else np.ones(n)
    swell /= np.sqrt(np.mean(swell**2))
    white = [rng.standard_normal, lambda n: unit(rng.laplace(size=n)), lambda n: unit(rng.random(n))][
        rng.choice(3, p=[0.9, 0.06, 0.04])
    ](n + 64)
    is_white = not np.ptp(response(BANDS))
    low, high = [(-4, 20), (15, 70), (-14 if is_white else -4, 0)][rng.choice(3, p=[0.7, 0.25, 0.05])]
    size = 10 ** (-rng.uniform(low, high) / 20)
    gain = size / np.sqrt(np.mean(response(np.linspace(0.0005, 0.5, 500)) ** 2))
    x = clean + gain * swell * (white * response(BANDS)[0] if is_white else shaped(white, response))[32:-32]
    in_bands = (gain * response(BANDS)) ** 2
    if rng.random() < 0.06 and not np.ptp(swell):
        step = size * rng.uniform(0.3, 2)
        x, in_bands = np.round(x / step) * step, in_bands + step**2 / 12
    if rng.random() < 0.25:  # a filter behind both. It empties the lowest bands, which says nothing of the noise.
        corner, order = log_uniform(rng, 0.0005, 0.03), rng.choice([1, 2, 4, 8])
        x = shaped(x, lambda f: 1 / np.hypot(1, (corner / f) ** order))
    if is_white and rng.random() < 0.15:
        edge, steepness = rng.uniform(0.15, 0.48), rng.choice([4, 8, 16])
        x = shaped(x, lambda f: 1 / np.hypot(1, (f / edge) ** steepness))
        in_bands = in_bands / (1 + (BANDS / edge) ** (2 * steepness))
    in_times = np.log(swell[((np.arange(TIMES) + 0.5) * n / TIMES).astype(int)] ** 2)
    given = FloorFeatures(x)
    along_time = [*given.along_time(), in_times - in_times.mean(), np.full(TIMES, -30)]
    if np.ptp(swell):  # the bands are read after the level is evened out, which is never exact
        given = FloorFeatures(x / (swell * np.exp(0.06 * wobble(rng, n, n / 20))))
    features, reference = given.along_frequency()
    negligible = np.full(len(BANDS), 0.01 * size**2 + 3e-7 * x.var())
    return np.hstack([along_time, [*features, np.log(in_bands + 1e-20) - reference, np.log(negligible) - reference]])
