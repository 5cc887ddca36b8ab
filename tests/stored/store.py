"""Saves one of everything that can be stored, with what each outputs next: `python store.py format_N.zip`.

Run it once for each stored format, with the code that first wrote that format.
"""

import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

import stillwave as sw

HALF = 2000


def store(folder):
    clean = sw.signals.ecg(16, 250, ectopic=0)
    noisy, reference = sw.signals.add_noise(clean, 8), sw.signals.noise(len(clean), seed=5)
    heard = 0.1 * clean + np.convolve(reference, [0.8, -0.4, 0.2])[: len(clean)]
    following = {"clean": clean[HALF:], "noisy": noisy[HALF:], "heard": heard[HALF:], "reference": reference[HALF:]}

    model = sw.train(clean, 0.1, 250, taps=5, hidden=4, epochs=30)
    model.save(folder / "model.npz")
    following["model"] = sw.denoise(noisy[HALF:], 250, method=model).signal
    denoisers = {
        "model stream": model.stream(),
        "rbf-nlms": sw.denoising.RBFNLMS().stream(),
        "hos-rbf": sw.denoising.HOSRBF(taps=4, units=4, m1=3).stream(),
        "speech": sw.Denoiser.fit(noisy[:1000], 8000, kind="speech"),
        "denoiser": sw.Denoiser.fit(noisy[:1000], 250),
    }
    for name, stream in denoisers.items():
        stream.process(noisy[:HALF])
        stream.save(folder / f"{name}.npz")
        following[name] = stream.process(noisy[HALF:])
    for name in sw.adaptive.FILTERS:
        stream = sw.adaptive.FILTERS.build(name, taps=4)
        stream.process(heard[:HALF], reference[:HALF])
        stream.save(folder / f"{name}.npz")
        following[name] = stream.process(heard[HALF:], reference[HALF:])
    np.savez(folder / "following.npz", **following)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(sys.argv[1], "x", zipfile.ZIP_DEFLATED) as archive:
        store(Path(scratch))
        for file in sorted(Path(scratch).iterdir()):
            archive.write(file, file.name)
