"""What one channel shows alone: gaps, which the others fill, and events and tones, which must stay where they are."""

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.denoising.together.audit import lost_in_rows
from stillwave.dsp.stft import hann, periodograms

_SWEEPS = 4
_FRAME = 64  # of the spectrum by which an innovation is whitened: coarse, so that a tone still stands out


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


def lone_signals(y: Array, innovation: Array) -> dict[int, Array]:
    """For the rows that have any, the events and tones that the others do not predict."""
    unpredicted, n = innovation @ y, y.shape[1]
    frame = min(_FRAME, n // 8)
    coarse = [np.median(periodograms(row, hann(frame), min(2 * n // frame, 256)), axis=0) for row in unpredicted]
    levels = np.sqrt([np.interp(np.arange(n) / n / 2, fft.rfftfreq(frame), row / np.log(2)) for row in coarse]) + 1e-6
    levels = np.maximum(levels, np.median(levels, axis=1, keepdims=True)).astype(np.float32)
    white = fft.idct(fft.dct(unpredicted) / levels).astype(np.float32)
    found = lost_in_rows(white, trains=False)  # first, or part of an event might be taken for a train
    found += lost_in_rows(white - found)
    correlation, lone = np.sign(innovation) * np.sqrt(np.abs(innovation * innovation.T)), {}
    rows = np.flatnonzero(found.any(axis=1)).tolist()
    # What shows in nearly all rows is shared, or else so strong that each row's own cleaning undoes its leak.
    for row in rows if len(rows) < len(y) - 1 else ():
        # A lone event explains what the other rows' innovations show of it. One that all rows share does not.
        scores = white @ found[row]
        unexplained = np.square(scores - correlation[row] * scores[row]).max()
        if np.abs(scores).argmax() == row and unexplained < scores[row] ** 2 / 2:
            lone[row] = fft.idct(fft.dct(found[row]) * levels[row])
    return lone
