"""Malykhina and Merkusheva (2008): an ECG in noise, through the two RBF enhancers; and our pulse enhancer."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import signal

import stillwave as sw
from benchmarks.measure import standard, table
from benchmarks.papers.shared import cleaned, draw_traces, ecg, means
from stillwave.denoising import HOSRBF, RBFNLMS, HOSPulse
from stillwave.metrics import snr

FS = 360
STEPS = (0.001, 0.01, 0.1, 1)
SCORED = slice(10 * FS, None)


def noise(kind, n, rng):
    white, t = rng.standard_normal(n), np.arange(n) / FS
    if kind == "AR":
        return standard(signal.lfilter([1], [1, -0.9], white))
    if kind == "band":
        band = signal.sosfilt(signal.butter(4, (5, 25), "band", fs=FS, output="sos"), white)
        return standard(standard(band) + 0.3 * rng.standard_normal(n))
    if kind == "drifting":
        pull = (1.8 * np.cos(2 * np.pi * (35 + 25 * np.sin(2 * np.pi * t / 17)) / FS)).tolist()
        rung = [0.0, 0.0]
        for push, now in zip(white.tolist(), pull, strict=True):
            rung.append(push + now * rung[-1] - 0.81 * rung[-2])
        return standard(np.array(rung[2:]) * (1 + 0.5 * np.sin(2 * np.pi * t / 7)))
    return sw.signals.noise(n, kind, seed=rng)


def noisy(clean, kind, level, rng):
    return clean + 10 ** (-level / 20) * noise(kind, len(clean), rng)


def low_pass(x, clean):
    """The zero-phase Butterworth filter whose cut-off and gain suit the clean signal best."""
    tries = (signal.sosfiltfilt(signal.butter(2, cut, fs=FS, output="sos"), x) for cut in np.geomspace(1, 120, 16))
    return max((y * (y @ clean) / (y @ y) for y in tries), key=lambda y: snr(clean, y))


def published_pair(data, figures):
    clean = ecg(data, 0, 30)
    cases = [("white", 0), ("white", -10), ("white", -20), ("drifting", -10), ("uniform", -10), ("laplace", -10)]
    figure, axes = plt.subplots(2, 3, figsize=(11, 6), sharex=True, layout="constrained")

    def row(kind, level, axis):
        def trial(rng):
            x = noisy(clean, kind, level, rng)
            outputs = [cleaned(x, network(step=step)) for network in (RBFNLMS, HOSRBF) for step in STEPS]
            return [snr(clean[SCORED], y[SCORED]) for y in (*outputs, low_pass(x, clean), sw.denoise(x).signal)]

        scores = np.array(means(trial, 3), float)
        nlms, hos = scores[:4], scores[4:8]
        axis.semilogx(STEPS, nlms, "o-", STEPS, hos, "s-", STEPS, [scores[8]] * 4, "--", STEPS, [0] * 4, "k:")
        axis.set(title=f"{kind}, {level} dB", xlabel="step of the weights", ylabel="output SNR, dB")
        ratio = f"{10 ** ((hos[-1] - nlms[-1]) / 10):.1f}"
        return [
            f"{kind}, {level} dB",
            *(" / ".join(map(str, each)) for each in (nlms, hos)),
            ratio,
            *map(str, scores[8:]),
        ]

    print("\nOutput SNR in dB, at steps of 0.001 / 0.01 / 0.1 / 1. An output of zeros scores 0.")
    header = ["Noise", "rbf-nlms", "hos-rbf", "Error ratio at step 1", "Tuned low-pass", "auto"]
    table(header, (row(*case, axis) for case, axis in zip(cases, axes.flat, strict=True)))
    axes[0, 1].legend(["rbf-nlms", "hos-rbf", "tuned low-pass", "all zeros"], loc="lower left")
    figure.savefig(figures / "hos_rbf_steps.png", dpi=110)
    plt.close(figure)


def pulse_enhancer(data, figures):
    clean = ecg(data, 120, 240)
    methods = HOSPulse(253), HOSPulse(253, rhythm=True)

    def score(x, method):
        result = sw.denoise(x, method=method, spikes=False)
        return round(snr(clean, result.signal), 1) if result.ok else 0.0

    def cell(kind, level):
        def trial(rng):
            x = noisy(clean, kind, level, rng)
            return [snr(clean, low_pass(x, clean)), *(score(x, method) for method in methods)]

        return " / ".join(means(trial, 3))

    print("\nOutput SNR in dB: tuned low-pass / hos-pulse / with rhythm. No pulse found scores 0.")
    kinds = ("white", "AR", "band", "drifting")
    table(["Input", *kinds], ([f"{level} dB", *(cell(kind, level) for kind in kinds)] for level in (0, -5, -10, -15)))
    rng = np.random.default_rng(0)
    inputs = [noisy(clean, kind, -5, rng) for kind in kinds]
    rows = [[name, *(score(x, name) for x in inputs)] for name in ("hos-pulse", "auto")]
    rows.append(['kind="ecg"', *(round(snr(clean, sw.denoise(x, FS, kind="ecg").signal), 1) for x in inputs)])
    table(["At −5 dB", *kinds], rows)
    verdicts = [sw.denoise(noise(kind, 20_000, rng), method="hos-pulse").ok for kind in kinds * 5]
    print(f"\nNoise alone: no pulse found in {verdicts.count(False)} of {len(verdicts)} runs.")

    x, shown = noisy(clean, "white", -5, rng), slice(-4 * FS, None)
    outputs = {"input": x} | {name: cleaned(x, name) for name in ("rbf-nlms", "hos-rbf", "hos-pulse", "auto")}
    columns = {"white noise, −5 dB": (clean[shown], {name: y[shown] for name, y in outputs.items()})}
    draw_traces(figures / "hos_rbf_traces.png", columns)


def run(data, figures):
    published_pair(data, figures)
    pulse_enhancer(data, figures)
