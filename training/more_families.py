"""Families of clean signals that only the blender learns from. Like the others, each takes a generator and a length."""

import numpy as np
from scipy import signal

from training.draws import add_at, log_uniform, low_pass, play, resonance, shaped, unit, wobble
from training.families import impacts, notes, steady


def _cycle_starts(rng, n, period, swing):
    """When each cycle begins, from before the record to after it. `swing` is how much their lengths vary."""
    count = int(2 * n / period) + 8
    lengths = np.exp(swing * (rng.random() * rng.standard_normal(count) + wobble(rng, count, log_uniform(rng, 2, 20))))
    return period * (np.cumsum(np.clip(lengths, 0.5, 3)) - 3 - rng.random())


def breathing(rng, n):
    """Breaths in and out with a rest between: a ventilator's, all alike, or free ones with sighs and pauses."""
    period, freedom = log_uniform(rng, 40, 1500), log_uniform(rng, 0.005, 0.35)
    starts, x = _cycle_starts(rng, n, period, freedom), np.zeros(n)
    inward, outward, bend = rng.uniform(0.2, 0.5), log_uniform(rng, 0.06, 0.3), rng.uniform(1, 2)
    depths = np.exp(freedom * (rng.standard_normal(len(starts)) + wobble(rng, len(starts), 6)))
    depths *= rng.choice([1, 2.5, 0.05], len(starts), p=[1 - 0.2 * freedom, 0.1 * freedom, 0.1 * freedom])
    for start, length, depth in zip(starts, np.diff(starts), depths, strict=False):
        if start < n:
            t = (np.arange(int(2.5 * length)) - start % 1).clip(0) / length
            top = inward * np.exp(0.5 * freedom * rng.standard_normal())
            rising = np.sin(np.pi / 2 * np.minimum(t / top, 1)) ** bend
            add_at(x, np.floor(start), depth * rising * np.exp(-((np.maximum(t - top, 0) / outward) ** bend)))
    x = unit(low_pass(x, min(log_uniform(rng, 2, 20) / period, 0.4), 2))
    if rng.random() < 0.25:  # the flow, and not the volume
        x = unit(np.gradient(x))
    heart = np.cumsum(1 + 0.04 * wobble(rng, n, period)) * rng.uniform(3, 7) / period
    x += log_uniform(rng, 0.005, 0.15) * play(rng.standard_normal(4), heart)
    return rng.choice([1, -1]) * x + log_uniform(rng, 0.01, 0.6) * wobble(rng, n, period * log_uniform(rng, 1, 15))


def pulse_wave(rng, n):
    """Strokes of the heart into an elastic vessel, with a reflected wave, and now and then a movement of the sensor."""
    period = log_uniform(rng, 25, 900)
    starts = _cycle_starts(rng, n, period, log_uniform(rng, 0.004, 0.2))
    breath = np.sin(2 * np.pi * np.cumsum(1 + 0.1 * wobble(rng, len(starts), 8)) / rng.uniform(3, 7))
    strokes = np.diff(starts, prepend=starts[0] - period) / period * np.exp(log_uniform(rng, 0.01, 0.2) * breath)
    strokes *= np.exp(log_uniform(rng, 0.01, 0.3) * wobble(rng, len(starts), log_uniform(rng, 2, 40)))
    ejection, skew, notch = rng.uniform(0.22, 0.42), rng.uniform(0.55, 1), rng.uniform(0, 0.3)
    flow = np.zeros(n)
    for start, stroke in zip(starts[starts < n], strokes, strict=False):
        t = (np.arange(int(0.7 * period) + 2) - start % 1).clip(0) / (ejection * period)
        forward = np.sin(np.pi * np.minimum(t, 1) ** skew) ** 2
        add_at(flow, np.floor(start), stroke * (forward - notch * np.exp(-(((t - 1) / 0.08) ** 2))))
    flow = unit(flow)
    x = unit(low_pass(flow, 0.16 / (period * log_uniform(rng, 0.15, 1.5)), 1)) + rng.uniform(0, 0.6) * flow
    x += rng.uniform(0, 0.5) * unit(resonance(flow, rng.uniform(2, 5) / period, period * rng.uniform(0.1, 0.4)))
    x = unit(low_pass(x, min(log_uniform(rng, 4, 30) / period, 0.4), 2))
    moving = np.maximum(wobble(rng, n, period * log_uniform(rng, 3, 20)) - rng.uniform(0.8, 3), 0)
    x += 2 * moving * wobble(rng, n, period * log_uniform(rng, 0.15, 1))
    x += log_uniform(rng, 0.01, 0.4) * low_pass(np.interp(np.arange(n), starts, breath), 0.5 / period, 2)
    return x + log_uniform(rng, 0.01, 0.7) * wobble(rng, n, period * log_uniform(rng, 1, 20))


def band(rng, n):
    """Chords of struck strings or bars, whose upper partials die first, with drums and at times a melody."""
    beat, x = log_uniform(rng, 1200, 12_000), np.zeros(n)
    root, stiffness, dullness = log_uniform(rng, 0.001, 0.012), log_uniform(rng, 1e-5, 0.02), rng.uniform(0.6, 2)
    for start in np.arange(-2 - rng.random(), n / beat) * beat:
        ringing = beat * log_uniform(rng, 0.3, 3)
        t = np.arange(int(min(4 * ringing, n - start)), dtype=np.float32)
        for _ in range(rng.integers(0, 4)):
            k = np.arange(1, rng.integers(3, 14))[:, None]
            partials = root * 2 ** (rng.integers(36) / 12) * k * np.sqrt(1 + stiffness * k**2)
            sizes = (partials < 0.45) * k**-dullness * np.exp(0.7 * rng.standard_normal(k.shape))
            waves = np.sin((2 * np.pi * partials).astype("f4") * t) * np.exp((-np.sqrt(k) / ringing).astype("f4") * t)
            attack = -np.expm1(-t / log_uniform(rng, 5, 300))
            add_at(x, start + rng.uniform(0, 200), np.exp(0.5 * rng.standard_normal()) * attack * (sizes.T @ waves)[0])
        hit = rng.standard_normal(int(beat)) * np.exp(-np.arange(int(beat)) / (beat * log_uniform(rng, 0.01, 0.2)))
        pitch = log_uniform(rng, 0.002, 0.3)
        add_at(x, start, log_uniform(rng, 0.01, 0.5) * unit(resonance(hit, pitch, log_uniform(rng, 0.3, 3) / pitch)))
    x = unit(x) + (rng.random() < 0.5) * log_uniform(rng, 0.2, 2) * unit(notes(rng, n))
    room = rng.standard_normal(6000) * np.exp(-np.arange(6000) / log_uniform(rng, 200, 2500))
    return x + log_uniform(rng, 0.05, 1) * signal.fftconvolve(x, room / np.linalg.norm(room))[:n]


def earthquake(rng, n):
    """Quiet, then sudden arrivals, each with a coda that loses its high frequencies first, and slow waves after."""
    x, corner = np.zeros(n), log_uniform(rng, 0.008, 0.25)
    onset, lag = rng.uniform(0.05, 0.6) * n, n * log_uniform(rng, 0.01, 0.25)
    coda = max(lag * log_uniform(rng, 0.3, 3), 3 / corner)
    for delay, size, pitch in ((0, log_uniform(rng, 0.1, 1.5), 1), (lag, 1, rng.uniform(0.4, 1))):
        t = np.arange(max(int(n - onset - delay), 20))
        for octave in range(3):
            scattered = rng.standard_normal(len(t)) * np.exp(0.4 * wobble(rng, len(t), 6 / corner))
            scattered *= np.exp(-((t / (coda * 1.6**octave)) ** rng.uniform(0.5, 1)))
            scattered *= -np.expm1(-(t + 1) * corner / log_uniform(rng, 0.05, 10))
            scattered[0] += rng.normal(0, 1) / np.sqrt(corner)
            frequency = corner * pitch * rng.uniform(0.8, 1.2) / 2**octave
            wave = resonance(scattered, frequency, log_uniform(rng, 0.3, 2) / frequency)
            wave = low_pass(np.r_[0, wave], 2 * frequency, 2)
            add_at(x, onset + delay, size * log_uniform(rng, 0.2, 1) * wave / np.abs(wave).max())
    if rng.random() < 0.35:
        t = np.linspace(0, 1, int(lag * rng.uniform(2, 6)) + 2)
        sweep = np.sin(2 * np.pi * np.cumsum(corner * log_uniform(rng, 0.03, 0.2) * (1 + rng.uniform(0.5, 3) * t)))
        add_at(
            x, onset + 1.5 * lag, log_uniform(rng, 0.1, 2) * sweep * t * (1 - t) ** 2 * np.exp(wobble(rng, len(t), lag))
        )
    swell = unit(resonance(rng.standard_normal(n), (sea := corner * log_uniform(rng, 0.01, 0.1)), 2 / sea))
    return unit(x) + log_uniform(rng, 0.003, 0.3) * swell


def bit_stream(rng, n):
    """Symbols a few samples wide: as levels, through a channel of limited bandwidth, or keyed on a carrier."""
    width = log_uniform(rng, 1.5, 30)
    width = round(width) if rng.random() < 0.6 else width
    symbols = rng.integers(rng.choice([2, 2, 2, 4]), size=int(n / width) + 3)
    x = symbols[(np.arange(n) / width + rng.random()).astype(int)].astype(float)
    style = rng.random()
    if style < 0.3:
        return low_pass(x, min(log_uniform(rng, 0.4, 3) / width, 0.45), rng.choice([1, 2, 4]))
    if style < 0.5:
        carrier = min(rng.uniform(1, 4) / width, 0.3)
        phase = np.cumsum(carrier * (1 + 0.15 * x)) if rng.random() < 0.5 else carrier * np.arange(n) + x / 2
        return np.sin(2 * np.pi * phase)
    return x


def machine(rng, n):
    """Broad vibration, with the weak lines of shafts and gears, and the faint knocks of a fault."""
    turns = np.cumsum(1 + log_uniform(rng, 1e-5, 3e-3) * wobble(rng, n, 3000)) / log_uniform(rng, 30, 2000)
    x = log_uniform(rng, 0.1, 1) * unit(steady(rng, n)) + log_uniform(rng, 0.1, 2) * unit(impacts(rng, n))
    for order in rng.integers(1, max(int(0.45 / (turns[1] - turns[0])), 2), rng.integers(1, 12)):
        sidebands = 1 + rng.random() * np.sin(2 * np.pi * turns)
        x += log_uniform(rng, 0.02, 0.7) * sidebands * np.sin(2 * np.pi * (order * turns + rng.random()))
    return shaped(x, lambda f: np.hypot(1, (f / rng.uniform(0.3, 0.6)) ** 8) ** -1)


MORE_SHARES = {breathing: 9, pulse_wave: 9, band: 7, earthquake: 8, bit_stream: 3, machine: 4}
