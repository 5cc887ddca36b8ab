"""What the three denoising papers' experiments share."""

import matplotlib.pyplot as plt
import numpy as np

import stillwave as sw
from benchmarks.measure import standard


def ecg(data, start, stop):
    """Those seconds of MIT-BIH record 100, or of a generated ECG where there are no recordings. The rate is 360 Hz."""
    if data is None:
        return standard(sw.signals.ecg(stop - start, 360, ectopic=0, seed=start))
    return standard(sw.read(data / "ecg/mitdb/100.hea").channels[0].samples[start * 360 : stop * 360])


def cleaned(x, method):
    """A published method on its own, without the spike repair that `denoise` puts in front."""
    return sw.denoise(x, method=method, spikes=False).signal


def means(trial, draws):
    """The mean of each score of `trial(rng)` over seeded draws, as text with one decimal."""
    return [f"{value:.1f}" for value in np.mean([trial(np.random.default_rng(seed)) for seed in range(draws)], axis=0)]


def draw_traces(path, columns):
    """One column for each title in `columns`, which maps to the clean signal and its estimates by name."""
    rows = max(len(estimates) for _, estimates in columns.values())
    size = (max(4.2 * len(columns), 9), 1.6 * rows + 0.6)
    figure, axes = plt.subplots(rows, len(columns), figsize=size, sharex="col", squeeze=False, layout="constrained")
    for column, (title, (clean, estimates)) in zip(axes.T, columns.items(), strict=True):
        for axis, (name, estimate) in zip(column, estimates.items(), strict=True):
            axis.plot(estimate, color="tab:blue", linewidth=0.9)
            axis.plot(clean, color="tab:orange", linewidth=0.7)
            axis.set_title(f"{title}: {name}", fontsize=9, loc="left")
        column[-1].set_xlabel("sample (the clean signal is orange)")
    figure.savefig(path, dpi=110)
    plt.close(figure)
