"""First derivatives, against PyNumDiff's methods, each tuned by its own optimiser on the true derivative."""

import numpy as np
from pynumdiff import butterdiff, rtsdiff, savgoldiff, spectraldiff
from pynumdiff.optimize import optimize
from scipy import integrate, interpolate, ndimage

import stillwave as sw
from benchmarks.measure import standard, table
from stillwave.metrics import snr

SAMPLES, FS, INNER = 600, 100, slice(20, -20)
PEERS = butterdiff, savgoldiff, spectraldiff, rtsdiff


def motions(rng):
    t = np.arange(SAMPLES) / FS
    yield "pendulum", np.exp(-t / 4) * np.sin(7 * t)
    yield "Van der Pol", integrate.odeint(lambda v, _: [v[1], 4 * (1 - v[0] ** 2) * v[1] - v[0]], [2, 0], 4 * t)[:, 0]
    yield "moves and rests", ndimage.gaussian_filter1d(np.repeat(rng.normal(size=5), SAMPLES // 5), 6)
    yield "heartbeats", ndimage.gaussian_filter1d(sw.signals.ecg(SAMPLES / 200, 200), 1.5)


def scores(rng):
    t = np.arange(SAMPLES) / FS
    for name, motion in motions(rng):
        truth = interpolate.make_interp_spline(t, standard(motion), 5)(t, 1)
        noisy = standard(motion) + 0.05 * rng.standard_normal(SAMPLES)
        found = [sw.denoise(noisy, FS).derivative()]
        for peer in PEERS:
            settings, _ = optimize(peer, noisy, 1 / FS, dxdt_truth=truth, padding=INNER.start, parallel=False)
            found.append(peer(noisy, 1 / FS, **settings)[1])
        ours, *others = (snr(truth[INNER], each[INNER]) for each in found)
        yield name, ours, *others, ours - max(others)


def run(data):
    table(
        ["SNR of the slope, dB", "ours", *(peer.__name__ for peer in PEERS), "lead"], scores(np.random.default_rng(0))
    )
