"""Examples for the blender: generated signals under nearly white unit noise, with `auto`'s guesses at it."""

import numpy as np

from stillwave.core.parallel import serial_blas
from stillwave.denoising.guesses import blender_input
from stillwave.denoising.layers import SHAPES, Layer
from training.draws import log_uniform, shaped, unit, wobble
from training.families import clean_signal

ROW = 16384


def noisy_pair(rng, n):
    """A signal and its noise as they are after whitening, which is never exact."""
    clean = clean_signal(rng, n)
    noise = [rng.standard_normal, lambda n: unit(rng.laplace(size=n)), lambda n: unit(rng.random(n))][
        rng.choice(3, p=[0.92, 0.05, 0.03])
    ](n)
    if rng.random() < 0.2:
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


def example(key):
    """The blender's input rows and then the true noise: part of one long record, or several short ones apart."""
    rng = np.random.default_rng(key)
    rows, at = np.zeros((len(SHAPES) + 4, ROW), np.float32), 0
    style = rng.random()
    lengths = (
        [int(log_uniform(rng, 40_000, 130_000))]
        if style < 0.08
        else [int(log_uniform(rng, 8000, 28_000))]
        if style < 0.75
        else log_uniform(rng, 40, 8000, 4).astype(int)
    )
    for n in lengths:
        if at and at + n > ROW:
            break
        clean, noise = noisy_pair(rng, n)
        y = (clean + noise).astype(np.float32)
        with serial_blas:
            layers = [Layer.fit(y, shape) for shape in SHAPES]
            shown = blender_input(y[:30_000], layers, n)[:, :ROW]
        rows[:, at : at + shown.shape[1]] = np.vstack([shown, noise[: shown.shape[1]]])
        at += n + rng.integers(1500, 3000)
    return rows
