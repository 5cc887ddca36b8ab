"""Sources and mixtures with a known truth, and the peers, for the benchmarks of `separate`."""

from functools import cache

import numpy as np
from scipy import signal

from stillwave import read, signals
from stillwave.separation.method import standardised, unit_rows

KINDS = ("uniform", "Laplace", "periodic", "recorded")


@cache
def voices(data, seconds=10):
    """Two voices at 16 kHz. Without `data`, buzzes of gliding pitch, cut into syllables."""
    n = 16_000 * seconds
    if data is None:
        rng, t = np.random.default_rng(0), np.arange(n) / 16_000
        rows = []
        for pitch in (110, 190):
            glide, loudness = (
                np.interp(t, np.linspace(0, seconds, 6 * seconds), rng.normal(size=6 * seconds)) for _ in "ab"
            )
            buzz = signal.sawtooth(2 * np.pi * np.cumsum(pitch * 1.15**glide) / 16_000) + 0.1 * rng.normal(size=n)
            rows.append(buzz * (0.02 + np.maximum(loudness, 0) ** 2))
        return standardised(np.array(rows))
    rows = []
    for pattern in ("cmu_arctic_us_aew_*.wav", "librispeech_*.ogg"):
        clips = [read(path).channels[0] for path in sorted((data / "speech").glob(pattern))]
        rows.append(np.concatenate([signal.resample_poly(c.samples, 16_000, int(c.fs)) for c in clips])[:n])
    return standardised(np.array(rows))


@cache
def _recordings(data):
    if data is None:
        return [*voices(None), signals.ecg(600), signals.noise(160_000, "bursts")]
    files = ("ecg/mitdb/100.hea", "acoustic_noise/doing_the_dishes.wav")
    return [*voices(data), *(read(data / file).channels[0].samples for file in files)]


def sources(kind, count, rng, data, n=2000):
    if kind == "periodic":
        phase = 2 * np.pi * np.outer(rng.uniform(0.005, 0.05, 4), np.arange(n))
        swelling = np.sin(phase[3]) * (1 + 0.6 * np.sin(phase[3] / 7.3))
        rows = [np.sin(phase[0]), signal.sawtooth(phase[1]), signal.square(phase[2]), swelling]
    elif kind == "recorded":
        rows = [whole[rng.integers(len(whole) - 8 * n) :: 8][:n] for whole in _recordings(data)]
    else:
        rows = (rng.uniform if kind == "uniform" else rng.laplace)(size=(count, n))
    return standardised(np.array(rows[:count], float))


def matrix(count, rng):
    """Unit rows, and a condition number below 5, or below `count` for more than five."""
    while np.linalg.cond(drawn := unit_rows(rng.standard_normal((count, count)))) >= max(5, count):
        pass
    return drawn


def mixed(truth, rng, bend=None, drive=3, snr=60):
    """V F(U s) and sensor noise, with the 99th percentile of |U s| at `drive`; or just U s, without a `bend` F."""
    x = matrix(len(truth), rng) @ truth
    if bend:
        x = matrix(len(truth), rng) @ bend(x * drive / np.quantile(np.abs(x), 0.99, axis=1, keepdims=True))
    return np.array([signals.add_noise(row, snr, seed=rng) for row in x])


def in_a_room(talkers, rng, ringing):
    """What each of two microphones, 10 cm apart, hears of each talker: (talkers, microphones, samples)."""
    import pyroomacoustics as pra

    size = rng.uniform([5, 4, 2.6], [8, 6, 3.2])
    absorption, order = pra.inverse_sabine(ringing, size)
    room = pra.ShoeBox(size, fs=16_000, materials=pra.Material(absorption), max_order=min(order, 30))
    centre = np.r_[size[:2] / 2 + rng.uniform(-0.3, 0.3, 2), 1.4]
    room.add_microphone_array(centre[:, None] + [[-0.05, 0.05], [0, 0], [0, 0]])
    for talker, angle in zip(talkers, rng.uniform([0.3, 1.9], [1.2, 2.8]), strict=True):
        room.add_source(centre + rng.uniform(0.8, 1.5) * np.array([np.cos(angle), np.sin(angle), 0.1]), signal=talker)
    return room.simulate(return_premix=True)[:, :, : talkers.shape[1]]


def fast_ica(x, seed=0):
    from sklearn.decomposition import FastICA

    return FastICA(random_state=seed).fit_transform(x.T).T


def picard(x, extended=False):
    from picard import picard

    return picard(x, random_state=0, **({"ortho": False, "extended": True, "max_iter": 100} if extended else {}))[2]
