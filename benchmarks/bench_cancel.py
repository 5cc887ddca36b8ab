"""`cancel` with no settings, against filters that are told the length and delay and tuned on the truth."""

import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.linalg import solve_toeplitz
from scipy.signal import butter, correlate, sosfiltfilt, spectrogram

import stillwave as sw
from benchmarks.measure import peak_megabytes, seconds, table
from benchmarks.scenes import FS, Scenes, heard
from stillwave.metrics import snr

LONG_RECORD = """
import numpy as np, stillwave as sw
from scipy.signal import oaconvolve
rng, n = np.random.default_rng(0), {seconds} * 16000
reference = rng.standard_normal(n)
path = rng.standard_normal(2048) * np.exp(-np.arange(2048) / 400) / 14
x = oaconvolve(reference, path)[:n] * np.linspace(1, {end}, n)
x += rng.standard_normal(n) * (0.02 + (np.sin(np.arange(n) / 900) > 0))
"""


def cases(scenes):
    """Name, wanted signal, interference, reference, the path's length, and how late the reference is handed over."""
    (speech, far), din, rooms = scenes.talkers(10), scenes.din(10), scenes.rooms(256)
    share, (a, b, c) = np.linspace(0, 1, len(din)), (heard(din, room) for room in rooms)
    yield "speech, noise through a room", speech, heard(din, scenes.rooms(1024)[0]), din, 1024, 0
    yield "the same, 4096 taps", speech, heard(din, scenes.rooms(4096)[2]), din, 4096, 0
    yield "reference 100 samples late", speech, b, din, 256, 100
    yield "reference 2000 samples early", speech, c, din, 256, -2000
    yield "path jumps", speech, np.where(share < 0.6, a, b), din, 256, 0
    yield "path glides", speech, np.cos(3 * share) * b + np.sin(3 * share) * c, din, 256, 0
    yield "room echo, both talking", speech, heard(far, scenes.rooms(1024)[1]), far, 1024, 0
    yield "line echo, both talking", speech, heard(far, scenes.lines()[1]), far, 128, 0
    yield "steady white signal, noise", scenes.rng.standard_normal(len(din)), a, din, 256, 0
    ecg, motion = scenes.ecg_and_motion(120 * 360)
    times = np.arange(len(ecg)) / 360
    phase = 2 * np.pi * 50 * times + 8 * np.sin(times / 10)
    yield "ECG, mains pickup", ecg, (1 + times / 120) * np.cos(phase + 2), np.sin(phase), 8, 0
    yield "ECG, electrode motion", ecg, heard(motion, [0.3, 0.8, -0.4, 0.3]), motion, 8, 0


def wiener(x, reference, taps):
    """The path by least squares."""
    own, cross = (correlate(side, reference)[len(reference) - 1 :][:taps] for side in (reference, x))
    return solve_toeplitz(own + 1e-6 * own[0] * (np.arange(taps) == 0), cross)


def tuned_peers(x, reference, taps):
    floor = 0.01 * taps
    yield (
        sw.adaptive.NLMS(taps, step, floor=floor, textbook=True).process(x, reference)
        for step in np.geomspace(1e-3, 1, 10)
    )
    cuts = (np.array_split(np.arange(len(x)), count) for count in (1, 2, 4, 8, 16))
    yield (x - np.concatenate([heard(reference, wiener(x[p], reference[p], taps))[p] for p in parts]) for parts in cuts)


def quality(scenes):
    for name, clean, interference, reference, taps, late in cases(scenes):
        x, inner = clean + interference, slice(abs(late) + taps, -abs(late) - taps) if late else slice(None)
        peers = [max(snr(clean[inner], out[inner]) for out in outs) for outs in tuned_peers(x, reference, taps)]
        start = time.perf_counter()
        ours = sw.cancel(x, np.roll(reference, late)).signal
        spent, score = time.perf_counter() - start, snr(clean[inner], ours[inner])
        yield name, *peers, score, score - max(peers), spent


def cost():
    for length, end, path in ((6, 1, "fixed"), (60, 1, "fixed"), (600, 1, "fixed"), (60, 2, "gliding")):
        code, made = LONG_RECORD.format(seconds=length, end=end), {}
        exec(code, made)
        start = time.perf_counter()
        sw.cancel(made["x"], made["reference"], FS)
        yield length, path, time.perf_counter() - start, round(peak_megabytes(code + "sw.cancel(x, reference)"))


def against_least_squares():
    """Under steady white noise, where the plain fit is the answer. The peer is told the length."""
    rng = np.random.default_rng(0)

    def peer(x, reference, taps):
        return x - heard(reference, wiener(x, reference, taps))

    for samples, taps in ((20_000, 32), (160_000, 1024), (960_000, 4096)):
        reference, hiss = rng.standard_normal((2, samples))
        x = hiss + heard(reference, rng.standard_normal(taps) * np.exp(-5 * np.arange(taps) / taps))
        ours, theirs = seconds(partial(sw.cancel, x, reference), partial(peer, x, reference, taps))
        yield samples, taps, float(theirs / ours)


def running(data):
    """The heart rate as the highest peak of each 8 seconds of wrist PPG, against that of a chest ECG."""
    for file in sorted(Path(data, "ppg", "spc2015").glob("DATA_*.mat")) if data else ():
        rows, truth = loadmat(file)["sig"], loadmat(file.with_name(file.name.replace("DATA", "REF")))["BPM0"][:, 0]
        start = time.perf_counter()
        followed = sw.cancel(rows[1], rows[3:], 125, kind="ppg").signal
        spent, waves = time.perf_counter() - start, (rows[1], sw.cancel(rows[1], rows[3:]).signal, followed)
        yield file.stem[5:], *(np.abs(peak_rates(wave, 125)[: len(truth)] - truth).mean() for wave in waves), spent


def peak_rates(wave, fs):
    passed = sosfiltfilt(butter(2, (0.5, 4), "band", fs=fs, output="sos"), wave)
    hertz, _, power = spectrogram(passed, fs, "boxcar", 8 * fs, 6 * fs, 64 * fs)
    return 60 * hertz[np.argmax(power * (np.abs(hertz - 2.15) < 1.35)[:, None], axis=0)]


def run(data):
    header = ["Output SNR, dB", "NLMS, best step", "Least squares, best split", "cancel", "Lead", "Seconds"]
    table(header, quality(Scenes(data)))
    if rows := list(running(data)):
        table(["Heart-rate error, beats a minute", "Input", "cancel", 'kind="ppg"', "Seconds"], rows)
    table(["Seconds of 16 kHz sound, 2048 taps", "Path", "Seconds", "Peak MB"], cost())
    table(["Samples", "Taps", "Speed over that of least squares"], against_least_squares())
