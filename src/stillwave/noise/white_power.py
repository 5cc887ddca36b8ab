"""How much white noise a record certainly holds.

Any sampled spectrum levels off towards half the rate, as that of a random walk does, and that looks like a white floor.
So the spectrum is fitted with noise plus a signal that falls as a power law, and no more is removed than a lower
confidence bound of that noise allows. Rows are treated as one batch, in which none affects another.
"""

from functools import cache

import numpy as np
from scipy import fft, special

from stillwave.core.arrays import Array
from stillwave.dsp.robust import robust_deviation
from stillwave.dsp.stft import framed, hann

_BANDS, _ORDER, _FRAME = 24, 8, 32
_OUTLIER = 3.5  # deviations of the prediction error: an event, and no part of the steady spectrum
_TRIMMED = 2.5  # deviations above a level, beyond which a power holds signal
_ROUGHNESS = 0.05  # how well a law can be expected to hold in one band
_CONFIDENCE = 5.0  # in twice the log likelihood: the bound is too high about once in a hundred
_MOST_MISFIT = 5.0  # times the deviance that chance gives. A spectrum that fits worse follows no such law.
_LEAST_FALL = 15  # from its peak: a flatter spectrum is taken for noise
_CORE, _CROWDED = 0.25, 0.2  # so many normal steps are within this size; clearly more are a crowd
_TOO_TIGHT = 0.65  # of the noise's steps. Those of Laplace noise come out at 0.85.


def certain_power(rows: Array, expected: Array) -> Array:
    """The variance of the white noise in each row. The `expected` one stands, unless the row clearly has less."""
    n = rows.shape[1]
    powers, freedom = _steady_spectrum(rows)
    steady, passing = _lowest_level(powers, freedom), _lowest_level(_cells(rows), 2.0)
    # Under a signal that comes and goes, or sweeps, the noise shows in the cells of a spectrogram alone.
    hidden = passing < steady / 2 * np.exp(-3 * _TRIMMED / np.sqrt(n))
    level = np.where(hidden, passing, steady)
    level = np.where(expected < 2 * level, expected, level)
    level *= level > np.square(np.finfo(float).eps * np.ptp(rows, axis=1))  # less is rounding
    # Removing up to twice the true power does no harm.
    return np.where(hidden, level, np.minimum(level, 2 * _lower_bound(powers, freedom)))


def shares_in_steps(steps: Array) -> Array:
    """The share of a noise's amplitude that each row of `steps` allows: 1, or clearly less. Its own steps have size 1.

    Noise blurs every value, so a record's steps cannot crowd more tightly round zero than its own. Where they do, the
    noise is absent for a while, or a spectrum was mistaken for it: that of a bit stream, say.
    """
    m, shares = steps.shape[1], np.ones(len(steps))
    crowded = (np.abs(steps) < _CORE).sum(axis=1) > _CROWDED * m + 1.5 * np.sqrt(m)
    if crowded.any():
        sizes = np.abs(steps[crowded])
        step = np.where(sizes > 0, sizes, sizes.max()).min(axis=1, keepdims=True)
        sizes = np.where(sizes > 0, sizes, step / 2 * np.linspace(1, 0, m, endpoint=False))  # a converter hides less
        widths = np.sqrt(_lowest_level(np.square(sizes), 1.0))
        shares[crowded] = np.where(widths < _TOO_TIGHT * np.exp(-_TRIMMED / np.sqrt(m)), widths, 1)
    return shares


def _steady_spectrum(rows: Array) -> tuple[Array, Array]:
    """The power in each band but the lowest, and its degrees of freedom, by robust prewhitening.

    Linear prediction takes out what is loud, so that it cannot leak, and leaves each event as a few outliers.
    """
    order = min(rows.shape[1] // _ORDER, _ORDER)
    m = fft.prev_fast_len(rows.shape[1] - order, real=True) if rows.shape[1] > _BANDS**2 else rows.shape[1] - order
    lagged, steps = np.ones((len(rows), order + 2, m)), np.abs(rows[:, 1:] - rows[:, :-1])
    lagged[:, :-1] = framed(rows, m, 1)[:, order::-1]
    least = np.where(steps > 0, steps, np.inf).min(axis=1, keepdims=True) / 2  # a converter's steps are no events

    def usual(errors: Array) -> Array:
        return np.abs(errors) <= _OUTLIER * np.maximum(robust_deviation(errors, 1)[:, None], least)

    kept, taps = usual(lagged[:, 0] - 2 * lagged[:, 1] + lagged[:, 2]), np.ones((len(rows), order + 2))
    for _ in range(2):
        moments = (lagged * kept[:, None]) @ lagged.swapaxes(1, 2)
        moments += np.finfo(float).eps * moments.trace(0, 1, 2)[:, None, None] * np.eye(order + 2)
        taps[:, 1:] = -np.linalg.solve(moments[:, 1:, 1:], moments[:, 1:, :1])[..., 0]
        errors = (taps[:, None] @ lagged)[:, 0]
        kept = usual(errors)
    bands = min(m, _BANDS)
    grid, edges = min(m, bands**2), np.arange(1, bands)  # a gain is smooth, so a coarse grid gives its mean in a band
    gains = np.square(np.abs(fft.rfft(taps[:, :-1], 2 * grid)[:, :grid]))
    gain, squares = np.add.reduceat([gains, np.square(gains)], edges * grid // bands, axis=2) * (m / grid)
    power = np.add.reduceat(np.square(fft.dct(errors * kept, norm="ortho")), edges * m // bands, axis=1)
    power *= m / kept.sum(axis=1, keepdims=True)
    return power / gain + np.finfo(float).tiny, 1 / (squares / gain**2 + _ROUGHNESS**2 / 2)


def _cells(rows: Array) -> Array:
    """The power in each cell of a spectrogram, under a window that hardly leaks."""
    window = hann(min(_FRAME, rows.shape[1] // 2)).astype(float) ** 2
    frames = framed(rows, len(window), len(window) // 3)
    return np.square(np.abs(fft.rfft(frames * (window / (window @ window) ** 0.5))[..., 2:-1])).reshape(len(rows), -1)


def _lowest_level(powers: Array, freedom: Array | float) -> Array:
    """The mean of those `powers` in each row that hold noise alone, and so are chi-squares of such `freedom`."""
    half, rank = np.atleast_2d(freedom) / 2, powers.shape[1] // 4
    typical, reach = half.mean(axis=1, keepdims=True), 1 + _TRIMMED / np.sqrt(half)
    level = np.partition(powers, rank)[:, rank, None] * typical / special.gammaincinv(typical, 1 / 4)
    trimmed = special.gammainc(half + 1, reach * half) / special.gammainc(half, reach * half)  # what is left of a mean
    reached, weighted, expected = powers / reach, half * powers, half * trimmed
    for _ in range(6):
        kept = reached <= level
        level = (np.vecdot(kept, weighted) / (kept * expected).sum(axis=1))[:, None]
    return level[:, 0]


def _lower_bound(powers: Array, freedom: Array) -> Array:
    """The least noise of any law with about the best likelihood, which is Whittle's. Infinite if none fits."""
    inverses, logs, shares = _laws(powers.shape[1] + 1)
    total = freedom.sum(axis=1, keepdims=True)
    scales = (freedom * powers) @ inverses / total
    deviances = total * np.log(scales) + freedom @ logs - np.vecdot(freedom, np.log(powers))[:, None]
    best = deviances.min(axis=1, keepdims=True)
    bound = np.where(deviances < best + _CONFIDENCE, scales * shares, np.inf).min(axis=1)
    return np.where(best[:, 0] < _MOST_MISFIT * powers.shape[1], bound, np.inf)


@cache
def _laws(bands: int) -> tuple[Array, Array, Array]:
    """Of spectra that are noise plus signal: their inverses and logs in each band, and the noise's share at the lowest.

    The signal falls as a power of the distance from a knee, as random walks do, or from a resonance.
    """
    angle = np.pi * (np.arange(bands * _ORDER) + 0.5) / (bands * _ORDER)

    def pole(radius: float, at: float) -> Array:
        return 1 / (1 + radius**2 - 2 * radius * np.cos(angle - at))

    shapes = [pole(radius, 0) ** power for radius in (1, 0.9, 0.75, 0.6) for power in (0.7, 1, 1.4, 2, 3, 5)]
    shapes += [pole(radius, at) * pole(radius, -at) for radius in (0.97, 0.85) for at in angle[_ORDER // 2 :: _ORDER]]
    signals = np.array([shape / shape.min() for shape in shapes if shape.max() > _LEAST_FALL * shape.min()])
    shares = 1 - np.r_[np.linspace(1, 0.2, _ORDER), np.geomspace(0.1, 1e-9, 14), 0]
    spectra = shares[:, None] + (1 - shares[:, None]) * signals[:, None]
    inverses = (1 / spectra).reshape(-1, bands, _ORDER).mean(axis=2).T[1:].copy()
    return inverses, -np.log(inverses), np.tile(shares, len(signals))
