"""Hernández Montero and Falcón Urquiaga (1999): a noisy sine through four networks; and our variants on an ECG."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

import stillwave as sw
from benchmarks.measure import table
from benchmarks.papers.shared import cleaned, draw_traces, ecg, means
from stillwave.metrics import correlation, snr


def white(n, rng):
    return 0.93 * rng.standard_normal(n)


def impulsive(n, rng):
    return white(n, rng) + (rng.random(n) < 0.1) * rng.normal(0, 5.45, n)


def sine(n, rng, hertz=1):
    return np.sin(2 * np.pi * (hertz * np.arange(n) / 10 + rng.random()))


def network(**settings):
    return lambda clean, noise, seed: sw.train(clean, noise, seed=seed, **{"lookahead": 0} | settings)


# The name, the published correlations, and how to get the method for white and for impulsive noise.
ROWS = [
    ("Moving average", (0.7406, 0.4629), [network(network="average", taps=5, lookahead=2)] * 2),
    ("LMS", (0.792, 0.5401), [network(network="lms", taps=10)] * 2),
    ("Static MLP", (0.7012, 0.40), [network(network="mlp", taps=2, hidden=h, epochs=1000) for h in (7, 10)]),
    ("FIR MLP", (0.913, 0.803), [network(taps=taps, hidden=10) for taps in (7, 10)]),
    ("LMS, as long as the FIR MLP", ("", ""), [network(network="lms", taps=taps) for taps in (13, 19)]),
    ("Static MLP, as long", ("", ""), [network(network="mlp", taps=taps, hidden=10) for taps in (13, 19)]),
    ("FIR MLP, 20 taps", ("", ""), [network(taps=20, hidden=10)] * 2),
    ("auto, untrained", ("", ""), [lambda *_: "auto"] * 2),
]


def four_networks(figures):
    shown = {noise.__name__: {} for noise in (white, impulsive)}
    truth = {}

    def score(name, make, noise):
        found = []
        for seed in range(3):
            rng = np.random.default_rng(seed)
            method, clean = make(sine(4000, rng), noise, seed), sine(20_000, rng)
            x = clean + noise(len(clean), rng)
            y = sw.denoise(x, method=method, spikes=method == "auto").signal
            found.append(correlation(clean[40:], y[40:]))
        if name in [row[0] for row in ROWS[:4]]:
            truth[noise.__name__] = clean[200:320]
            shown[noise.__name__] |= {"input": x[200:320], name: y[200:320]}
        return f"{np.mean(found):.3f}"

    print("\nCorrelation of the output with the clean sine.")
    table(
        ["Network", "Published, white", "Ours, white", "Published, impulsive", "Ours, impulsive"],
        (
            [name, str(paper[0]), score(name, makers[0], white), str(paper[1]), score(name, makers[1], impulsive)]
            for name, paper, makers in ROWS
        ),
    )
    draw_traces(figures / "fir_mlp_sine.png", {kind: (truth[kind], outputs) for kind, outputs in shown.items()})

    rng = np.random.default_rng(0)
    model, other = ROWS[3][2][0](sine(4000, rng), white, 0), sine(20_000, rng, 0.5)
    wrong, invented = (cleaned(x + white(len(other), rng), model) for x in (other, 0))
    print(
        f"\nTrained at 1 Hz, the FIR MLP scores {correlation(other, wrong):.2f} on a sine of 0.5 Hz, "
        f"and gives an output of deviation {invented.std():.2f} for noise alone."
    )


def on_ecg(data):
    examples, clean = ecg(data, 0, 34)[:12_000].reshape(2, -1)

    def windows(x):
        return sliding_window_view(np.pad(x, 12), 25)

    def row(full_noise):
        def noise(n, rng):
            return full_noise(n, rng) / 2

        models = [sw.train(examples, noise, lookahead=ahead) for ahead in (0, 12)]

        def trial(rng):
            x = clean + noise(len(clean), rng)
            linear = np.linalg.lstsq(windows(examples + noise(len(examples), rng)), examples)[0]
            tuned = [
                max(snr(clean, smooth(x, width)) for width in range(3, 31, 2))
                for smooth in (ndimage.uniform_filter1d, ndimage.median_filter)
            ]
            outputs = [
                sw.denoise(x, method=method, spikes=method == "auto").signal for method in (*models, "fir-mlp", "auto")
            ]
            return [snr(clean, x), *tuned, *(snr(clean, y) for y in (windows(x) @ linear, *outputs))]

        return [full_noise.__name__, *means(trial, 2)]

    print("\nOutput SNR in dB on an ECG.")
    header = ["Noise", "Input", "Tuned average", "Tuned median", "Trained linear", "Trained, causal"]
    table([*header, "Trained, look-ahead", "fir-mlp", "auto"], map(row, (white, impulsive)))


def run(data, figures):
    four_networks(figures)
    on_ecg(data)
