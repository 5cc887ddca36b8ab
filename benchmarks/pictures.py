"""Draws the manual's pictures, by running its own examples: `python -m benchmarks.pictures`."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import dates

import stillwave as sw

DOCS = Path(__file__).parents[1] / "docs"


def draw(name, before, after, at, across, titles=("Before", "After"), truth=None, same_scale=True):
    figure, panels = plt.subplots(2, figsize=(8, 3), sharex=True, sharey=same_scale, layout="constrained")
    if truth is not None:
        panels[1].plot(at, truth, color="#f2b680", linewidth=2.5)
    for axes, values, title, colour in zip(panels, (before, after), titles, ("#666666", "#0b5394"), strict=True):
        axes.plot(at, values, color=colour, linewidth=0.7)
        axes.set_title(title, loc="left", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    panels[1].set(xlabel=across, xlim=(at[0], at[-1]))
    if not across:
        panels[1].xaxis.set_major_formatter(dates.DateFormatter("%d %b"))
    figure.savefig(DOCS / "pictures" / f"{name}.png", dpi=100)


def readme():
    clean, shown = sw.signals.ecg(60, 360, ectopic=0.1, seed=1), slice(3600, 5760)
    noisy = sw.signals.add_noise(clean, 0, seed=1)
    titles = "A generated ECG in as much noise as signal", "After denoise(x), over the truth in orange"
    seconds = np.arange(len(clean))[shown] / 360
    draw("readme", noisy[shown], sw.denoise(noisy).signal[shown], seconds, "seconds", titles, clean[shown])


def examples():
    """The Python examples, in the page's order, each with the names that it leaves behind."""
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (DOCS / "examples.md").read_text("utf-8"), re.DOTALL):
        exec(code, names)
        yield SimpleNamespace(**names)


def batch():
    clean = [sw.signals.blocks(1500), sw.signals.doppler(1500), sw.signals.bumps(1500)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "ward").mkdir()
        for i, row in enumerate(clean):
            np.savetxt(Path(folder, f"ward/{i}.csv"), sw.signals.add_noise(row / row.std(), 8, seed=i) + 8 * i)
        subprocess.run([sys.executable, "-m", "stillwave", "denoise", "ward", "-o", "clean/"], cwd=folder, check=True)
        before, after = (
            np.transpose([np.loadtxt(path) for path in sorted(Path(folder).glob(f"{name}/*.csv"))])
            for name in ("ward", "clean")
        )
    draw("batch", before, after, np.arange(1500), "sample", ("The files in ward", "The files in clean"))


if __name__ == "__main__":
    readme()
    _, spectrum, log, velocity, ecg, eeg, speech, reference = examples()
    draw("spectrum", spectrum.x, spectrum.result.signal, spectrum.at, "pixel", same_scale=False)
    draw("log", log.x, log.result.signal, log.dates, "")
    titles = "Plain differences", "result.derivative()"
    draw("velocity", np.gradient(velocity.x, velocity.time), velocity.velocity, velocity.time, "seconds", titles)
    draw("ecg", ecg.x[:2880], ecg.result.signal[:2880], ecg.time[:2880], "seconds")
    draw("eeg", eeg.x.Fp1[:2560], eeg.cleaned.Fp1[:2560], eeg.time[:2560], "seconds")
    draw("speech", speech.x, speech.result.signal, speech.time, "seconds")
    draw("reference", reference.x, reference.result.signal, np.arange(5000), "sample")
    batch()
