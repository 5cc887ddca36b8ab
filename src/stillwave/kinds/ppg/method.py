"""`cancel(kind="ppg")`: brings a pulse wave and its references to a low rate, and the interference back."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal
from scipy.ndimage import gaussian_filter1d

from stillwave.cancelling.auto import Auto
from stillwave.cancelling.frames import excerpt
from stillwave.cancelling.problem import CancelMethod, Problem, Solution
from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.core.parallel import in_threads
from stillwave.dsp.scaling import Scale, bridge, runs
from stillwave.kinds.ppg.model import SLOWEST, Windows
from stillwave.kinds.ppg.section import Split, split

_WORKING_RATE = 16.0  # hertz
_WINDOW = 8.0  # seconds
_SECTION = 192  # windows that are solved together, which bounds the memory
_EARLIEST, _LATEST = -0.25, 0.55  # seconds by which the motion may reach the pulse wave after the reference
_EDGES = (1.9, 3.6)  # hertz. The arm's swing, the step and its harmonics each get a path of their own size.
_STILL = 0.02  # the share of the record's liveliest power at which the wrist counts as half still
_NO_PULSE = "No regular pulse could be followed, so none was protected, and the ordinary method was used."


@dataclass(frozen=True)
class PPG(CancelMethod):
    """Takes motion out of a pulse wave, and protects the pulse by following it."""

    def estimate(self, problem: Problem) -> Solution:
        measured, delay = problem.measured, problem.delay or 0
        fs = measured.fs
        assert fs  # the kind has checked it
        if measured.x.dtype.kind == "c":
            raise InputError("x is complex, which no pulse wave is; leave out ", Option("kind"))
        every = max(round(fs / _WORKING_RATE), 1)
        rate, samples = fs / every, len(measured.x)
        x, unit = _lowered(measured.x, every, rate)
        lowered = [_lowered(row, every, rate, delay, samples) for row in measured.references]
        references, units = (np.array(column) for column in zip(*lowered, strict=True))
        lags = np.arange(round(_EARLIEST * rate), round(_LATEST * rate) + 1)
        places, lively = _windows(len(x), rate), _liveliness(references, rate)
        bands = [
            _lagged(band, lags) * np.sqrt(lively / len(lags) / len(band))[:, None] for band in _bands(references, rate)
        ]
        known, sections = problem.known[::every], np.array_split(places, -(-len(places) // _SECTION))

        def section(index: int) -> Split:
            at = sections[index]
            found = split(Windows(x[at], known[at], rate), [band[at] for band in bands], at / rate)
            progress.report("cancelling", (index + 1) / len(sections))
            return found

        found = in_threads(section, range(len(sections)))
        if not any(each.moved for each in found):
            return Solution.nothing(problem)
        if not any(each.beating for each in found):
            ordinary = Auto().estimate(problem)
            return replace(ordinary, notes=(_NO_PULSE, *ordinary.notes), events={"doubtful": np.array([[0, samples]])})
        # What the references do not explain is put down to motion only where the wrist is far from still.
        parts = [
            (each.motion + each.beating * lively[at] ** 3 * each.excess) * each.moved
            for each, at in zip(found, sections, strict=True)
        ]
        interference = _joined(np.concatenate(parts), places)
        doubtful = np.concatenate([each.doubtful | (not each.beating) for each in found])
        doubted = np.repeat(_joined(doubtful[:, None] * np.ones(places.shape), places) > 0.5, every)[:samples]
        low, high = np.percentile(np.concatenate([each.rates for each in found if each.beating]), (2, 98)).round()
        path = _mean_path(interference, references, lags, every) * unit / np.where(units > 0, units, np.inf)[:, None]
        return Solution(
            unit * signal.resample_poly(interference, every, 1)[:samples],
            path,
            delay + every * int(lags[0]),
            {"heart_rate": [float(low), float(high)]},
            (f"The pulse was followed between {low:.0f} and {high:.0f} beats a minute.",),
            {"doubtful": runs(doubted)},
        )


def _lowered(row: Array, every: int, rate: float, delay: int = 0, samples: int | None = None) -> tuple[Array, float]:
    """`row` at the working rate and unit power, without its baseline, and the unit."""
    scale = Scale.of(row)
    filled = bridge(scale.apply(row)).take(np.arange(samples or len(row)) - delay, mode="clip")
    slow = signal.resample_poly(filled, 1, every, window=("kaiser", 7.0), padtype="line")
    passed = signal.sosfiltfilt(
        signal.butter(2, SLOWEST, "high", fs=rate, output="sos"), slow, padtype="even", padlen=64
    )
    size = float(passed.std())
    return passed / (size or 1), size * scale.spread


def _windows(samples: int, rate: float) -> Array:
    """(windows, samples): the places of each window's samples. Four windows cover each."""
    length = round(_WINDOW * rate)
    starts = np.linspace(0, samples - length, 1 + round(4 * (samples - length) / length))
    return starts.astype(int)[:, None] + np.arange(length)


def _liveliness(references: Array, rate: float) -> Array:
    """For each sample, from 0 for a still wrist to 1."""
    level = gaussian_filter1d(np.square(references).mean(0), rate)
    return level / (level + _STILL * np.quantile(level, 0.95) + 1e-12)


def _bands(references: Array, rate: float) -> Array:
    below = [signal.sosfiltfilt(signal.butter(2, edge, fs=rate, output="sos"), references) for edge in _EDGES]
    return np.diff([0 * references, *below, references], axis=0)


def _lagged(rows: Array, lags: Array) -> Array:
    """(samples, rows times lags)."""
    wider = excerpt(rows.astype(np.float32), -lags[-1], rows.shape[1] - lags[0])
    return sliding_window_view(wider, len(lags), axis=1)[..., ::-1].transpose(1, 0, 2).reshape(rows.shape[1], -1)


def _joined(values: Array, places: Array) -> Array:
    """Windows overlapped and added."""
    taper = np.broadcast_to(np.hanning(places.shape[1] + 2)[1:-1], places.shape)
    return np.bincount(places.ravel(), (values * taper).ravel()) / np.bincount(places.ravel(), taper.ravel())


def _mean_path(interference: Array, references: Array, lags: Array, every: int) -> Array:
    """The fixed path that comes nearest to the `interference`, at the full rate."""
    lagged = _lagged(references, lags)
    gram = lagged.T @ lagged + 1e-3 * len(lagged) * np.eye(lagged.shape[1])
    taps = np.linalg.solve(gram, lagged.T @ interference).reshape(len(references), -1)
    return signal.resample_poly(taps, every, 1, axis=1) / every
