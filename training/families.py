"""Families of generated clean signals. Each takes a generator and a length, and draws its own time scale."""

import numba
import numpy as np
from scipy import signal

from training.draws import add_at, cycle, log_uniform, low_pass, play, resonance, shaped, unit, wobble


def _beat_waves(rng, style):
    """Rows of place, rising width, falling width and height, in periods."""
    sign = rng.choice([-1, 1], 8)
    if style == "narrow":
        qrs = log_uniform(rng, 0.006, 0.02)
        places = [-0.2, -2.6 * qrs, 0, 2.6 * qrs, 0.14, 0.3, 0.5]
        widths = [0.03, 0.8 * qrs, qrs, qrs, 0.07, 0.055, 0.05]
        heights = np.array([0.12, -0.15, 1, -0.35, 0.05 * sign[0], 0.25 * sign[1], 0.02]) * np.exp(
            0.6 * rng.standard_normal(7)
        )
    elif style == "wide":
        places, widths = [-0.03, 0, 0.08, 0.3], [0.015, 0.035, 0.035, 0.08]
        heights = sign[0] * np.array([0.2 * sign[1], 1, -0.4, -0.45]) * np.exp(0.4 * rng.standard_normal(4))
    elif style == "pulse":
        places, widths = [0, 0.14, 0.36, 0.6], [0.07, 0.1, 0.09, 0.22]
        heights = np.array([1, 0.4, 0.3, 0.15]) * np.exp(0.5 * rng.standard_normal(4))
    else:
        count = rng.integers(1, 8)
        places, widths, heights = (
            rng.uniform(-0.3, 0.5, count),
            log_uniform(rng, 0.008, 0.2, count),
            rng.standard_normal(count),
        )
    spread = np.exp(0.22 * rng.standard_normal((3, len(heights))))
    return np.array([np.array(places) * spread[0] ** 0.6, widths * spread[1], widths * spread[2], heights])


def beats(rng, n):
    """Heartbeats, pulse waves and other recurring shapes, which vary and now and then give way to another shape."""
    style = rng.choice(["narrow", "narrow", "pulse", "any"])
    period = log_uniform(rng, 80, 1300) if style == "narrow" else log_uniform(rng, 25, 1000)
    count = int(1.5 * n / period) + 4
    breath = np.sin(
        2 * np.pi * np.cumsum(1 + log_uniform(rng, 0.005, 0.3) * wobble(rng, count, 10)) / rng.uniform(3, 8)
    )
    shapes = [_beat_waves(rng, style), *(_beat_waves(rng, "wide" if style == "narrow" else style) for _ in range(2))]
    odd = (rng.random() < 0.45) * log_uniform(rng, 0.01, 0.5)
    which = rng.choice(3, count, p=[1 - odd, 0.8 * odd, 0.2 * odd])
    swing = log_uniform(rng, 0.001, 0.08)
    gaps = swing * (rng.random() * breath + wobble(rng, count, 12) + rng.random() * rng.standard_normal(count))
    gaps += (rng.random() < 0.1) * 0.22 * rng.standard_normal(count) + (rng.random(count) < 0.003)
    times = period * (np.cumsum(np.exp(gaps)) - 2 - rng.random() - rng.uniform(0, 0.35) * (which > 0))
    change = log_uniform(rng, 0.005, 0.1)
    drivers = np.c_[breath, wobble(rng, count, 20), 0.6 * rng.standard_normal((count, 2))]
    effects = [
        change * rng.standard_normal((*shape.shape, 4)) * np.array([0.3, 0.5, 0.5, 1])[:, None, None]
        for shape in shapes
    ]
    gains = np.exp(log_uniform(rng, 0.01, 0.2) * (breath + wobble(rng, count, log_uniform(rng, 3, 50))))
    x, offsets = np.zeros(n), np.arange(int(-0.8 * period), int(1.4 * period))
    for time, k, driver, gain in zip(times, which, drivers, gains, strict=True):
        if time < n + period:
            place, rising, falling, height = shapes[k] * np.exp(effects[k] @ driver)
            t = (offsets - time % 1) / period - place[:, None]
            add_at(
                x,
                np.floor(time) + offsets[0],
                gain * height @ np.exp(-0.5 * (t / np.where(t < 0, rising[:, None], falling[:, None])) ** 2),
            )
    wander = wobble(rng, n, period * log_uniform(rng, 1, 20)) * np.exp(rng.random() * wobble(rng, n, 15 * period))
    wander += 0.3 * rng.random() * wobble(rng, n, period * log_uniform(rng, 0.2, 1.5))
    rhythm = np.interp(np.arange(n), np.sort(times), breath)
    return (
        unit(x) + log_uniform(rng, 0.01, 1) * wander + log_uniform(rng, 0.01, 0.5) * low_pass(rhythm, 0.5 / period, 2)
    )


def oscillation(rng, n):
    """A periodic wave whose rate, size and shape drift, as in breathing or a turning shaft."""
    period = log_uniform(rng, 5, 2000)
    harmonics = int(np.clip(log_uniform(rng, 1, 40), 1, period / 2.3))
    phase = (
        np.cumsum(np.exp(log_uniform(rng, 1e-4, 0.2) * wobble(rng, n, period * log_uniform(rng, 1, 40)))) / period
        + rng.random()
    )
    x = play(cycle(rng, harmonics), phase)
    x += (
        log_uniform(rng, 0.005, 0.4)
        * wobble(rng, n, period * log_uniform(rng, 1, 30))
        * play(cycle(rng, harmonics), phase)
    )
    swell = (
        wobble(rng, n, period * log_uniform(rng, 1, 30))
        if rng.random() < 0.6
        else play(cycle(rng, 3), np.arange(n) / period / rng.uniform(3, 20))
    )
    return (x + rng.standard_normal()) * np.exp(log_uniform(rng, 0.003, 0.5) * swell)


@numba.njit
def _vocal_tract(source, formants, bandwidths):
    x = source.copy()
    for k in range(len(formants)):
        last = before = a = b = 0.0
        for i in range(len(x)):
            if i % 8 == 0:
                radius = np.exp(-np.pi * bandwidths[k])
                a, b = 2 * radius * np.cos(2 * np.pi * formants[k, i]), -radius * radius
            x[i] = (1 - a - b) * x[i] + a * last + b * before
            last, before = x[i], last
    return x


def _room(rng, x, decay):
    length = int(min(4 * decay, 8000)) + 2
    response = rng.standard_normal(length) * np.exp(-np.arange(length) / decay)
    response *= log_uniform(rng, 0.05, 1.2) / np.linalg.norm(response)
    response[0] = 1
    return signal.fftconvolve(x, response)[: len(x)]


def voice(rng, n):
    """Speech from a source and a filter: syllables of glottal pulses through moving formants, with hiss between."""
    fs = rng.choice([8000, 16000, 16000, 16000, 22050, 22050, 44100]) * rng.uniform(0.9, 1.1)
    pitch = log_uniform(rng, 80, 260) * np.exp(
        0.12 * wobble(rng, n, 0.2 * fs)
        + 0.03 * wobble(rng, n, 0.05 * fs)
        + log_uniform(rng, 0.002, 0.02) * wobble(rng, n, 0.008 * fs)
    )
    t = np.arange(512) / 512 / rng.uniform(0.4, 0.8)
    flow = np.where(t < 1, t ** rng.uniform(1.5, 3.5) * (1 - t), 0)
    source = unit(signal.resample_poly(play(np.gradient(flow), np.cumsum(np.repeat(pitch, 2)) / (2 * fs)), 1, 2))
    source = low_pass(source, log_uniform(rng, 700, 6000) / fs, 1) * np.exp(0.06 * wobble(rng, n, 0.01 * fs))
    source += log_uniform(rng, 0.005, 0.08) * rng.standard_normal(n)
    centres = np.array([480, 1450, 2500, 3500, 4500, 5500, 6500, 7500]) * rng.uniform(0.9, 1.2)
    spreads = [0.28, 0.25, 0.1, 0.05, 0.03, 0.02, 0.02, 0.02]
    formants = np.array(
        [c * np.exp(s * wobble(rng, n, 0.09 * fs)) for c, s in zip(centres, spreads, strict=True) if c < 0.47 * fs]
    )
    voiced = _vocal_tract(source, np.minimum(formants / fs, 0.49), (50 + 0.04 * centres) * rng.uniform(0.8, 2, 8) / fs)
    voiced /= np.sqrt(low_pass(voiced**2, 15 / fs, 1) + 0.02 * voiced.var()) ** rng.uniform(0.4, 0.9)
    voiced, x, at = unit(voiced), np.zeros(n), -rng.uniform(0, 0.1) * fs
    envelope = np.zeros(n)
    while at < n:
        if rng.random() < 0.6:
            hiss = rng.standard_normal(int(log_uniform(rng, 0.01, 0.14) * fs))
            hiss = unit(
                resonance(hiss, min(log_uniform(rng, 1200, 7000) / fs, 0.45), fs * log_uniform(rng, 1e-4, 6e-4))
            )
            add_at(x, at, log_uniform(rng, 0.02, 0.5) * hiss * np.hanning(len(hiss)) ** 0.5)
            at += 0.8 * len(hiss)
        t = np.linspace(0, 1, int(log_uniform(rng, 0.06, 0.4) * fs))
        add_at(
            envelope,
            at,
            np.exp(0.5 * rng.standard_normal())
            * np.tanh(t * log_uniform(rng, 4, 30))
            * np.tanh((1 - t) * log_uniform(rng, 1.5, 10)) ** 2,
        )
        at += rng.uniform(0.8, 1.1) * len(t) + (rng.random() < 0.25) * log_uniform(rng, 0.03, 0.4) * fs
    x += voiced * envelope * np.exp(0.2 * wobble(rng, n, 0.04 * fs))
    x = signal.sosfilt(signal.butter(2, log_uniform(rng, 30, 200), "high", fs=fs, output="sos"), x)
    return _room(rng, x, fs * log_uniform(rng, 0.002, 0.06)) if rng.random() < 0.5 else x


def notes(rng, n):
    """One to four instruments, blown or struck, perhaps in a room."""
    x = np.zeros(n)
    for _ in range(rng.choice([1, 1, 1, 2, 3, 4])):
        pitch, beat, level = log_uniform(rng, 0.002, 0.05), log_uniform(rng, 1500, 15000), log_uniform(rng, 0.2, 1)
        struck, at, brightness = rng.random() < 0.45, -rng.random() * beat, log_uniform(rng, 1, 8)
        while at < n:
            length = int(beat * rng.choice([0.5, 1, 1, 2]))
            t, f = np.arange(min(int(1.5 * length), 30000)), pitch * 2 ** (rng.integers(-7, 8) / 12)
            top = int(np.clip(0.45 / f, 1, 24))
            bend = log_uniform(rng, 1e-4, 0.01) * (
                wobble(rng, len(t), 600) + rng.random() * np.sin(t / rng.uniform(400, 900))
            )
            phase = f * np.cumsum(1 + (0 if struck else bend + 0.03 * rng.standard_normal() * np.exp(-t / 400)) + 0 * t)
            envelope = (1 - np.exp(-t / log_uniform(rng, *((5, 100) if struck else (100, 800))))) / (
                1 + np.exp(np.minimum((t - length) / (0.04 * length), 30))
            )
            envelope *= (
                np.exp(-t / length * rng.uniform(0.5, 4)) if struck else np.exp(0.15 * wobble(rng, len(t), 1200))
            )
            bright = np.fft.rfft(cycle(rng, top))
            bright = unit(np.fft.irfft(bright * np.minimum(np.arange(len(bright)), brightness) ** 1.5))
            add_at(
                x,
                at,
                level
                * envelope
                * (play(cycle(rng, min(top, 4)), phase) * rng.random() + envelope * play(bright, phase)),
            )
            at += length * (1 + (rng.random() < 0.2))
    return _room(rng, x, log_uniform(rng, 100, 3000)) if rng.random() < 0.6 else x


def random_spectrum(rng):
    corner, slope = log_uniform(rng, 5e-4, 0.25), log_uniform(rng, 0.6, 5)
    low = corner * log_uniform(rng, 0.01, 1) * (rng.random() < 0.6)
    humps = [
        (log_uniform(rng, corner / 2, 0.48), log_uniform(rng, 0.01, 0.3), log_uniform(rng, 1, 10))
        for _ in range(rng.choice([0, 0, 1, 2, 4]))
    ]

    def gain(f):
        resonant = 1 + sum(height / np.hypot(1, (f / centre - 1) / width) for centre, width, height in humps)
        return np.hypot(1, f / corner) ** -slope / (1 + (low / f) ** 2) * resonant

    return gain


def steady(rng, n):
    """A Gaussian process whose level changes little, as in EEG or turbulence."""
    x = np.zeros(n)
    for i in range(rng.integers(1, 3)):
        swell = np.exp(rng.uniform(0, 0.45) * wobble(rng, n, log_uniform(rng, 100, 5000)))
        x += 0.5**i * unit(shaped(rng.standard_normal(n), random_spectrum(rng))) * swell
    return x


def bursts(rng, n):
    """A Gaussian process that comes and goes, as in muscle activity or an earthquake."""
    x, gain, span = np.zeros(n), random_spectrum(rng), log_uniform(rng, n / 100, n / 4) + 4
    for _ in range(rng.integers(1, 3)):
        envelope = np.full(n, log_uniform(rng, 0.002, 0.1))
        for _ in range(int(log_uniform(rng, 1, 1 + n / span / 2))):
            t = np.linspace(0, 6, int(span * rng.uniform(1, 6)))
            shape = (
                (1 - np.exp(-t * log_uniform(rng, 1, 100))) * np.exp(-t)
                if rng.random() < 0.6
                else np.tanh(3 * t) * np.tanh(18 - 3 * t)
            )
            add_at(envelope, rng.uniform(0, 0.9 * n), log_uniform(rng, 0.2, 1) * shape)
        band = log_uniform(rng, 2 / span, 0.2) if span > 10 else 0.1
        carrier = shaped(rng.standard_normal(n), lambda f, band=band: gain(f) / (1 + (band / f) ** 2))
        x += unit(carrier) * envelope * np.exp(0.3 * rng.random() * wobble(rng, n, span / 4))
    return x


def impacts(rng, n):
    """Knocks on a ringing structure, regular as in a bearing or at random as in spike trains and echoes."""
    gap = log_uniform(rng, 30, max(min(n / 2, 3000), 40))
    count = int(n / gap) + 2
    steps = (
        1 + log_uniform(rng, 0.001, 0.05) * rng.standard_normal(count)
        if rng.random() < 0.6
        else rng.exponential(size=count)
    )
    times = (gap * (np.cumsum(steps) - rng.random())).astype(int) % n
    sizes = np.exp(
        rng.uniform(0, 0.6) * rng.standard_normal(count)
        + rng.uniform(0, 1) * np.sin(np.arange(count) * rng.uniform(0.5, 2))
    )
    x, variety, top = np.zeros(n), log_uniform(rng, 0.02, 1.5), log_uniform(rng, min(4 / gap, 0.3), 0.45)
    rattle = np.exp(-np.arange(int(gap)) / (gap * log_uniform(rng, 0.01, 0.15)))
    for _ in range(rng.integers(1, 7)):
        knocks, frequency = np.zeros(n), top * rng.uniform(0.15, 1)
        knocks[times] = sizes * (1 + variety * rng.standard_normal(count))
        knocks += 0.3 * variety * signal.fftconvolve(abs(knocks), rattle)[:n] * rng.standard_normal(n)
        x += log_uniform(rng, 0.2, 1) * unit(
            resonance(knocks, frequency, min(log_uniform(rng, 0.3, 15) / frequency, gap))
        )
    return low_pass(x, 1.5 * top, 2)


def peaks(rng, n):
    """Lines on a baseline, as in spectra and chromatograms."""
    t, x = np.arange(n), np.zeros(n)
    width, lorentz = log_uniform(rng, 1.2, max(n / 40, 2)), rng.choice([0, 0, 1, rng.random()])
    middle, spread, tail = (
        rng.uniform(0.2, 0.8),
        log_uniform(rng, 0.08, 0.8),
        (rng.random() < 0.5) * rng.uniform(0, 1.5),
    )
    for _ in range(int(log_uniform(rng, 1, 40))):
        own = width * np.exp(0.3 * rng.standard_normal())
        place = n * ((middle + spread * rng.uniform(-1, 1)) % 1)
        near = slice(int(max(place - 60 * own, 0)), int(place + 60 * own))
        z = (t[near] - place) / own
        x[near] += np.exp(rng.standard_normal()) * (lorentz / (1 + z * z) + (1 - lorentz) * np.exp(-z * z / 2))
    x = low_pass(x, 0.16 / (tail * width), 1) if tail * width > 1 else x
    return rng.choice([1, 1, -1]) * unit(x) + log_uniform(rng, 0.001, 2) * wobble(rng, n, n * log_uniform(rng, 0.1, 1))


def steps(rng, n):
    """Levels, ramps and logic signals, with sharp, rounded or ringing edges."""
    hold = log_uniform(rng, 8, max(n / 3, 10))
    t, style = np.arange(n), rng.integers(5)
    piece = np.cumsum(rng.random(n) < 1 / hold)
    if style == 0:
        x = rng.integers(rng.choice([2, 2, 4]), size=int(n / hold) + 2)[(t / hold + rng.random()).astype(int)].astype(
            float
        )
    elif style == 1:
        x = rng.choice([signal.square, signal.sawtooth])(
            np.pi * t / hold + rng.uniform(0, 7), rng.choice([0.5, rng.random(), 0.999])
        )
    else:
        levels = rng.standard_normal(piece[-1] + 1)
        x = levels[piece]
        if style == 3:
            x = (
                unit(np.cumsum(x * (rng.random(len(levels)) < 0.7)[piece]))
                + rng.choice([0, 1]) * rng.permutation(levels)[piece]
            )
        elif style == 4:
            x += (
                log_uniform(rng, 0.03, 1)
                * wobble(rng, n, hold * log_uniform(rng, 0.3, 3))
                * (rng.random(len(levels)) < 0.7)[piece]
            )
    edge = rng.random()
    if edge < 0.35:
        x = low_pass(x, log_uniform(rng, min(1 / hold, 0.3), 0.4), rng.choice([1, 1, 2, 4]))
    elif edge < 0.5:
        frequency = log_uniform(rng, min(3 / hold, 0.2), 0.25)
        x = low_pass(x, frequency, 2) + rng.uniform(0, 2) * frequency * resonance(
            x, frequency, rng.uniform(0.5, 3) / frequency
        )
    return x


def tones(rng, n):
    """Steady tones, sweeps and modulated carriers."""
    t, x = np.arange(n), np.zeros(n)
    for _ in range(int(log_uniform(rng, 1, 8))):
        frequency, style = (
            np.full(n, log_uniform(rng, 1 / n, 0.5) if rng.random() < 0.7 else rng.uniform(0, 0.5)),
            rng.random(),
        )
        if style < 0.25:
            ends = log_uniform(rng, 1 / n, 0.48, 2)
            power = rng.choice([1, 0.1, -0.5])
            frequency = np.linspace(*ends**power, n) ** (1 / power)
        elif style < 0.45:
            frequency = frequency * np.exp(
                log_uniform(rng, 0.002, 0.3) * wobble(rng, n, log_uniform(rng, 3, 100) / frequency[0])
            )
        envelope = [
            1,
            1,
            np.exp(-t / (n * log_uniform(rng, 0.03, 1))),
            1 + rng.random() * wobble(rng, n, n * log_uniform(rng, 0.01, 0.5)),
        ][rng.integers(4)]
        x += log_uniform(rng, 0.05, 1) * envelope * np.sin(2 * np.pi * (np.cumsum(frequency) + rng.random()))
    return x


def trend(rng, n):
    """A slow curve or a random walk."""
    x = wobble(rng, n, n * log_uniform(rng, 0.01, 2))
    return x if rng.random() < 0.6 else unit(np.cumsum(rng.standard_t(rng.choice([2, 30]), n)))


SHARES = {
    beats: 26,
    oscillation: 11,
    voice: 14,
    notes: 9,
    steady: 6,
    bursts: 7,
    impacts: 6,
    peaks: 7,
    steps: 7,
    tones: 5,
    trend: 2,
}


def draw_family(rng):
    return rng.choice(list(SHARES), p=np.array(list(SHARES.values())) / sum(SHARES.values()))


def clean_signal(rng, n, family=None):
    """A signal of unit variance from one family, with the lesser parts and oddities that real records have."""
    size = max(n, 600)  # the families assume room for a few events
    x = unit((family or draw_family(rng))(rng, size))
    if rng.random() < 0.3:
        x += log_uniform(rng, 0.01, 0.5) * unit(draw_family(rng)(rng, size))
    if rng.random() < 0.5:
        x += log_uniform(rng, 0.003, 0.1) * unit(steady(rng, size))
    if rng.random() < 0.25:
        for _ in range(rng.integers(1, 4)):
            width = log_uniform(rng, 2, 100)
            z = np.arange(-5 * width, 5 * width) / width
            add_at(
                x,
                rng.integers(size),
                rng.normal(0, 2) * np.exp(-z * z / 2) * np.cos(rng.choice([0, 3]) * rng.random() * z),
            )
    if rng.random() < 0.07:
        x = np.clip(x, *np.quantile(x, [rng.uniform(0, 0.1), rng.uniform(0.8, 1)]))
    if rng.random() < 0.07:
        second = unit(draw_family(rng)(rng, size))
        x = np.where(np.arange(size) < rng.uniform(0.2, 0.8) * size, x, second)
    return unit(x[:n] if rng.random() < 0.5 else x[size - n :]) if size > n else unit(x)
