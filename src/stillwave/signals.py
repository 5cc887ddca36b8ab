"""Test signals and noises. Each is repeatable: the random ones take a seed or a generator."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_count, check_number, check_positive

Seed: TypeAlias = int | np.random.Generator | None

# The waves of a beat: seconds from the R peak, width in seconds, height in millivolts.
_NORMAL_BEAT = np.array(
    [(-0.18, 0.025, 0.13), (-0.028, 0.008, -0.14), (0, 0.01, 1.1), (0.028, 0.009, -0.25), (0.25, 0.05, 0.3)]
)
_VENTRICULAR_BEAT = np.array([(0, 0.028, 1.3), (0.075, 0.03, -0.55), (0.28, 0.07, -0.45)])

# Donoho and Johnstone, Biometrika 81(3), 1994, table 1.
_PLACES = np.array([0.1, 0.13, 0.15, 0.23, 0.25, 0.4, 0.44, 0.65, 0.76, 0.78, 0.81])
_STEP_HEIGHTS = np.array([4, -5, 3, -4, 5, -4.2, 2.1, 4.3, -3.1, 2.1, -4.2])
_BUMP_HEIGHTS = np.array([4, 5, 3, 4, 5, 4.2, 2.1, 4.3, 3.1, 5.1, 4.2])
_BUMP_WIDTHS = np.array([0.005, 0.005, 0.006, 0.01, 0.01, 0.03, 0.01, 0.01, 0.005, 0.008, 0.005])

NOISES = (
    "white",
    "uniform",
    "laplace",
    "impulsive",
    "pink",
    "brown",
    "correlated",
    "band-limited",
    "swelling",
    "bursts",
)


@dataclass(frozen=True, eq=False)
class Heartbeats:
    """A synthetic ECG in millivolts, the sample of each R peak, and which of those beats are ectopic."""

    samples: Array
    peaks: Array
    ectopic: Array


def heartbeats(
    seconds: float = 30, fs: float = 360, *, rate: float = 70, ectopic: float = 0.05, seed: Seed = 0
) -> Heartbeats:
    """An ECG that varies from beat to beat and with breathing.

    Parameters
    ----------
    seconds, fs : float
        The length, and the sampling rate in hertz.
    rate : float
        Beats a minute.
    ectopic : float
        The share of ventricular beats: early, wide, and followed by a compensating pause.
    seed : int or Generator
        Of the variation.

    Returns
    -------
    Heartbeats
        The samples in millivolts, and the truth about each beat.

    Examples
    --------
    >>> len(sw.signals.heartbeats(10, rate=60).peaks)
    10
    """
    n = round(check_positive("seconds", seconds) * check_positive("fs", fs))
    interval = 60 / check_number("rate", rate, 20, 250)
    check_number("ectopic", ectopic, 0, 1)
    rng = np.random.default_rng(seed)
    count = int(1.2 * seconds / interval) + 2
    breath = np.sin(2 * np.pi * 0.25 * interval * np.arange(count) + rng.uniform(0, 2 * np.pi))
    odd = rng.random(count) < ectopic
    times = interval * (np.cumsum(1 + 0.04 * breath + 0.02 * rng.standard_normal(count)) - 0.5 - 0.3 * odd)
    samples = np.zeros(n)
    for time, is_odd, phase in zip(times, odd, breath, strict=True):
        waves = _VENTRICULAR_BEAT if is_odd else _NORMAL_BEAT
        place, width, height = (waves * (1 + 0.03 * rng.standard_normal(waves.shape))).T[:, :, None]
        near = np.arange(max(int((time - 0.4) * fs), 0), min(int((time + 0.7) * fs), n))
        samples[near] += (1 + 0.06 * phase) * (height * np.exp(-0.5 * ((near / fs - time - place) / width) ** 2)).sum(0)
    peaks = np.round(times * fs).astype(int)
    return Heartbeats(samples, peaks[peaks < n], odd[peaks < n])


def ecg(seconds: float = 30, fs: float = 360, *, rate: float = 70, ectopic: float = 0.05, seed: Seed = 0) -> Array:
    """The samples of `heartbeats`.

    Parameters
    ----------
    seconds, fs, rate, ectopic, seed
        As in `heartbeats`.

    Returns
    -------
    array
        In millivolts.

    Examples
    --------
    >>> sw.signals.ecg(10, 250).shape
    (2500,)
    """
    return heartbeats(seconds, fs, rate=rate, ectopic=ectopic, seed=seed).samples


def blocks(n: int = 1024) -> Array:
    """Donoho and Johnstone's steps.

    Parameters
    ----------
    n : int
        The number of samples.

    Returns
    -------
    array

    Examples
    --------
    >>> sw.signals.blocks(256).shape
    (256,)
    """
    return (_unit_time(n)[:, None] >= _PLACES) @ _STEP_HEIGHTS


def bumps(n: int = 1024) -> Array:
    """Donoho and Johnstone's sharp peaks.

    Parameters
    ----------
    n : int
        The number of samples.

    Returns
    -------
    array

    Examples
    --------
    >>> sw.signals.bumps(256).shape
    (256,)
    """
    return (1 + np.abs((_unit_time(n)[:, None] - _PLACES) / _BUMP_WIDTHS)) ** -4 @ _BUMP_HEIGHTS


def heavisine(n: int = 1024) -> Array:
    """Donoho and Johnstone's sine with two jumps.

    Parameters
    ----------
    n : int
        The number of samples.

    Returns
    -------
    array

    Examples
    --------
    >>> sw.signals.heavisine(256).shape
    (256,)
    """
    t = _unit_time(n)
    return 4 * np.sin(4 * np.pi * t) - np.sign(t - 0.3) - np.sign(0.72 - t)


def doppler(n: int = 1024) -> Array:
    """Donoho and Johnstone's falling chirp.

    Parameters
    ----------
    n : int
        The number of samples.

    Returns
    -------
    array

    Examples
    --------
    >>> sw.signals.doppler(256).shape
    (256,)
    """
    t = _unit_time(n)
    return np.sqrt(t * (1 - t)) * np.sin(2.1 * np.pi / (t + 0.05))


def noise(n: int, kind: str = "white", *, seed: Seed = 0) -> Array:
    """Noise with unit mean square.

    Parameters
    ----------
    n : int
        The number of samples.
    kind : str
        One of `NOISES`.
    seed : int or Generator
        Of the draw.

    Returns
    -------
    array

    Examples
    --------
    >>> sw.signals.noise(1000, "pink").shape
    (1000,)
    """
    rng = np.random.default_rng(seed)
    values = rng.standard_normal(check_count("n", n, 2))
    frequency = np.maximum(np.fft.rfftfreq(n), 1 / n)
    gains = {
        "pink": lambda: frequency**-0.5,
        "brown": lambda: 1 / frequency,
        "correlated": lambda: 1 / np.abs(1 - 0.8 * np.exp(-2j * np.pi * frequency)),
        "band-limited": lambda: (1 + (frequency / 0.25) ** 16) ** -0.5,
    }
    if kind in gains:
        values = np.fft.irfft(np.fft.rfft(values - values.mean()) * gains[kind](), n)
    elif kind == "uniform":
        values = rng.uniform(-1, 1, n)
    elif kind == "laplace":
        values = rng.laplace(size=n)
    elif kind == "impulsive":
        values *= np.where(rng.random(n) < 0.02, 20, 1)
    elif kind == "swelling":
        values *= 4 ** np.sin(np.linspace(0, 3 * np.pi, n) + rng.uniform(0, 2 * np.pi))
    elif kind == "bursts":
        values *= np.where(rng.permutation(20)[np.arange(n) * 20 // n] < 4, 5, 1)
    elif kind != "white":
        raise InputError(f"there is no noise called {kind!r}; choose one of {', '.join(NOISES)}")
    return values / np.sqrt(np.mean(values**2))


def add_noise(clean: Array, snr: float, kind: str = "white", *, seed: Seed = 0) -> Array:
    """A signal plus noise.

    Parameters
    ----------
    clean : array
        One row.
    snr : float
        How many dB the power of the noise lies below the variance of `clean`.
    kind : str
        One of `NOISES`.
    seed : int or Generator
        Of the draw.

    Returns
    -------
    array

    Examples
    --------
    >>> clean = sw.signals.doppler()
    >>> round(sw.metrics.snr(clean, sw.signals.add_noise(clean, 6)))
    6
    """
    return clean + np.std(clean) * 10 ** (-check_number("snr", snr) / 20) * noise(len(clean), kind, seed=seed)


def _unit_time(n: int) -> Array:
    return np.arange(1, check_count("n", n) + 1) / n
