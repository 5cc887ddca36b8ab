"""Wang, Yan, Zhang and Zhang (2016): four noisy test signals through the PCNN; and our step and spike variants."""

import numpy as np
import pywt
from scipy import ndimage

import stillwave as sw
from benchmarks.measure import seconds, standard, table
from benchmarks.papers.shared import cleaned, draw_traces, ecg, means
from stillwave.denoising import PCNN

DRAWS = 20
SINE = np.sin(np.linspace(0, 6 * np.pi, 601))


def at_level(clean, level):
    """The signal, and the deviation of noise `level` dB below its mean square."""
    return clean, np.sqrt(np.mean(clean**2)) * 10 ** (-level / 20)


SIGNALS = {
    "blocks": at_level(sw.signals.blocks(), 1),
    "bumps": at_level(sw.signals.bumps(), 1),
    "sin1": (SINE, 0.2**0.5),
    "sin2": (SINE, 0.5**0.5),
}


def paper_snr(clean, estimate):
    """As in the paper, the mean counts as signal."""
    return 10 * np.log10(np.sum(clean**2) / np.sum((clean - estimate) ** 2))


def wavelet(x, levels=4, times=1.0):
    """Soft thresholding of db4 coefficients at `times` the universal threshold."""
    coarse, *details = pywt.wavedec(x, "db4", level=levels)
    limit = times * np.median(np.abs(details[-1])) / 0.6745 * np.sqrt(2 * np.log(len(x)))
    return pywt.waverec([coarse, *(pywt.threshold(detail, limit, "soft") for detail in details)], "db4")[: len(x)]


def best(clean, outputs):
    return max(outputs, key=lambda y: paper_snr(clean, y))


def repeated_means(x):
    for _ in range(300):
        yield (x := ndimage.uniform_filter1d(x, 3, mode="mirror"))


def four_signals(figures):
    columns = {}

    def row(name):
        clean, sigma = SIGNALS[name]

        def trial(rng):
            x = clean + sigma * rng.standard_normal(len(clean))
            outputs = {
                "input": x,
                "db4": wavelet(x),
                "oracle": cleaned(x, PCNN(clean=clean)),
                "coupled": cleaned(x, PCNN(clean=clean, coupling=0.1)),
                "pcnn": cleaned(x, "pcnn"),
                "tuned db4": best(clean, (wavelet(x, n, k) for n in (3, 4, 5, 6) for k in (0.3, 0.45, 0.6, 1))),
                "means": best(clean, repeated_means(x)),
                "auto": sw.denoise(x).signal,
            }
            columns[name] = clean, {key: outputs[key] for key in ("input", "db4", "pcnn", "auto")}
            return [paper_snr(clean, y) for y in outputs.values()]

        return [name, *means(trial, DRAWS)]

    print("\nOutput SNR in dB.")
    header = ["Signal", "Input", "db4, universal", "PCNN, stopped on the truth", "The same, coupled", "pcnn, blind"]
    rows = [row(name) for name in SIGNALS]
    table([*header, "Tuned db4", "Tuned repeated mean", "auto"], rows)
    print(f"\nauto leads pcnn by {np.mean([float(r[-1]) - float(r[5]) for r in rows]):.1f} dB on average.")
    draw_traces(figures / "pcnn_signals.png", columns)
    x = columns["blocks"][1]["input"]
    plain, coupled = seconds(*(lambda b=b: cleaned(x, PCNN(passes=100, coupling=b)) for b in (0, 0.1)))
    print(f"A pass of the coupled network takes {coupled / plain:.0f} times as long.")


def variants(data):
    def steps(level):
        clean, sigma = at_level(sw.signals.blocks(), level)

        def trial(rng):
            x = clean + sigma * rng.standard_normal(len(clean))
            median = best(clean, (ndimage.median_filter(x, width) for width in range(3, 23, 2)))
            return [
                paper_snr(clean, y)
                for y in (cleaned(x, "pcnn-steps"), cleaned(x, "pcnn"), median, sw.denoise(x).signal)
            ]

        return [f"blocks, {level} dB", *means(trial, DRAWS)]

    def spikes(name, clean):
        def trial(rng):
            n = len(clean)
            x = clean + at_level(clean, 30)[1] * rng.standard_normal(n)
            x += (rng.random(n) < 0.05) * rng.choice([-1, 1], n) * rng.uniform(3, 8, n) * clean.std()
            five, seven = (ndimage.median_filter(x, width, mode="mirror") for width in (5, 7))
            around = np.lib.stride_tricks.sliding_window_view(np.pad(x, 3, "reflect"), 7)
            spread = 1.4826 * np.median(np.abs(around - seven[:, None]), axis=1)
            hampel = np.where(np.abs(x - seven) > 3 * spread, seven, x)
            outputs = cleaned(x, "pcnn-spikes"), best(clean, (five, seven)), hampel, sw.denoise(x, spikes=True).signal
            return [paper_snr(clean, y) for y in outputs]

        return [name, *means(trial, DRAWS)]

    table(["Steps", "pcnn-steps", "pcnn", "Tuned median", "auto"], map(steps, (15, 25)))
    cases = {"blocks": sw.signals.blocks(), "ECG": standard(ecg(data, 0, 12)[:4096])}
    table(["Spikes", "pcnn-spikes", "Tuned median", "Hampel", "auto"], (spikes(*case) for case in cases.items()))


def run(data, figures):
    four_signals(figures)
    variants(data)
