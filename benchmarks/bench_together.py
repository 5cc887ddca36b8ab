"""What channels gain from one another, against principal components that are tuned on the truth; and at what cost."""

from functools import partial

import numpy as np

import stillwave as sw
from benchmarks.denoise_cases import clean_signals, ideal_wiener
from benchmarks.measure import peak_megabytes, seconds, standard, table
from stillwave.metrics import snr

LARGE = """
import numpy as np, stillwave as sw
beats, (rows, samples) = sw.signals.ecg(60), {}
x = np.random.default_rng(0).standard_normal((rows, samples))
for row, gain in zip(x, np.random.default_rng(1).uniform(0.5, 1.5, rows)):
    row += 4 * gain * np.resize(beats, samples)
"""


def scenes(data):
    rng, cases = np.random.default_rng(11), clean_signals(data)
    source = cases["speech" if data else "sweep"]
    yield "12 sensors, one source", rng.uniform(0.5, 1.5, (12, 1)) * source[:8000]
    yield "6 sensors, with delays", np.array([source[delay:][:8000] for delay in rng.integers(0, 60, 6)])
    at = np.arange(500)
    lines = np.exp(-0.5 * ((at - rng.uniform(20, 480, (3, 5, 1))) / rng.uniform(2, 9, (3, 5, 1))) ** 2).sum(axis=1)
    yield "300 spectra of three substances", rng.dirichlet(np.ones(3), 300) @ lines
    late = (at - rng.normal(200, 5, (50, 1))) / 25
    yield "50 trials of one response", rng.normal(1, 0.25, (50, 1)) * late * np.exp(-(late**2))
    yield "unrelated channels", standard(np.array([x[:4000] for x in cases.values() if len(x) >= 4000]))
    if data:
        leads = sw.read(data / "ecg/ptb/s0010_re.hea").channels[:12]
        yield (
            "12 ECG leads",
            np.array([lead.samples[20_000:28_000] - lead.samples[20_000:28_000].mean() for lead in leads]),
        )


def tuned_components(noisy, clean):
    """Any number of principal components, or the channels themselves, each through the ideal Wiener filter."""
    scores = [snr(clean, [ideal_wiener(y, x) for y, x in zip(noisy, clean, strict=True)])]
    estimate = np.zeros_like(noisy)
    for axis in np.linalg.svd(noisy, full_matrices=False)[0].T[:16]:
        estimate += np.outer(axis, ideal_wiener(axis @ noisy, axis @ clean))
        scores.append(snr(clean, estimate))
    return max(scores)


def errors(data):
    for seed, (name, clean) in enumerate(scenes(data)):
        noisy = clean + clean.std() * np.random.default_rng(seed).standard_normal(clean.shape)
        ours = (snr(clean, sw.denoise(noisy, together=together).signal) for together in (True, False))
        yield name, *ours, tuned_components(noisy, clean)


def costs():
    for shape in ((64, 100_000), (64, 1_000_000), (1000, 1000), (10_000, 1000)):
        exec(make := LARGE.format(shape), made := {})
        (taken,) = seconds(partial(sw.denoise, made.pop("x"), together=True, axis=-1), repeats=1)
        warm = f"{make}sw.denoise(x[:8, :1000], together=True)\n"
        extra = peak_megabytes(f"{warm}sw.denoise(x, together=True, axis=-1)") - peak_megabytes(warm)
        yield "{:,} x {:,}".format(*shape), float(taken), extra / (8e-6 * np.prod(shape))


def run(data):
    table(["SNR from 0 dB", "together", "each alone", "tuned components"], errors(data))
    table(["channels x samples", "seconds", "memory, times the input"], costs())
