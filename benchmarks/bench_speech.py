"""`kind="speech"` against RNNoise, a trained speech model, by PESQ. Set RNNOISE to the path of its shared library."""

import ctypes
import ctypes.util
import os

import numpy as np
from scipy.signal import correlate, resample_poly

import stillwave as sw
from benchmarks.measure import standard, table
from benchmarks.scenes import FS, Scenes

RNNOISE = os.environ.get("RNNOISE") or ctypes.util.find_library("rnnoise")
FRAME, RATE, LEVEL = 480, 48_000, 2000  # it takes samples on the scale of 16 bits
SNR = 10


def rnnoise(x):
    library = ctypes.CDLL(RNNOISE)
    library.rnnoise_create.restype = ctypes.c_void_p
    state, fast = ctypes.c_void_p(library.rnnoise_create(None)), resample_poly(LEVEL * x, RATE, FS)
    frames = np.pad(fast, (0, -len(fast) % FRAME + 4 * FRAME)).astype(np.float32).reshape(-1, FRAME)
    for frame in frames:
        samples = frame.ctypes.data_as(ctypes.c_void_p)
        library.rnnoise_process_frame(state, samples, samples)
    library.rnnoise_destroy(state)
    late = resample_poly(frames.ravel(), FS, RATE) / LEVEL
    return late[correlate(late, x, "valid").argmax() :][: len(x)]


def scores(scenes):
    from pesq import pesq

    sentences = [standard(x) for x in scenes.read("speech/cmu_arctic_*.wav", FS)]
    seconds = np.arange(30 * FS) / FS
    hum = standard(sum(np.sin(2 * np.pi * 50 * k * seconds + k) / k for k in range(1, 9)))
    noises = {"pink": sw.signals.noise(len(seconds), "pink"), "mains hum": hum}
    for name in ("doing_the_dishes", "coffee_shop", "rain", "wind"):
        noises[name.replace("_", " ")] = np.resize(scenes.read(f"acoustic_noise/{name}.wav", FS)[0], len(seconds))
    for name, noise in noises.items():
        found = []
        for i, clean in enumerate(sentences):
            x = clean + 10 ** (-SNR / 20) * standard(noise[4 * FS * i :][: len(clean)])
            outputs = [
                x,
                sw.denoise(x, FS, kind="speech").signal,
                sw.Denoiser.fit(x[:4096], FS, kind="speech").whole(x),
            ]
            found.append([pesq(FS, clean, y, "wb") for y in outputs + ([rnnoise(x)] if RNNOISE else [])])
        yield name, *np.mean(found, axis=0).tolist()


def run(data):
    if not data:
        print("Skipped: this needs the recordings.")
        return
    columns = ["Input", 'kind="speech"', "As a stream", *["RNNoise"] * bool(RNNOISE)]
    table([f"Wide-band PESQ, from {SNR} dB", *columns], scores(Scenes(data)))
