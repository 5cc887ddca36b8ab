"""Examples for the blender: generated signals under nearly white unit noise, with `auto`'s estimates of it."""

import numpy as np
from scipy import ndimage, stats

from stillwave.core.parallel import serial_blas
from stillwave.denoising.auto.candidates import blender_input
from stillwave.denoising.auto.layers import SHAPES, learn_layers
from training.draws import log_uniform, shaped, unit, wobble
from training.families import SHARES, clean_signal
from training.more_families import MORE_SHARES

ROW = 16384
STREAM_WINDOW = 2048
PRE_ECHO_WEIGHT = 8  # how much more an error counts just before an onset, which it would seem to bring forward
_SHARES = SHARES | MORE_SHARES


def any_signal(rng, n):
    family = rng.choice(list(_SHARES), p=np.array(list(_SHARES.values())) / sum(_SHARES.values()))
    return clean_signal(rng, n, family)


def counts_pair(rng, n):
    """Poisson counts after Anscombe's transform, as their mean and the rest."""
    shape = any_signal(rng, n)
    shape = np.maximum(shape - np.quantile(shape, rng.uniform(0, 0.1)), 0) + log_uniform(rng, 0.02, 2)
    rate = shape * log_uniform(rng, 0.7, 100) / shape.mean()
    rates, counts = np.geomspace(1e-3, 30, 100), np.arange(100)
    shortfall = 2 * np.sqrt(rates + 3 / 8) - stats.poisson.pmf(counts, rates[:, None]) @ (2 * np.sqrt(counts + 3 / 8))
    clean = 2 * np.sqrt(rate + 3 / 8) - np.interp(rate, rates, shortfall) * np.minimum(np.sqrt(30 / rate), 1)
    return clean - clean.mean(), 2 * np.sqrt(rng.poisson(rate) + 3 / 8) - clean


def noisy_pair(rng, n):
    """A signal and its noise as they are after whitening, which is never exact."""
    if rng.random() < 0.04:
        return counts_pair(rng, n)
    clean = any_signal(rng, n)
    noise = [rng.standard_normal, lambda n: unit(rng.laplace(size=n)), lambda n: unit(rng.random(n))][
        rng.choice(3, p=[0.92, 0.05, 0.03])
    ](n)
    if rng.random() < 0.15:
        corner, slope = log_uniform(rng, 0.005, 0.3), rng.uniform(0.3, 1.5)
        clean = unit(shaped(clean, lambda f: np.minimum(np.hypot(1, f / corner) ** slope, 10)))
        ripple = 0.06 * rng.standard_normal(8)
        noise = shaped(noise, lambda f: np.exp(np.interp(np.sqrt(2 * f), np.linspace(0, 1, 8), ripple)))
    if rng.random() < 0.08:
        edge, order = rng.uniform(0.1, 0.48), rng.uniform(2, 12)
        noise = shaped(noise, lambda f: np.hypot(1, (f / edge) ** order) ** -1)
    if rng.random() < 0.1:
        clean = unit(clean * np.exp(rng.uniform(0.1, 0.7) * wobble(rng, n, log_uniform(rng, 1000, 10000))))
        noise *= np.exp(0.05 * wobble(rng, n, 1000))
    snr = rng.uniform(-3, 15) if rng.random() < 0.7 else rng.uniform(-15, 45)
    clean *= 10 ** (snr / 20) * (rng.random() > 0.01)
    return clean, noise * np.exp(rng.standard_normal() * np.hypot(0.015, 0.7 / np.sqrt(n)))


def error_weights(clean):
    """1, and more where the signal has long been quiet and is about to be loud."""

    def before(x, span):
        return ndimage.uniform_filter1d(x, span + 1, origin=span // 2)

    level = before(clean, 256)
    past = before(clean**2, 256) - level**2
    future = before(clean[::-1] ** 2, 48)[::-1] - 2 * level * before(clean[::-1], 48)[::-1] + level**2
    return np.where((past < 0.5) & (future > np.maximum(30 * past, 1)), PRE_ECHO_WEIGHT, 1)


def record_rows(rng, n):
    """A record that the layers were learned from, or the first part of it."""
    clean, noise = noisy_pair(rng, n)
    y = (clean + noise).astype(np.float32)
    shown = blender_input(y[None, :30_000], learn_layers(y[None], SHAPES), n)[0]
    return np.vstack([shown, noise[:30_000], error_weights(clean[:30_000])])


def stream_rows(rng):
    """Windows that the layers have not seen: later ones of the same signal, or now and then of another."""
    learned, count = int(log_uniform(rng, 1000, 30_000)), 2
    clean, noise = noisy_pair(rng, learned + count * STREAM_WINDOW)
    layers = learn_layers((clean + noise)[None, :learned], SHAPES)
    if rng.random() < 0.2:
        clean, noise = noisy_pair(rng, len(clean))
    y, truth = (clean + noise).astype(np.float32), np.vstack([noise, error_weights(clean)])
    windows = [slice(at, at + STREAM_WINDOW) for at in range(learned, len(y), STREAM_WINDOW)]
    return [np.vstack([blender_input(y[None, window], layers, learned)[0], truth[:, window]]) for window in windows]


def example(key):
    """The blender's input rows, the true noise and the weights of errors: one long record, or short ones apart."""
    rng = np.random.default_rng(key)
    style = rng.choice(["very long", "long", "short", "stream"], p=[0.05, 0.67, 0.2, 0.08])
    with serial_blas:
        if style == "stream":
            parts = stream_rows(rng) + stream_rows(rng)
        elif style == "short":
            parts = [record_rows(rng, int(n)) for n in log_uniform(rng, 40, 8000, 4)]
        else:
            parts = [record_rows(rng, int(log_uniform(rng, *(9000, 28_000) if style == "long" else (40_000, 130_000))))]
    rows, at = np.zeros((len(SHAPES) + 5, ROW), np.float32), 0
    for part in parts:
        if not at or at + part.shape[1] <= ROW:
            kept = part[:, :ROW] if rng.random() < 0.5 else part[:, -ROW:]
            rows[:, at : at + kept.shape[1]] = kept
            at += kept.shape[1] + (STREAM_WINDOW if style == "stream" else rng.integers(1500, 3000))
    return rows
