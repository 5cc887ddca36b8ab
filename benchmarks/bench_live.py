"""`Denoiser` against `denoise`: quality, speed and memory."""

import numpy as np

import stillwave as sw
from benchmarks.measure import peak_megabytes, seconds, table
from stillwave.metrics import snr

LENGTH, FIRST = 30_000, 10_000
RECORDINGS = {"ECG": ("ecg/mitdb/208", 0), "pulse wave": ("ppg/a103l", 2), "breathing": ("pressure_resp/03700181", 2)}


def signals(data):
    yield "generated ECG", sw.signals.ecg(LENGTH / 360)
    yield "pure tone", np.sin(np.arange(LENGTH) / 4.4)
    if data is not None:
        for name, (path, channel) in RECORDINGS.items():
            yield name, sw.read(data / f"{path}.hea").channels[channel].samples[5000 : 5000 + LENGTH]


def run(data):
    def quality(name, clean):
        x = sw.signals.add_noise(clean, 5)
        outputs = sw.denoise(x).signal, *(sw.Denoiser.fit(x[:FIRST], latency=n).whole(x) for n in (1024, 256))
        return [name, *(f"{snr(clean[FIRST:], y[FIRST:]):.1f}" for y in outputs)]

    table(
        ["Output SNR, dB", "denoise", "Denoiser", "Denoiser, latency 256"], (quality(*each) for each in signals(data))
    )

    x = sw.signals.add_noise(sw.signals.ecg(LENGTH / 360), 5)
    faint = 0.05 * sw.signals.ecg(LENGTH / 360, seed=1)[::-1]
    later = sw.signals.add_noise(faint, 25)
    y = sw.Denoiser.fit(x[:FIRST]).whole(np.r_[x, later])[len(x) :]
    spans = [(0, 1000), (1000, 2000), (2000, 4000), (4000, LENGTH)]
    table(
        ["Samples after a change to a faint signal at 25 dB", "Output SNR, dB"],
        ([f"{a:,} to {b:,}", f"{snr(faint[a:b], y[a:b]):.1f}"] for a, b in spans),
    )

    def speed(size):
        def feed():
            stream = sw.Denoiser.fit(x[:FIRST])
            for block in np.split(x, LENGTH // size):
                stream.process(block)

        live, whole = seconds(feed, lambda: sw.denoise(x), repeats=1)
        return [size, f"{LENGTH / live:,.0f}", live / whole]

    table(["Block size", "Samples a second", "Time over denoise's"], map(speed, (1, 100, 10_000)))

    def memory(blocks):
        start = "import stillwave as sw; block = lambda i: sw.signals.add_noise(sw.signals.ecg(20, seed=i), 5, seed=i)"
        code = f"{start}\nlive = sw.Denoiser.fit(block(0))\nfor i in range({blocks}): live.process(block(i))"
        return [f"{blocks * 7200:,}", round(peak_megabytes(code))]

    table(["Samples streamed", "Peak MB"], map(memory, (10, 100)))
