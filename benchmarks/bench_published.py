"""The speed of the published denoisers on one core, through the function and as streams, against a SciPy filter."""

import numpy as np
from scipy import signal

import stillwave as sw
from benchmarks.measure import seconds, table
from stillwave.core.parallel import limit_threads

SHORT, LONG = 3600, 360_000


def run(data):
    clean = sw.signals.ecg(LONG / 360)
    x, model = sw.signals.add_noise(clean, 5), sw.train(clean[:6000], "white", snr=5)
    names = ("rbf-nlms", "hos-rbf", "hos-pulse", "fir-mlp", "pcnn", "pcnn-steps", "pcnn-spikes")

    def whole(name, method):
        short, long, peer = seconds(
            lambda: sw.denoise(x[:SHORT], method=method, spikes=False),
            lambda: sw.denoise(x, method=method, spikes=False),
            lambda: signal.wiener(x, 15),
            repeats=1 if name in ("hos-pulse", "fir-mlp", "pcnn") else 3,
        )
        return [name, f"{SHORT / short:,.0f}", f"{LONG / long:,.0f}", f"{long / peer:.1f}"]

    def streamed(name, method):
        stream, sizes = method.stream(), (1, 64, 4096)
        blocks = [np.split(x[: 50 * size], 50) for size in sizes]
        times = seconds(*(lambda each=each: [stream.process(block) for block in each] for each in blocks))
        return [name, *(f"{50 * size / time:,.0f}" for size, time in zip(sizes, times, strict=True))]

    with limit_threads(1):
        methods = {name: name for name in names} | {"trained FIR MLP": model}
        header = ["Samples a second", f"{SHORT:,} samples", f"{LONG:,} samples", "Time over scipy.signal.wiener's"]
        table(header, (whole(*each) for each in methods.items()))
        streams = {"rbf-nlms": sw.denoising.RBFNLMS(), "hos-rbf": sw.denoising.HOSRBF(), "trained FIR MLP": model}
        table(["As a stream", "Blocks of 1", "of 64", "of 4,096"], (streamed(*each) for each in streams.items()))
        (training,) = seconds(lambda: sw.train(clean[:6000], "white", snr=5))
        print(f"\nTraining on 6,000 samples takes {training:.2f} s.")
