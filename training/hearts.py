"""Generated ECG leads of many shapes and rhythms, under the noise of a ward, and records that hold no heart."""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from training.draws import add_at, log_uniform

FS = 250
RHYTHMS = ("sinus", "fibrillation", "flutter", "block", "complete")
BEFORE = FS // 4
LAG = np.arange(-BEFORE, 3 * FS // 4) / FS  # seconds from the middle of a QRS complex


class Record(NamedTuple):
    samples: np.ndarray
    beats: np.ndarray
    """In seconds."""
    widths: np.ndarray
    """Of each QRS complex."""


def bell(at, rise, fall=None):
    return np.exp(-0.5 * ((LAG - at) / np.where(at > LAG, rise, rise if fall is None else fall)) ** 2)


def laid(n, times, waves, speeds=1.0):
    """The sum of `waves`, one for each of the `times` or one for all, played at these `speeds`."""
    times = np.asarray(times)[:, None] * FS
    places = np.floor(times).astype(int) + np.arange(len(LAG)) - BEFORE
    at = np.clip((places - times) * np.reshape(speeds, (-1, 1)) + BEFORE, 0, len(LAG) - 1.001)
    waves = np.broadcast_to(waves * np.minimum((LAG[-1] - LAG) * 8, 1), at.shape)
    left, right = (np.take_along_axis(waves, at.astype(int) + i, 1) for i in (0, 1))
    values = left + at % 1 * (right - left)
    return np.bincount(np.clip(places + 1, 0, n + 1).ravel(), values.ravel(), n + 2)[1:-1].astype(float)


def slope(wave):
    return np.abs(np.diff(wave)).max() + 1e-9


def slow(rng, n, seconds):
    """A random curve of about unit variance that changes over so many seconds."""
    knots = rng.standard_normal(int(n / FS / seconds) + 3)
    return np.interp(np.arange(n) / FS / seconds + rng.random(), np.arange(len(knots)), knots)


def band(rng, n, low, high, order=2, source=None):
    hertz = np.maximum(fft.rfftfreq(n, 1 / FS), 1e-3).astype(np.float32)
    gain = 1 / np.sqrt((1 + (low / hertz) ** (2 * min(order, 3))) * (1 + (hertz / high) ** (2 * order)))
    x = fft.irfft(fft.rfft(rng.standard_normal(n, np.float32) if source is None else source) * gain, n)
    return x / (x.std() + 1e-12)


def qrs_complex(rng, width):
    """Straight strokes with rounded corners, or bells: qRs, rS, QS, RSR', notched and slurred. Its height is 1."""
    style = rng.random()
    if style < 0.3:
        places = np.array([0.15, 0.47, 0.78]) + rng.normal(0, 0.05, 3)
        heights = np.array([-rng.uniform(0, 0.3), 1, -(rng.random() ** 2)]) * (rng.random(3) < (0.6, 1, 0.8))
    elif style < 0.42:
        places, heights = np.array([rng.uniform(0.3, 0.7)]), np.ones(1)
    elif style < 0.58:
        places, heights = (
            np.array([rng.uniform(0.12, 0.35), rng.uniform(0.45, 0.7)]),
            np.array([-(rng.random() ** 2), 1]),
        )
    elif style < 0.7:
        places = np.sort(rng.uniform(0.15, 0.8, 3))
        heights = np.array([rng.uniform(0.2, 1), rng.uniform(0.6, 1), rng.uniform(0.2, 1)])
    else:
        count = rng.integers(1, 5)
        places = (np.arange(count) + 1 + rng.uniform(-0.4, 0.4, count)) / (count + 1)
        heights = rng.uniform(0.15, 1, count) * np.cumprod(rng.choice([-1, -1, -1, 1], count))
    places = (np.sort(places) - 0.5) * width
    if (form := rng.random()) < 0.15:  # pointed, with slurred feet
        wave = sum(
            h * np.exp(-(np.hypot((LAG - at) / width / rng.uniform(0.1, 0.2), 0.5) ** 1.2))
            for at, h in zip(places, heights, strict=True)
        )
    elif form < 0.45:
        wave = sum(h * bell(at, width * rng.uniform(0.08, 0.19)) for at, h in zip(places, heights, strict=True))
    else:
        wave = np.interp(LAG, [-width / 2, *places, width / 2], [0, *heights, 0])
        wave = ndimage.gaussian_filter1d(wave, FS * width * log_uniform(rng, 0.025, 0.11))
    return wave / np.abs(wave).max() * rng.choice([-1, 1])


def beat(rng, interval, wide, size=1.0):
    """A QRS complex with its ST segment, T and U waves, and its width. The complex is the steepest of them."""
    width = rng.uniform(0.115, 0.21) if wide else rng.uniform(0.05, 0.115)
    width = min(width, 0.55 * interval)
    qrs, pace = size * qrs_complex(rng, width), np.sqrt(min(interval, 1.3))
    at = max(rng.uniform(0.22, 0.34) * pace + 0.03 * wide, width / 2 + 0.07)
    rise = rng.uniform(0.028, 0.085) * pace
    t_wave = bell(at, rise, rise * rng.uniform(0.55, 1.1))
    if rng.random() < 0.2:
        t_wave -= rng.uniform(0.2, 1) * bell(at - 1.6 * rise, 0.8 * rise)
    segment = np.clip((LAG - 0.2 * width) / (0.35 * width), 0, 1) * bell(0.6 * at, 1, 0.4 * at)
    rest = t_wave + segment * rng.normal(0.4 * wide, 0.35 + 0.7 * (rng.random() < 0.3))
    rest += (rng.random() < 0.2) * rng.uniform(0, 0.7) * bell(at + rng.uniform(0.13, 0.22), 0.045)
    rest /= np.abs(rest).max()
    height = log_uniform(rng, 0.6, 3) if rng.random() < 0.17 else log_uniform(rng, 0.07 + 0.04 * wide, 0.7 + 0.2 * wide)
    height = min(height * max(size, 0.4), rng.uniform(0.6, 0.9) * slope(qrs) / slope(rest))
    sign = -np.sign(qrs.sum()) if wide and rng.random() < 0.85 else rng.choice([-1, 1])
    return qrs + sign * height * rest, width


def rhythm(rng, seconds, interval, kind):
    """Rows of (time, shape) for the beats, where shape 0 is the usual one, and the times of the P waves."""
    pattern = rng.choice([0, 0, 0, 1, 1, 1, 2, 3, 4]) * (interval > 0.42)
    often, repeats = log_uniform(rng, 0.02, 0.4), rng.choice([0, 0, 0.2, 0.5, 0.85])
    couplings = np.maximum(rng.uniform(0.42, 0.85, 4) * min(interval, 1.05), 0.27)
    scatter, sway = log_uniform(rng, 0.005, 0.07), log_uniform(rng, 0.01, 0.14)
    delay = rng.uniform(0.12, 0.3 if rng.random() < 0.25 else 0.2) * min(np.sqrt(interval / 0.7), 1)
    trend, dropped = rng.normal(0, 0.12) / seconds, rng.choice([0.1, 0.3, 1])
    early, pauses, shapes = rng.choice([0, 0, 0.03, 0.25]), rng.choice([0, 0, 0, 0.06]), rng.integers(1, 4)
    usual, switches, interpolated = 0, rng.choice([0, 0, 0, 0, 0.04, 0.2]), rng.random() < 0.15
    time, beats, atrial, count = -rng.uniform(1, 2), [], [], 0
    while time < seconds + 1:
        count += 1
        usual = 4 - usual if rng.random() < switches else usual
        beats.append((time, usual))
        gap = interval * np.exp(scatter * rng.normal() + sway * np.sin(1.4 * time) + trend * time)
        if kind == "fibrillation":
            gap = max(gap * np.exp(rng.normal(0, 0.13 + 4 * scatter)), 0.28)
        elif kind == "flutter":
            gap *= rng.choice([1, 1, 1, 1.5, 0.75])
        elif kind != "complete":
            atrial.append(time - delay)
        if kind == "block" and interval < 1.3 and rng.random() < dropped:
            atrial.append(time + gap - delay)
            gap *= 2
        elif (pattern == 1 and rng.random() < often) or (
            pattern > 1 and count % (pattern - 1) == 0 and rng.random() < 0.9
        ):
            shape = rng.integers(shapes) + 1
            last = time + couplings[shape] * np.exp(rng.normal(0, 0.01 + often / 4))
            beats.append((last, shape))
            if interpolated and time + gap - last > 0.36:
                gap *= 1.05
            else:
                while rng.random() < repeats and last < seconds:
                    last += couplings[0] * np.exp(rng.normal(-0.05, 0.06))
                    beats.append((last, rng.choice([shape, shape, rng.integers(shapes) + 1])))
                gap = max(2 * gap * rng.choice([1, 1, 0.85]), last - time + 0.85 * gap)
        elif rng.random() < early:
            gap = max(gap * rng.uniform(0.5, 0.85), min(gap, 0.3))
        elif rng.random() < pauses:
            gap += rng.uniform(0.5, 4)
        time += max(gap, 0.21)
    if kind == "complete":
        atrial = np.arange(-rng.random(), seconds, rng.uniform(0.5, 0.95))
    return np.array(beats), atrial


def quiver(rng, n, hertz, unrest):
    """Flutter or, with more `unrest`, fibrillation."""
    phase = 2 * np.pi * np.cumsum(hertz * (1 + 0.15 * unrest * slow(rng, n, 0.4))) / FS
    wave = sum(np.sin(k * phase + rng.normal()) * rng.uniform(0, 0.7) ** (k - 1) / k for k in (1, 2, 3))
    return wave * np.exp(0.4 * unrest * slow(rng, n, 0.6))


def torsade(rng, n):
    """Ventricular flutter or fibrillation: round or pointed waves that wax, wane and twist, and never rest."""
    phase = 2 * np.pi * np.cumsum(rng.uniform(3, 6) * (1 + rng.uniform(0.03, 0.15) * slow(rng, n, 0.5))) / FS
    twist, point = rng.uniform(0, 1.5) * slow(rng, n, 1.5), rng.uniform(0.2, 0.9)
    wave = sum(np.cos(k * phase + (k - 1) * twist) * point ** (k - 1) / k for k in range(1, 6))
    wave *= np.abs(1 + rng.uniform(0.2, 0.7) * slow(rng, n, log_uniform(rng, 0.4, 2)))
    return wave + rng.uniform(0, 0.4) * band(rng, n, 2, 9)


def heart(rng, n):
    interval = 60 / (log_uniform(rng, 20, 270) if rng.random() < 0.25 else log_uniform(rng, 48, 125))
    kind = rng.choice(RHYTHMS, p=[0.64, 0.17, 0.04, 0.08, 0.07])
    interval = rng.uniform(1, 2.6) if kind == "complete" else interval
    beats, atrial = rhythm(rng, n / FS, interval, kind)
    wide = rng.random() < (0.6 if kind == "complete" else 0.3) and interval > 0.29
    sizes = [1, *np.clip(np.exp(rng.normal(0.35, 0.75, 3)), 0.3, 8), log_uniform(rng, 0.35, 2.5)]
    wides = [wide, *(rng.random(3) < 0.88), rng.random() < 0.6]
    shapes = [beat(rng, interval if i % 4 == 0 else min(interval, 0.8), wides[i], sizes[i]) for i in range(5)]
    other = beat(rng, interval, wide)[0]
    if wide and rng.random() < 0.25:  # what is left of a pacemaker's spike
        pulse = bell(-shapes[0][1] / 2, 0.004) - rng.uniform(0, 0.3) * bell(0.01 - shapes[0][1] / 2, 0.004, 0.03)
        shapes[0] = shapes[0][0] + rng.normal(0, 0.6) * pulse, shapes[0][1]
        if rng.random() < 0.3:
            shapes[0] = shapes[0][0] + rng.normal(0, 0.5) * bell(-rng.uniform(0.18, 0.24), 0.003), shapes[0][1]
    times, labels = beats[:, 0], beats[:, 1].astype(int)
    waves = np.array([wave for wave, _ in shapes])[labels]
    breath = np.sin(rng.uniform(1, 2.5) * times + rng.uniform(0, 6)) + rng.normal(0, 0.5, len(times))
    waves = waves + log_uniform(rng, 0.01, 0.25) * breath[:, None] * other
    hurried = np.diff(times, prepend=-9) < min(0.75 * interval, 0.55)  # and so conducted aberrantly
    waves += (hurried * rng.normal(0, rng.uniform(0, 0.5), len(times)))[:, None] * beat(rng, 0.5, wide)[0]
    fused = (labels > 0) * (rng.random(len(times)) < rng.choice([0, 0.4])) * rng.random(len(times))
    waves += fused[:, None] * (shapes[0][0] - waves)
    waves *= np.exp(log_uniform(rng, 0.015, 0.2) * (breath + (labels > 0) * rng.normal(size=len(times))))[:, None]
    stretch = np.exp(rng.normal(0, log_uniform(rng, 0.005, 0.05), len(times)) * (1 + (labels > 0)))
    x = laid(n, times, waves, stretch)
    rise = rng.uniform(0.014, 0.034)
    p_wave = bell(0, rise, rise * rng.uniform(0.7, 1.3)) + rng.choice([0, 0, -0.8, 0.7]) * bell(2.2 * rise, rise)
    height = log_uniform(rng, 0.25, 1.3) if rng.random() < 0.2 else log_uniform(rng, 0.04, 0.35)
    p_wave *= rng.choice([-1, 1]) * min(height, rng.uniform(0.5, 1) * slope(shapes[0][0]) / slope(p_wave))
    x += laid(n, atrial, p_wave * rng.uniform(0.85, 1.15, (len(atrial), 1)))
    if kind in ("fibrillation", "flutter"):
        coarse = kind == "flutter"
        x += (
            log_uniform(rng, 0.02, 0.25)
            * (1 + coarse)
            * quiver(rng, n, rng.uniform(4, 8 - 2 * coarse), 1 - 0.9 * coarse)
        )
    return x, times, np.array([width for _, width in shapes])[labels]


def episodes(rng, n):
    """From 0 to 1: where an artefact is on."""
    if rng.random() < 0.35:
        return np.exp(rng.uniform(0, 0.6) * slow(rng, n, log_uniform(rng, 0.3, 5)))
    return np.clip(3 * (slow(rng, n, log_uniform(rng, 0.2, 6)) - rng.uniform(-0.3, 1.2)), 0, 1)


def bumps(rng, n, times, width, variety):
    """A group of waves at each time. The group is never quite the same."""
    shape, count = (4, len(times), 1), rng.integers(1, 5)
    heights = rng.normal(0.7, 0.5, (4, 1, 1)) * np.exp(rng.normal(0, variety, shape)) + rng.normal(
        0, variety / 3, shape
    )
    widths = width * np.exp(rng.normal(0, 0.4, (4, 1, 1)) + rng.normal(0, 0.7 * variety, shape))
    places = rng.uniform(0, log_uniform(rng, 0.08, 0.5), (4, 1, 1)) + rng.normal(0, variety * width, shape)
    waves = heights[:count] * bell(places[:count], widths[:count], widths[:count] * rng.uniform(0.8, 2))
    return laid(n, times, waves.sum(axis=0))


def strides(rng, n, interval, scatter):
    return np.cumsum(interval * np.exp(rng.normal(0, scatter, int(n / FS / interval) + 2))) - rng.random()


def motion(rng, n):
    """Of an electrode: rumble, bumps in step with the body, or jumps that die away."""
    style = rng.random()
    if style < 0.35:
        kicks = rng.standard_normal(n) * np.exp(rng.uniform(0.3, 1.2) * slow(rng, n, log_uniform(rng, 0.08, 0.5)))
        return band(rng, n, log_uniform(rng, 0.5, 5), log_uniform(rng, 3, 16), rng.integers(1, 4), kicks)
    if style < 0.78:
        times = strides(rng, n, log_uniform(rng, 0.4, 1.6), log_uniform(rng, 0.015, 0.5))
        x = bumps(rng, n, times, log_uniform(rng, 0.016, 0.07), rng.uniform(0.22, 0.7))
        x /= x.std() + 1e-9
        rattle = np.abs(np.roll(x, rng.integers(-30, 30))) * band(rng, n, 5, log_uniform(rng, 12, 50))
        return x + rng.uniform(0.1, 0.7) * band(rng, n, 0.5, log_uniform(rng, 2, 12), 1) + rng.uniform(0, 0.25) * rattle
    if style < 0.92:
        jumps = np.cumsum(rng.laplace(size=n) * (rng.random(n) < log_uniform(rng, 0.2, 4) / FS))
    else:  # the contact comes and goes
        jumps = (slow(rng, n, log_uniform(rng, 0.1, 0.6)) > rng.uniform(0, 1.5)) * np.exp(0.3 * slow(rng, n, 0.06))
    x = band(rng, n, log_uniform(rng, 0.1, 3), log_uniform(rng, 6, 50), 1, jumps)
    return log_uniform(rng, 1, 3) * ndimage.gaussian_filter1d(x, log_uniform(rng, 0.5, 5))


def noise(rng, n, loudness):
    """`loudness` is 1 where the worst artefacts are about as tall as a QRS complex."""
    x = log_uniform(rng, 0.003, 0.08) * loudness * band(rng, n, 0.1, log_uniform(rng, 15, 200), 1)
    x += log_uniform(rng, 0.02, 2) * band(rng, n, 0.05, log_uniform(rng, 0.15, 0.7))
    if rng.random() < 0.55:
        firing = rng.standard_normal(n) * (rng.random(n) < log_uniform(rng, 0.05, 3))
        muscle = band(rng, n, log_uniform(rng, 2, 25), log_uniform(rng, 18, 100), rng.integers(1, 4), firing)
        x += log_uniform(rng, 0.03, 0.4) * loudness * muscle * episodes(rng, n)
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        x += log_uniform(rng, 0.04, 0.5) * loudness * motion(rng, n) * episodes(rng, n)
    if rng.random() < 0.15:
        for time in rng.uniform(0, n, rng.integers(1, 7)):
            add_at(x, time, rng.normal(0, 0.8) * bell(0, log_uniform(rng, 0.002, 0.012), log_uniform(rng, 0.002, 0.04)))
    if rng.random() < 0.1:
        x += log_uniform(rng, 0.01, 0.2) * np.sin(2 * np.pi * rng.choice([16.7, 50, 60, 30]) * np.arange(n) / FS)
    return x


def small_heart(rng, n, scale):
    """A heart that runs `scale` times too fast: a foetus's beside its mother's, or a rodent's."""
    wave = ndimage.gaussian_filter1d(beat(rng, 0.7, False)[0], scale / 3)
    interval = rng.uniform(0.6, 0.9) / scale if scale > 3 else rng.uniform(0.37, 0.5)
    return laid(n, strides(rng, n, interval, 0.02), wave, scale)


def heartless(rng, n):
    """What is mistaken for an ECG: noise, steps, blinks, tones, brain rhythms, pulse waves, a rodent's heart."""
    style, x = rng.integers(15), 0
    if style > 8:
        x = 0.6 * motion(rng, n)
    elif style == 1:
        return band(rng, n, 0.02, log_uniform(rng, 0.1, 1.5)) + log_uniform(rng, 0.001, 0.1) * band(rng, n, 1, 100, 1)
    elif style == 2:
        x = 0.6 * torsade(rng, n)
    elif style == 3:
        hertz = log_uniform(rng, 1, 35)
        x = 0.3 * (quiver(rng, n, hertz, rng.random()) if rng.random() < 0.6 else band(rng, n, hertz, 1.5 * hertz, 3))
    elif style in (4, 5):
        rise = log_uniform(rng, 0.025, 0.09)
        wave = bell(0, rise, max(2 * rise, rng.uniform(0.07, 0.25))) + rng.uniform(0, 0.4) * bell(
            rng.uniform(0.2, 0.4), 0.07
        )
        if rng.random() < 0.4:
            after = np.maximum(LAG, 0)
            wave = np.exp(-after / rng.uniform(0.06, 0.3)) - np.exp(-after / rng.uniform(0.012, 0.04))
        times = strides(rng, n, log_uniform(rng, 0.4, 1.3 if style == 4 else 4), log_uniform(rng, 0.02, 0.5))
        x = laid(n, times, wave * rng.uniform(0.7, 1.3, (len(times), 1)))
    elif style == 6:
        x = small_heart(rng, n, rng.uniform(4.5, 9))
    elif style == 7:
        x = bumps(rng, n, strides(rng, n, log_uniform(rng, 0.2, 3), 0.9), log_uniform(rng, 0.002, 0.006), 0.4)
    return x + log_uniform(rng, 0.05, 1) * noise(rng, n, 1)


def record(rng):
    n = FS * rng.choice([4, 10, 10, 16, 25, 32, 32])
    if rng.random() < 0.17:
        return Record(heartless(rng, n), np.zeros(0), np.zeros(0))
    x, times, widths = heart(rng, n)
    fate, start = rng.random(), rng.uniform(-0.2, 0.9) * n / FS
    stop, t = start + rng.uniform(2, 14), np.arange(n) / FS
    inside = np.clip(np.minimum(t - start, stop - t) / 0.3 + 0.5, 0, 1)
    if fate < 0.07:  # the lead falls off, or the ventricles quiver
        filling = (fate < 0.045) * log_uniform(rng, 0.2, 1.2) * torsade(rng, n)
        x, outside = x + inside * (filling - x), (times < start) | (times > stop)
        times, widths = times[outside], widths[outside]
    elif fate < 0.19:
        x *= log_uniform(rng, 0.12, 3) ** inside
    elif fate < 0.22:
        x += log_uniform(rng, 0.1, 0.8) * small_heart(rng, n, rng.uniform(1.8, 2.8))
    x += noise(rng, n, log_uniform(rng, 0.25, 2)) * rng.choice([1, 0.1, 0.002], p=[0.9, 0.08, 0.02])
    if fate > 0.95:
        x += log_uniform(rng, 0.12, 0.45) * band(rng, n, log_uniform(rng, 0.5, 6), log_uniform(rng, 20, 200))
    if rng.random() < 0.25:  # a monitor's filters
        hertz = fft.rfftfreq(n, 1 / FS)
        gain = 1j * hertz / (1j * hertz + log_uniform(rng, 0.1, 2)) / (1 + (hertz / rng.uniform(25, 60)) ** 8)
        x = fft.irfft(fft.rfft(x) * gain, n)
    if rng.random() < 0.05:
        x = np.clip(x, *np.quantile(x, (rng.uniform(0, 0.03), rng.uniform(0.97, 1))))
    return Record(x, times, widths)
