"""Generated identification tasks, on which the step controller is trained and judged."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter

EVENTS = {"change": 0.5, "bursts": 0.5, "drift": 0.25}


@dataclass(frozen=True)
class Task:
    taps: int
    reference: np.ndarray
    interference: np.ndarray
    noise: np.ndarray
    background: float
    """The variance of the noise between its bursts."""

    @property
    def x(self):
        return self.interference + self.noise


def plain_task(rng, events=None, taps=None):
    """Gaussian input, a dense path and white noise at 0 to 40 dB. `events` names those that must happen."""
    taps = taps or round(np.exp(rng.uniform(np.log(4), np.log(96))))
    scale = max(taps, 16)
    n = 200 * scale
    reference = _coloured(rng, n) if rng.random() < 0.7 else rng.standard_normal(n)
    if rng.random() < 0.3:
        reference *= _wandering(rng, n, rng.uniform(2, 10) * scale, 6)
    events = _some_events(rng) if events is None else events
    background = 10 ** -rng.uniform(0, 4)
    noise = np.sqrt(background) * rng.standard_normal(n)
    if "bursts" in events:
        noise += _bursts(rng, n, scale, voiced=False)
    reference /= reference.std()
    return Task(taps, reference, _heard(rng, reference, taps, events, _dense), noise, background)


def training_task(rng):
    """Wider than `plain_task`: voices, tones, sparse paths, longer filters, and any noise level."""
    taps = round(np.exp(rng.uniform(np.log(4), np.log(256))))
    scale = max(taps, 16)
    n = max(int(rng.uniform(80, 250) * scale), 4000)
    sources = (lambda: rng.standard_normal(n), lambda: _coloured(rng, n), lambda: voice(rng, n), lambda: _tones(rng, n))
    kind = rng.choice(4, p=[0.2, 0.4, 0.35, 0.05])
    reference = sources[kind]()
    if kind < 2 and rng.random() < 0.3:
        reference *= _wandering(rng, n, rng.uniform(2, 10) * scale, 6)
    reference /= reference.std()
    events = _some_events(rng)
    background = 10 ** -(rng.uniform(0, 5) if rng.random() < 0.85 else rng.uniform(-2, 0))
    noise = sources[rng.choice(3, p=[0.7, 0.2, 0.1])]()
    noise *= np.sqrt(background) / noise.std()
    if "bursts" in events:
        noise += _bursts(rng, n, scale, voiced=rng.random() < 0.5)
    path = _dense if rng.random() < 0.6 else sparse_path
    return Task(taps, reference, _heard(rng, reference, taps, events, path), noise, background)


def scores(task, cleaned):
    """The interference left, in dB: the mean over blocks, which rewards depth, and overall, which transients rule."""
    left, block = (cleaned - task.noise) ** 2, max(task.taps, 16)
    blocks = left[: len(left) // block * block].reshape(-1, block).mean(1)
    return np.array([np.mean(10 * np.log10(blocks + 1e-30)), 10 * np.log10(left.mean())])


def _some_events(rng):
    return [name for name, chance in EVENTS.items() if rng.random() < chance]


def _dense(rng, taps):
    return _unit(rng.standard_normal(taps) * np.exp(-rng.uniform(0, 5) * np.arange(taps) / taps))


def sparse_path(rng, taps):
    """A delay, then a short ringing."""
    lags = np.arange(taps) - rng.integers(taps // 2)
    envelope = np.exp(-np.abs(lags) * np.where(lags < 0, 4, 1) / (1 + taps * rng.uniform(0.01, 0.15)))
    return _unit(
        lfilter([1], _resonance(rng.uniform(0, 0.7), rng.uniform(0.3, 2)), rng.standard_normal(taps) * envelope)
    )


def _unit(values):
    return values / np.linalg.norm(values)


def _heard(rng, reference, taps, events, draw):
    n, path = len(reference), draw(rng, taps)
    heard = np.convolve(reference, path)[:n]
    if "change" in events:
        at, likeness = int(rng.uniform(0.3, 0.7) * n), rng.uniform(-0.5, 0.95)
        moved = (likeness * path + np.sqrt(1 - likeness**2) * draw(rng, taps)) * 10 ** rng.uniform(-0.15, 0.15)
        heard[at:] = np.convolve(reference, moved)[at:n]
    if "drift" in events:
        hold = 4  # the walk moves every few samples, which is cheaper to draw
        pace = np.sqrt(hold * 10 ** rng.uniform(-6, -3) / max(taps, 16) / taps)
        walk = np.cumsum(pace * rng.standard_normal((n // hold, taps)), axis=0)
        rows = sliding_window_view(np.r_[np.zeros(taps - 1), reference], taps)
        for phase in range(hold):
            heard[phase::hold][: len(walk)] += np.einsum("nk,nk->n", rows[phase::hold][: len(walk)], walk)
    return heard


def _bursts(rng, n, scale, voiced):
    noise = np.zeros(n)
    for _ in range(rng.integers(1, 4)):
        length = min(int(rng.uniform(1, 40 if voiced else 20) * scale), n // 3)
        at = rng.integers(n - length)
        if voiced:
            burst = voice(rng, length + 2000)
            burst = burst[2000:] / burst.std()
        else:
            burst = _coloured(rng, length) if rng.random() < 0.5 else rng.standard_normal(length)
        noise[at : at + length] += burst * 10 ** rng.uniform(-0.5, 0.5)
    return noise


def _resonance(radius, angle):
    return [1, -2 * radius * np.cos(angle), radius**2]


def _coloured(rng, n):
    poles = [1, -rng.uniform(-0.5, 0.95)] if rng.random() < 0.5 else _resonance(*rng.uniform((0.3, 0.2), (0.9, 2.5)))
    values = lfilter([1], poles, rng.standard_normal(n))
    return values / values.std()


def _wandering(rng, n, spacing, decibels):
    knots = rng.standard_normal(int(n / spacing) + 2)
    return 10 ** (decibels / 20 * np.interp(np.arange(n) / spacing, np.arange(len(knots)), knots))


def _tones(rng, n):
    waves = np.sin(np.arange(n)[:, None] * rng.uniform(0.02, 2.5, 3) + rng.uniform(0, 7, 3))
    return waves @ rng.uniform(0, 1, 3) ** 3 + 10 ** -rng.uniform(1, 4) * rng.standard_normal(n)


def voice(rng, n):
    """Syllables and pauses: pulses or breath through a few resonances, over a faint floor."""
    slow, pitch = rng.uniform(0.6, 2), rng.uniform(30, 80)  # time stretches with the sampling rate
    values, at = 10 ** -rng.uniform(1.5, 3.5) * _coloured(rng, n), int(rng.uniform(0, 1000) * (rng.random() < 0.5))
    while at < n - 50:
        length = int(rng.uniform(400, 2000) * slow)
        source = rng.standard_normal(length)
        if voiced := rng.random() < 0.75:
            periods = slow * pitch * rng.uniform(0.85, 1.15) * np.linspace(1, rng.uniform(0.85, 1.15), length)
            source = 10 ** -rng.uniform(1.3, 2.5) * source + np.diff(np.cumsum(1 / periods) // 1, prepend=0)
            source = lfilter([1, -1], [1, -0.95], lfilter([1], [1, -rng.uniform(0.5, 0.9)], source))
        for low, high in ((0.2, 0.6), (0.7, 1.7), (1.8, 2.6))[0 if voiced else 1 :]:
            radius = rng.uniform(0.88, 0.98) if voiced else rng.uniform(0.4, 0.85)
            source = lfilter([1], _resonance(radius, min(rng.uniform(low, high) / slow, 3)), source)
        source *= (
            np.hanning(length) ** rng.uniform(0.2, 1) * 10 ** rng.normal(0 if voiced else -0.7, 0.3) / source.std()
        )
        values[at : at + length] += source[: n - at]
        at += int(0.85 * length) + int(rng.uniform(300, 4000) * (rng.random() < 0.2))
    return values
