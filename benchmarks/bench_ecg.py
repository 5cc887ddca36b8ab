"""`kind="ecg"` against a band-pass filter that is tuned on the clean signal: quality, speed and memory."""

import numpy as np
from scipy import signal

import stillwave as sw
from benchmarks.measure import peak_megabytes, seconds, standard, table
from stillwave.metrics import snr

FS, LENGTH = 360, 43_200
RECORDS = ("100", "103", "106", "119", "203", "208", "x_109", "x_122")
MIXES = {"wander and muscle": {"bw": 1, "ma": 0.7}, "electrode motion": {"em": 0.7}, "white, 10 dB": {"white": 0.316}}


def band(x, low, high):
    return signal.sosfiltfilt(signal.butter(4, (low, high), "band", fs=FS, output="sos"), x)


def excerpt(path, start):
    return np.array([channel.samples[start : start + LENGTH] for channel in sw.read(path).channels])


def material(data, i):
    """Two clean leads, and each noise on two leads."""
    rng = np.random.default_rng(i)
    noises = {"white": rng.standard_normal((2, LENGTH))}
    if data is None:
        lead = sw.signals.ecg(LENGTH / FS, rate=55 + 7 * i, seed=i)
        leads = np.array([lead, 3 * np.gradient(lead) - lead])
        for name, edges in {"bw": (0.05, 0.5), "ma": (5, 100), "em": (0.5, 6)}.items():
            noises[name] = band(rng.standard_normal((2, 2 * LENGTH)), *edges)[:, LENGTH // 2 : -LENGTH // 2]
    else:
        leads = excerpt(data / f"ecg/mitdb/{RECORDS[i]}.hea", 2 * LENGTH)
        for name in ("bw", "ma", "em"):
            noises[name] = excerpt(data / f"ecg_noise/{name}.hea", 35_000 * i)
    clean = signal.sosfiltfilt(signal.butter(4, 0.5, "high", fs=FS, output="sos"), leads)
    return standard(clean), {name: standard(noise) for name, noise in noises.items()}


def scores(clean, x):
    tuned = max(snr(clean[0], band(x[0], low, high)) for low in (0.5, 0.7, 1) for high in (25, 35, 45, 70))
    ours = sw.denoise(x[0], FS).signal, sw.denoise(x[0], FS, kind="ecg").signal, sw.denoise(x, FS, kind="ecg").signal[0]
    return [snr(clean[0], x[0]), tuned, *(snr(clean[0], y) for y in ours)]


def atrial_shares(x):
    """How much stays of waves that are added to `x`, which has unit variance, and keep no time with its beats."""
    time = np.arange(LENGTH) / FS
    waves = (
        0.2 * signal.sawtooth(2 * np.pi * np.cumsum(6 + np.sin(time)) / FS, 0.6),
        0.35 * signal.sawtooth(2 * np.pi * 4.8 * time, 0.75),
        np.convolve(np.arange(LENGTH) % 263 == 0, 0.5 * np.hanning(36), "same"),
    )
    alone = sw.denoise(x, FS, kind="ecg").signal
    pairs = [(band(sw.denoise(x + wave, FS, kind="ecg").signal - alone, 1, 100), band(wave, 1, 100)) for wave in waves]
    return [kept @ wave / (wave @ wave) for kept, wave in pairs]


def beat_errors(path):
    """1 - F1 of the listed beats in the first ten minutes of each lead alone. Flutter waves count neither way."""
    record = sw.read(path)
    labelled, flutter = (
        np.array([-1, *(note.onset for note in record.annotations if note.text[0] in kinds and note.onset < 600)])
        for kinds in ("NLRBAaJSVrFejnE/fQ", "!")
    )
    for channel in record.channels:
        events = sw.denoise(channel.samples[: 600 * FS], FS, kind="ecg").events
        found = np.array([e.onset for e in events if e.text == "beat" and abs(e.onset - flutter).min() > 0.15])
        near = abs(found[:, None] - labelled[1:]) < 0.15
        yield 1 - 2 * min(near.any(axis=0).sum(), near.any(axis=1).sum()) / sum(near.shape)


def run(data):
    cases = [material(data, i) for i in range(len(RECORDS))]

    def row(name):
        found = [scores(c, c + sum(size * noises[kind] for kind, size in MIXES[name].items())) for c, noises in cases]
        return [name, *(f"{value:.1f}" for value in np.mean(found, axis=0))]

    table(["Output SNR, dB", "Input", "Tuned band-pass", "auto", "ecg", "ecg, two leads"], map(row, MIXES))

    def kept(kind, size):
        found = [atrial_shares(c[0] + size * noises[kind][0]) for c, noises in cases[:3]]
        return [f"{value:.2f}" for value in np.min(found, axis=0)]

    rows = [["no noise", *kept("ma", 0)], ["muscle, 12 dB", *kept("ma", 0.25)], ["motion, 12 dB", *kept("em", 0.25)]]
    table(["Least share kept", "Fibrillation", "Flutter", "Blocked P waves"], rows)

    if data is not None:
        errors = [error for path in sorted(data.glob("ecg/mitdb/*.hea")) for error in beat_errors(path)]
        figures = [len(errors), f"{np.mean(errors):.2%}", f"{1 - max(errors):.3f}"]
        table(["Leads", "Mean error in beats", "Worst F1"], [figures])

    clean, noises = cases[0]
    short = clean[0] + noises["bw"][0] + 0.7 * noises["ma"][0]

    def cost(minutes):
        x = np.tile(short, minutes // 2)
        ours, general = seconds(lambda: sw.denoise(x, FS, kind="ecg"), lambda: sw.denoise(x, FS), repeats=1)
        make = f"x = sw.signals.ecg({60 * minutes}); x += 0.1 * sw.signals.noise(len(x), 'correlated')"
        megabytes = peak_megabytes(f"import stillwave as sw; {make}; sw.denoise(x, {FS}, kind='ecg')")
        return [minutes, ours, ours / general, round(megabytes)]

    table(["Minutes of ECG", "Seconds", "Over auto's time", "Peak MB"], map(cost, (2, 30, 180)))
