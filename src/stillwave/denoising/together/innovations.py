"""What one channel shows alone: gaps, which the others fill, and events and tones, which must stay where they are."""

import numpy as np
import scipy
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.dsp.robust import robust_deviation

_WIDTHS = (1, 4, 16, 64, 256)  # samples over which an event's energy is gathered
_SURE = 6  # deviations. Weaker events are left to the channel's remainder, and leak too little to matter.
_APART = 2  # times what is left of any other channel's score
_SWEEPS = 4
_AROUND_A_TONE = 64  # bins


def predictors(y: Array) -> Array:
    """The matrix that turns each row of `y` into what the other rows do not predict of it."""
    covariance = (y @ y.T).astype(float) / y.shape[1]
    # The ridge keeps a regression on many rows, or on exact copies, from fitting noise.
    precision = np.linalg.inv(covariance + np.eye(len(y)) * (0.05 + 4 * len(y) / y.shape[1]))
    return (precision / np.diag(precision)[:, None]).astype(np.float32)


def fill_in(y: Array, unknown: Array, innovation: Array) -> None:
    """Put into the `unknown` samples of `y` what the other rows predict there, plus noise of unit variance."""
    rows = np.flatnonzero(unknown.any(axis=1))
    places = {row: np.flatnonzero(unknown[row]) for row in rows}
    for _ in range(_SWEEPS):  # Gauss-Seidel, for rows whose gaps overlap
        for row, at in places.items():
            y[row, at] -= innovation[row] @ y[:, at]
    rng = np.random.default_rng(0)
    for row, at in places.items():
        y[row, at] += rng.standard_normal(len(at), np.float32)


def lone_events(y: Array, innovation: Array) -> Array:
    """True around the places where one row departs from what the others predict."""
    lone, sums = np.zeros(y.shape, bool), innovation @ y
    sums /= _deviations(sums)
    power, correlation = np.square(sums), _correlation(innovation)
    for width in _WIDTHS:
        if (count := y.shape[1] // width) < 16:
            break
        if width > 1:
            sums = sums[:, : 4 * count].reshape(len(y), count, 4) @ np.full(4, 0.5, np.float32)
            power = power[:, : 4 * count].reshape(len(y), count, 4) @ np.full(4, 0.25, np.float32)
        bumps = (sums + np.roll(sums, 1, axis=1)) * np.float32(0.5**0.5) if width > 1 else sums
        # Few sums give a rough deviation, which is therefore held above that of white noise.
        found = _outliers(bumps / np.maximum(_deviations(bumps), 1), correlation)
        if width >= 16:  # a burst of oscillation adds up to nothing, but shows in the power
            bursts = (np.sqrt(power / np.median(power, axis=1, keepdims=True)) - 1) * width**0.5
            found += _outliers(np.maximum(bursts, 0), np.eye(len(y)))
        for row, time in found:
            lone[row, max((time - 2) * width - 4, 0) : (time + 2) * width + 4] = True
            sums[:, time], power[:, time] = 0, 1  # or the wider views would find it again, and mark far more
    return lone


def lone_tones(y: Array, innovation: Array) -> dict[int, Array]:
    """For the rows that have any, the tones that the others do not predict."""
    size = fft.next_fast_len(y.shape[1], real=True)
    spectra = fft.rfft(innovation @ y, size, norm="ortho")
    power = np.square(np.abs(spectra))
    usual = np.median(power[:, :: size // 4096 + 1], axis=1, keepdims=True) / np.log(2)
    around = np.maximum(scipy.ndimage.uniform_filter1d(np.minimum(power, 6 * usual), _AROUND_A_TONE), usual)
    # Where a row's own spectrum is high over a band, it has a signal of its own there, and no tone.
    scores = spectra * np.sqrt(2 / (around + 1e-12)) * (around < 3 * usual)
    lines = np.zeros(spectra.shape, bool)
    for row, at in _outliers(scores, _correlation(innovation)):
        lines[row, max(at - 3, 0) : at + 4] = True
    rows = np.flatnonzero(lines.any(axis=1)).tolist()
    return {row: fft.irfft(spectra[row] * lines[row], size, norm="ortho")[: y.shape[1]] for row in rows}


def _correlation(innovation: Array) -> Array:
    """Of the rows' innovations."""
    return np.sign(innovation) * np.sqrt(np.abs(innovation * innovation.T))


def _outliers(scores: Array, correlation: Array) -> list[tuple[int, int]]:
    """The (row, column) of each large score that explains those of the other rows."""
    columns = np.flatnonzero(np.abs(scores).max(axis=0) > _SURE)
    rows = np.abs(scores[:, columns]).argmax(axis=0)
    largest = scores[rows, columns]
    alone = np.abs(scores[:, columns] - correlation[:, rows] * largest).max(axis=0) < np.abs(largest) / _APART
    return list(zip(rows[alone].tolist(), columns[alone].tolist(), strict=True))


def _deviations(rows: Array) -> Array:
    return robust_deviation(rows[:, :: rows.shape[1] // 2048 + 1], axis=1, keepdims=True) + 1e-12


def fading(lone: Array) -> Array:
    """1 within the stretches of `lone`, and falling to 0 just outside them."""
    return scipy.ndimage.uniform_filter1d(scipy.ndimage.maximum_filter1d(lone, 5).astype(np.float32), 5)
