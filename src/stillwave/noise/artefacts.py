"""Faults that show only among channels that should be alike, as an EEG's are: bad channels, and movements."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.notes import listing
from stillwave.data.containers import Signals
from stillwave.dsp.robust import robust_deviation
from stillwave.dsp.scaling import Scale, bridge, runs
from stillwave.dsp.smoothing import running_mean
from stillwave.noise.drift import drift_wave

_HIGHEST = 20  # hertz. Above lie hum and muscle, and below 1 Hz drift, which differ among good electrodes too.
_FASTEST = 5000  # hertz: the rate of an EEG, at most
_BLOCKS_A_SECOND = 4
_UNLIKE = 5  # times the usual size


@dataclass(frozen=True, eq=False)
class Artefacts:
    channels: Array
    """True for each channel that is flat, or far larger or smaller than the others."""
    samples: Array
    """True where most channels are far larger than usual for about a second, which is longer than a blink."""
    fs: float

    @classmethod
    def find(cls, rows: Sequence[Array], fs: float) -> "Artefacts":
        block = max(round(fs / _BLOCKS_A_SECOND), 1)
        sizes = np.array([_block_sizes(np.asarray(row), fs, block) for row in rows])
        # A recorder that was off for most of the time must not set the usual size.
        usual = np.array([np.median(row[row >= row.mean() / _UNLIKE**4]) for row in sizes])
        odd = (usual > _UNLIKE * np.median(usual)) | (usual < np.median(usual) / _UNLIKE**2)
        growth = np.median(sizes / np.where(usual > 0, usual, np.inf)[:, None], axis=0)
        loud = running_mean(np.log(np.maximum(growth, 1)), _BLOCKS_A_SECOND + 1) > np.log(_UNLIKE)
        return cls(odd & (len(rows) > 2), np.repeat(loud, block)[: len(rows[0])], fs)

    def described(self, names: Sequence[str]) -> list[str]:
        """A sentence for each sort that was found."""
        bad = [repr(name) for name, odd in zip(names, self.channels, strict=True) if odd]
        spans = [f"{start:.1f} to {stop:.1f} s" for start, stop in runs(self.samples) / self.fs]
        found = {"These channels look bad, by their size": bad, "Most channels are far larger than usual": spans}
        return [f"{what}: {listing(which)}." for what, which in found.items() if which]


def artefact_notes(signals: Signals) -> list[str]:
    """For `inspect`, on the most channels of one type, unit and rate that could be an EEG's."""
    alike: dict[object, list[int]] = {}
    for i, (row, fs) in enumerate(zip(signals.rows, signals.rates, strict=True)):
        volts = signals.units[i][-1:] in ("V", "") and np.isrealobj(row)
        if volts and fs and 2 * _HIGHEST < fs <= min(_FASTEST, len(row)):
            alike.setdefault((*signals.types[i : i + 1], signals.units[i], fs, len(row)), []).append(i)
    members = max(alike.values(), key=len, default=[])
    if len(members) <= 2:
        return []
    found = Artefacts.find([signals.rows[i] for i in members], signals.rates[members[0]] or 1)
    if np.count_nonzero(found.channels) > max(len(members) / _UNLIKE, 1):  # they are sensors of several sorts
        return []
    return [
        f"If this is EEG, {note[0].lower()}{note[1:]}" for note in found.described([signals.names[i] for i in members])
    ]


def _block_sizes(row: Array, fs: float, block: int) -> Array:
    scale = Scale.of(row)
    row = bridge(scale.apply(row))
    waves = np.pad(drift_wave(row, fs, _HIGHEST) - drift_wave(row, fs, 1), (0, -len(row) % block), "reflect")
    return scale.spread * robust_deviation(waves.reshape(-1, block), axis=1)
