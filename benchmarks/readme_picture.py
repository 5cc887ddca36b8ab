"""Draws the README's picture: `python -m benchmarks.readme_picture`."""

import matplotlib.pyplot as plt
import numpy as np

import stillwave as sw

FS, SHOWN = 360, slice(3600, 5760)

clean = sw.signals.ecg(60, FS, ectopic=0.1, seed=1)
noisy = sw.signals.add_noise(clean, 0, seed=1)
cleaned = sw.denoise(noisy).signal
time = np.arange(len(clean))[SHOWN] / FS

figure, (before, after) = plt.subplots(2, figsize=(9, 3.4), sharex=True, sharey=True, layout="constrained")
before.plot(time, noisy[SHOWN], color="#666666", linewidth=0.5)
before.set_title(f"Before: a generated ECG in white noise, SNR {abs(sw.metrics.snr(clean, noisy)):.0f} dB", loc="left")
after.plot(time, clean[SHOWN], color="#f2b680", linewidth=2.5, label="truth, never shown to it")
after.plot(time, cleaned[SHOWN], color="#0b5394", linewidth=0.9, label="result")
after.set_title(f"After denoise(x): SNR {sw.metrics.snr(clean, cleaned):.0f} dB", loc="left")
after.legend(loc="lower right", ncols=2, frameon=False, borderpad=0)
after.set(xlabel="seconds", xlim=(time[0], time[-1]))
for axes in (before, after):
    axes.set_ylabel("mV")
    axes.spines[["top", "right"]].set_visible(False)
figure.savefig("docs/before-after.png", dpi=110)
