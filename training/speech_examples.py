"""Generated voices in generated noise. No recording is used."""

import numpy as np
from scipy import ndimage, signal

from stillwave.dsp.stft import STFT, hann, power
from stillwave.kinds.speech.blender import BINS
from stillwave.kinds.speech.method import blender_input
from stillwave.noise.pauses import framing, noise_through_pauses

FS, N = 16_000, 64_000
SHAPING = STFT(hann(256), 64)
HERTZ = np.fft.rfftfreq(256, 1 / FS)
FRAMES = len(SHAPING.frames(np.zeros(N)))
FRAME_RATE = FS / 64


def unit(x):
    return x / (x.std() + 1e-12)


def between(rng, low, high, size=None):
    """Evenly in the logarithm."""
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def wander(rng, length, width):
    return unit(ndimage.gaussian_filter1d(rng.normal(size=length), width, mode="wrap"))


def shaped(x, decibels):
    return SHAPING.inverse(SHAPING.forward(x) * 10 ** (decibels / 20), N)


def colour(rng, slope, ripple):
    """In decibels: `slope` an octave, and humps of all widths."""
    octaves = np.log2(HERTZ + between(rng, 20, 300))
    humps = sum(np.interp(octaves, np.linspace(4, 13.1, knots), rng.normal(size=knots)) for knots in (5, 14))
    return slope * (octaves - 9) + ripple * humps


def in_a_room(rng, x, echo):
    t = np.arange(FS // 2) / FS
    tail = rng.normal(size=len(t)) * np.exp(-t / between(rng, 0.02, 0.12))
    return x + echo * signal.fftconvolve(x, tail / np.linalg.norm(tail))[:N]


def phones(rng):
    """For each frame: three formants, the levels of voice and of hiss, and the centre of the hiss."""
    rows, pace = [], between(rng, 0.7, 1.4) * (3 if rng.random() < 0.05 else 1)

    def add(seconds, voice=-90, hiss=-90, first=(250, 400), centre=(1500, 3000)):
        formants = between(rng, *first), rng.uniform(850, 2200), rng.uniform(2300, 3000)
        rows.extend([(*formants, voice, hiss, between(rng, *centre))] * round(seconds * FRAME_RATE))

    def consonant(level):
        sort, seconds = rng.random(), pace * between(rng, 0.04, 0.11)
        if sort < 0.35:  # a nasal or a glide
            add(seconds, level - rng.uniform(1, 9), first=(200, 400))
        elif sort < 0.55:  # a sibilant
            add(seconds + 0.04, rng.choice([-90, -90, level - 15]), level - rng.uniform(4, 22), centre=(2800, 7000))
        elif sort < 0.68:  # a weak fricative
            add(seconds, rng.choice([-90, level - 12]), level - rng.uniform(18, 32), centre=(1000, 6000))
        else:  # a stop, and its release
            add(0.8 * seconds, rng.choice([-90, level - 18]), first=(120, 220))
            add(between(rng, 0.012, 0.07), -90, level - rng.uniform(8, 26), centre=(800, 5000))

    add(rng.uniform(0, 0.8))
    while len(rows) < FRAMES:
        loudness = rng.normal(0, 2)
        for syllable in range(rng.integers(2, 16)):
            level = loudness + rng.normal(0, 3.5) - 0.4 * syllable
            for _ in range(rng.choice([0, 1, 1, 1, 1, 2, 2])):
                consonant(level)
            if rng.random() < 0.15:  # a soft onset, as after an h
                add(pace * between(rng, 0.04, 0.1), level - rng.uniform(6, 16), level - 22, (500, 900), (900, 2500))
            for part in range(rng.integers(1, 3)):
                add(pace * between(rng, 0.04, 0.13), level - part * rng.uniform(0, 6), first=(300, 850))
        if rng.random() < 0.6:
            consonant(level)
        add(between(rng, 0.08, 1))
        if rng.random() < 0.3:  # a breath
            add(between(rng, 0.15, 0.4), -90, loudness - rng.uniform(20, 34), centre=(1200, 2500))
    return np.array(rows[:FRAMES]).T


def voice(rng):
    *formants, voiced, hiss, centre = phones(rng)
    pitch = between(rng, 80, 300) * (1.5 if rng.random() < 0.05 else 1)
    size = (pitch / 120) ** 0.22 * between(rng, 0.92, 1.08)
    melody = between(rng, 0.06, 0.25) * wander(rng, FRAMES, 35) + between(rng, 0.02, 0.07) * wander(rng, FRAMES, 7)
    melody += between(rng, 0.002, 0.015) * wander(rng, FRAMES, 1) * (1 + 2 * (wander(rng, FRAMES, 20) > 1))
    f0 = pitch * np.exp(np.interp(np.arange(N) / 64, np.arange(FRAMES), melody))
    phase = np.pi * (np.cumsum(f0 / FS) % 1) + 1e-7
    pulses = unit(np.sin((2 * np.floor(FS / 2 / f0) - 1) * phase) / np.sin(phase) - 1)

    tract = np.zeros((FRAMES, len(HERTZ)))
    upper = [np.full(FRAMES, hertz * between(rng, 0.93, 1.07)) for hertz in (3500, 4500, 5600, 6700)]
    for i, track in enumerate([*formants, *upper]):
        at = size * ndimage.gaussian_filter1d(track, rng.uniform(3, 6))[:, None]
        width = between(rng, 35, 150) * (1 + 0.45 * i)
        for image in (HERTZ, FS * size - HERTZ):  # the mirror image stands for the higher formants
            tract -= 10 * np.log10((1 - (image / at) ** 2) ** 2 + (image * width / at**2) ** 2)
    # On average speech is strongest below 800 Hz, and some 20 dB weaker at 3 kHz.
    wanted = -np.cumsum([0, rng.uniform(13, 32), rng.uniform(3, 22)])
    levels = [10 * np.log10(np.mean(10 ** (tract[:, at] / 10))) for at in np.s_[:16, 32:64, 88:120]]
    tract += np.interp(np.log(HERTZ + 1), np.log([between(rng, 200, 600), 3000, 6500]), wanted - levels)
    tract -= 10 * np.log10(np.mean(10 ** (tract[:, :16] / 10), axis=1, keepdims=True))
    tract += 1.5 * wander(rng, FRAMES, 15)[:, None] * np.log2(1 + HERTZ / 500)  # effort brightens a voice
    tract -= (
        rng.uniform(0, 8) * np.abs(wander(rng, FRAMES, 12))[:, None] / (1 + (HERTZ / 500) ** 4)
    )  # a weak fundamental
    ripple = ndimage.gaussian_filter(rng.normal(size=tract.shape), (rng.uniform(4, 12), rng.uniform(1, 3)))
    tract += rng.uniform(1, 5) * unit(ripple)  # the nose, the glottis and the room add peaks and dips of their own

    def envelope(decibels, width):
        return 40 * np.log10(ndimage.gaussian_filter1d(10 ** (decibels / 40), width) + 1e-6)[:, None]

    voiced = tract + envelope(voiced, rng.uniform(1.5, 4)) + wander(rng, FRAMES, 3)[:, None]
    breathy_from = between(rng, 2000, 7000) * np.exp(rng.uniform(0, 0.7) * wander(rng, FRAMES, 12))[:, None]
    breath = 1 / (1 + (breathy_from / (HERTZ + 300)) ** 4) if rng.random() > 0.02 else 0.999
    x = shaped(pulses, voiced + 10 * np.log10(1 - breath)) + shaped(rng.normal(size=N), voiced + 10 * np.log10(breath))
    octaves = np.log2((HERTZ + 50) / centre[:, None])
    friction = np.maximum(np.minimum(rng.uniform(10, 25) * (octaves + 0.2), -rng.uniform(2, 14) * octaves), -30)
    friction = np.minimum(friction, 0) + colour(rng, 0, 2) + envelope(hiss, 1.2) - 7
    x = shaped(
        x + shaped(rng.normal(size=N), friction),
        colour(rng, rng.normal(0, 1), 2) - 40 * (between(rng, 7000, 9000) < HERTZ),
    )
    return unit(in_a_room(rng, x, between(rng, 0.03, 0.5)) if rng.random() < 0.4 else x)


def steady(rng):
    """Coloured noise whose bands swell, as in wind or traffic."""
    swell = sum(
        between(rng, 0.2, 3) * np.outer(wander(rng, FRAMES, between(rng, 6, 200)), unit(colour(rng, 0, 1)) / 2 + even)
        for even in (1, 0)
    )
    return shaped(rng.normal(size=N), colour(rng, rng.uniform(-9, 1), 3) + swell * (rng.random() < 0.7))


def babble(rng):
    """A crowd: two voices, each at several times and pitches."""
    talkers, crowd = (voice(rng), voice(rng)), np.zeros(N)
    for i in range(rng.integers(5, 30)):
        at = np.arange(N) * between(rng, 0.8, 1.25) + rng.uniform(0, N)
        crowd += between(rng, 0.4, 1) * np.interp(at % N, np.arange(N), talkers[i % 2])
    return shaped(in_a_room(rng, crowd, between(rng, 1, 5)), colour(rng, 0, 2))


def clatter(rng):
    """Knocks, clicks and things that ring."""
    x, t = np.zeros(N + FS // 2), np.arange(FS // 2) / FS
    for _ in range(rng.integers(1, 5)):
        burst = rng.normal(size=len(t)) * np.exp(-t / between(rng, 0.001, 0.05))
        sound = unit(shaped(np.pad(burst, (0, N - len(t))), colour(rng, rng.uniform(-5, 4), 5))[: len(t)])
        modes, decays = between(rng, between(rng, 700, 3000), 7800, (6, 1)), between(rng, 0.008, 0.15, (6, 1))
        sound += between(rng, 0.05, 5) * unit(
            rng.normal(size=6) @ (np.sin(2 * np.pi * modes * t) * np.exp(-t / decays))
        )
        for at in rng.integers(0, N, int(between(rng, 1, 25))):
            x[at : at + len(t)] += rng.lognormal(0, 0.9) * sound
    return in_a_room(rng, x[:N], between(rng, 0.1, 1))


def patter(rng):
    drops = (rng.random(N) < between(rng, 20, 1000) / FS) * rng.standard_t(3, N)
    return shaped(drops, colour(rng, rng.uniform(-3, 3), 4))


def whine(rng):
    phase = 2 * np.pi * between(rng, 50, 1500) * np.arange(N) / FS
    return sum(rng.lognormal() / k * np.sin(k * phase + k * k) for k in range(1, 6))


def example(key):
    """What the blender sees in every other frame; then the noisy and the clean size, and the cosine between them."""
    rng = np.random.default_rng(key)
    clean, noise = voice(rng), unit(steady(rng))
    for sort, chance, most in ((babble, 0.3, 5), (clatter, 0.45, 3), (patter, 0.2, 2), (whine, 0.1, 1)):
        if rng.random() < chance:
            noise += between(rng, 0.3, most) * unit(sort(rng))
    noise = unit(noise) * 10 ** (-(rng.uniform(0, 22) if rng.random() < 0.88 else rng.uniform(22, 45)) / 20)
    stft, level = framing(FS), between(rng, 0.5, 2.5) / np.std(clean + noise)
    truth, spectra = stft.forward(clean), stft.forward(clean + noise)
    seen = np.concatenate(blender_input(stft, level * spectra, noise_through_pauses(power(level * spectra))))
    rows = np.concatenate([seen, [np.abs(spectra), np.abs(truth), np.cos(np.angle(truth * spectra.conj()))]])
    if rng.random() < 0.12:  # a lower rate
        rows[..., rng.choice([129, 177]) :] = 0
    return rows[:, ::2, :BINS].astype(np.float16)
