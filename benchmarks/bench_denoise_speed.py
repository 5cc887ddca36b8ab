"""The time and memory of `denoise`, against scikit-image's cycle spinning."""

import subprocess
import sys
import time

import numpy as np

import stillwave as sw
from benchmarks.denoise_cases import cycle_spun
from benchmarks.measure import peak_megabytes, seconds, standard, table
from stillwave import signals
from stillwave.metrics import snr

SMALL, LARGE = 2000, 650_000


def scaling(clean, noisy):
    for method in ("auto", "wavelet"):
        ours, peer = seconds(
            lambda m=method: sw.denoise(noisy, 360, method=m), lambda: cycle_spun(noisy, wavelet="sym8")
        )
        yield f"`{method}` on {LARGE:,} samples, over the peer's time", f"{ours / peer:.2f} ({ours:.2f} s)"
        lead = snr(clean, sw.denoise(noisy, method=method).signal) - snr(clean, cycle_spun(noisy, wavelet="sym8"))
        yield "its lead there, dB", f"{lead:+.1f}"
    longer = signals.add_noise(np.tile(clean, 10), 6, seed=1)
    base, began, busy = seconds(lambda: sw.denoise(noisy, 360))[0], time.perf_counter(), time.process_time()
    sw.denoise(longer, 360)
    took = time.perf_counter() - began
    yield "`auto` on ten times as many, over its time on those", took / base
    yield "cores kept busy there", (time.process_time() - busy) / took
    code = f"import stillwave as sw; sw.denoise(sw.signals.add_noise(sw.signals.ecg({10 * LARGE / 360}), 6), 360)"
    yield "peak memory there, MB", round(peak_megabytes(code))
    short, rows, streamed = noisy[:3600], noisy[: 100 * SMALL].reshape(100, -1), noisy[: 100 * SMALL]

    def stream():
        live = sw.Denoiser.fit(streamed[:4096], 360)
        for at in range(0, len(streamed), 480):
            live.process(streamed[at : at + 480])

    for label, job, records in (
        ("`auto` on ten seconds of ECG", lambda: sw.denoise(short, 360), [short]),
        (f"`auto` on 100 channels of {SMALL:,}", lambda: sw.denoise(rows, 360), rows),
        (f"`Denoiser` on {len(streamed):,} samples in blocks of 480", stream, [streamed]),
    ):
        ours, peer = seconds(job, lambda records=records: [cycle_spun(x, wavelet="sym8") for x in records])
        yield f"{label}, over the peer's time", f"{ours / peer:.2f} ({ours:.3f} s)"
    gappy, clipped = np.where(np.arange(len(streamed)) % 2000 < 30, np.nan, streamed), streamed.clip(max=3)
    for label, job in {
        "1,000 rows of 200": lambda: sw.denoise(streamed.reshape(1000, -1), axis=-1),
        "`spikes=True`": lambda: sw.denoise(streamed, spikes=True),
        "`fill=True`, with 100 gaps": lambda: sw.denoise(gappy, fill=True),
        "`declip=True`": lambda: sw.denoise(clipped, declip=True),
        '`kind="speech"`': lambda: sw.denoise(streamed, 16_000, kind="speech"),
        "`error`": lambda: sw.denoise(streamed).error,
        "`derivative()`": lambda: sw.denoise(streamed).derivative(),
    }.items():
        ours, plain = seconds(job, lambda: sw.denoise(streamed), repeats=1)
        yield f"{label}, over the time of a plain call on {len(streamed):,} samples", ours / plain
    yield f"`auto` on {10 * SMALL:,} samples, s", seconds(lambda: sw.denoise(noisy[: 10 * SMALL], 360))[0]
    ask = [sys.executable, "-m", "stillwave", "--help"]
    yield "`stillwave --help`, s", seconds(lambda: subprocess.run(ask, check=True, capture_output=True))[0]


def run(data):
    clean = standard(sw.read(data / "ecg/mitdb/119.hea").channels[0].samples if data else signals.ecg(LARGE / 360))
    noisy = signals.add_noise(clean, 6)
    table(["measure", "value"], scaling(clean, noisy))
