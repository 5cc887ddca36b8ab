"""`inspect`: what spoils each channel, and the options of `denoise` that would treat it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.notes import Option
from stillwave.data.containers import Names, NaValues, unpack
from stillwave.data.defects import clipped_samples
from stillwave.dsp.scaling import Scale, bridge, runs
from stillwave.noise.artefacts import artefact_notes
from stillwave.noise.bursts import burst_levels
from stillwave.noise.counts import Counts, evened
from stillwave.noise.drift import NOTABLE_DRIFT, drift_share
from stillwave.noise.floor import NOTABLE_FLOOR, SHORTEST
from stillwave.noise.hum import find_hum
from stillwave.noise.measurement import Noise
from stillwave.noise.pauses import noise_in_pauses
from stillwave.noise.spikes import NARROW, find_spikes

_LOUD, _SHORTEST_BURST = 3, 24  # times the quiet level; samples
_CLEARLY_MORE = 1.05  # times the power of the noise, which is itself known only to some per cent
_COUNTED = {
    "spikes": "spikes",
    "wide_spikes": "wide spikes",
    "bursts": "bursts (they may be events)",
    "gaps": "missing",
    "codes": 'of them coded "no reading"',
    "clipped": "clipped",
}


@dataclass(frozen=True)
class ChannelFindings:
    name: str
    fs: float | None
    samples: int
    gaps: int
    """How many samples are missing."""
    noise: float = 0.0
    """The root mean square of the noise that goes by default, in the channel's units."""
    colour: str = "none"
    """White, band-limited, pink, falling, rising, background or counts, and ", changing" if the level is unsteady."""
    snr: float | None = None
    """In dB, against the random noise. None where there is no noise, or nothing else."""
    hum: float | None = None
    """The mains frequency in hertz, where hum was found. That takes a rate."""
    drift: float | None = None
    """The share of the variance that is slower than 0.5 Hz, or than fs/200 if that is less. That takes a rate."""
    spikes: int = 0
    clipped: int = 0
    """How many samples sit on a rail."""
    codes: int = 0
    """How many of the gaps held a code for "no reading"."""
    wide_spikes: int = 0
    """How many spikes are over two samples wide."""
    bursts: int = 0
    """How many short stretches are far noisier than the rest. They may be events."""
    gain: float | None = None
    """The size of one count, where the noise is that of counting."""
    coloured: bool = False
    """Whether a coloured floor lies above the white one. It may be the signal."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The keywords of `denoise` that treat what was found. White noise and counts need none."""

    def described(self) -> str:
        """The findings in words."""
        noise = f"{'counting' if self.gain else self.colour} noise of {self.noise:.3g}"
        found = [noise + " (it may be the signal)" * self.coloured if self.noise else "no noise"]
        found += [f"SNR {self.snr:.1f} dB"] if self.snr is not None else []
        found += [f"{self.hum:g} Hz hum"] if self.hum else []
        found += [f"{self.drift:.0%} drift"] if "drift" in self.options else []
        found += [f"{count:,} {what}" for name, what in _COUNTED.items() if (count := getattr(self, name))]
        return "; ".join(found)

    def __str__(self) -> str:
        in_hertz = ["fs"] * bool({"hum", "drift", "kind"} & set(self.options))
        arguments = ["x", *in_hertz, *(str(Option(*option)) for option in self.options.items())]
        return f"{self.name}: {self.described()} -> denoise({', '.join(arguments)})"


@dataclass(frozen=True)
class Inspection:
    channels: tuple[ChannelFindings, ...]
    notes: tuple[str, ...] = ()
    schema: Mapping[str, str] = field(default_factory=dict)
    """Of a table, what each column was taken for."""

    def __str__(self) -> str:
        columns = ", ".join(f"{title} ({role})" for title, role in self.schema.items())
        return "\n".join([*[f"Columns: {columns}."] * bool(columns), *map(str, self.channels), *self.notes])


def inspect(
    x: Any,
    fs: float | None = None,
    *,
    channels: Iterable[str | int] | None = None,
    axis: int | str | None = None,
    time: str | None = None,
    by: Names = None,
    na_values: NaValues = None,
) -> Inspection:
    """Measure the noise and name its sort, and find hum, drift, spikes, gaps and clipping of each channel of `x`.

    A complex channel is reported as its real and its imaginary part.

    Parameters
    ----------
    x, fs, channels, axis, time, by, na_values
        As in `denoise`. Hum and drift are measured only where the rate is known.

    Returns
    -------
    Inspection
        `channels` holds the findings. Printed, it gives a line for each, with the call that would treat it.

    Examples
    --------
    >>> sw.inspect(sw.signals.add_noise(sw.signals.ecg(), 5), 360).channels[0].colour
    'white'
    """
    signals, found = unpack(x, fs, axis, time=time, by=by, na_values=na_values).chosen(channels), []
    for i, (name, row, rate) in enumerate(zip(signals.names, signals.rows, signals.rates, strict=True)):
        parts = {f"{name} (real)": row.real, f"{name} (imaginary)": row.imag} if np.iscomplexobj(row) else {name: row}
        codes = int(signals.codes[i].sum()) if i in signals.codes else 0
        found += [replace(_findings(label, part, rate), codes=codes) for label, part in parts.items()]
        progress.report("Inspecting", (i + 1) / len(signals.rows))
    return Inspection(tuple(found), (*signals.notes, *artefact_notes(signals)), signals.schema)


def _findings(name: str, row: Array, fs: float | None) -> ChannelFindings:
    missing, scale = np.isnan(row), Scale.of(row)
    gaps = int(missing.sum())
    if len(row) - gaps < SHORTEST or not scale.spread:
        return ChannelFindings(name, fs, len(row), gaps)
    given, counts = bridge(scale.apply(row)), Counts.found_in(row)
    found = find_spikes(evened(counts.number(bridge(row))) if counts else given, float(bool(counts)), plain=True)
    x, wide_spikes = given if counts else found.mended, int(np.count_nonzero(found.widths > NARROW))
    spikes = len(found.widths) - wide_spikes
    noise = Noise.measure(x, missing)
    live = x if noise.dead.all() else x[noise.kept][~noise.dead]
    power, colour, variance = noise.deviation**2, noise.typical.colour, live.var()
    bursts, coloured = 0 if counts else count_bursts(live), noise.typical.kept and not counts
    least = max(2 * power, NOTABLE_FLOOR * variance)
    if counts:
        power, colour = counts.gain * (scale.offset.real - counts.dark) / scale.spread**2, "counts"
    elif coloured and (floor := Noise.measure(x, missing, named="coloured").typical).deviation ** 2 > least:
        power, colour = floor.deviation**2, floor.colour
    else:
        coloured = False
    paused = noise_in_pauses(live, fs) * variance if fs and not counts else 0
    if spoken := paused > 2 * power:
        power, colour, coloured = paused, "background", True
    colour = colour + ", changing" * (not noise.steady and not counts) if power else "none"
    snr = float(10 * np.log10(variance / power - 1)) if power and variance > _CLEARLY_MORE * power else None
    hum, drift = (find_hum(x, fs), drift_share(x, fs)) if fs else (None, None)
    wanted = {
        "hum": hum is not None,
        "drift": (drift or 0) > NOTABLE_DRIFT,
        "kind": "speech" if spoken else None,
        "noise": None if spoken else "bursts" if bursts else "coloured" if coloured else None,
        "spikes": bool(spikes or (wide_spikes and not bursts)),
    }
    return ChannelFindings(
        name, fs, len(row), gaps, power**0.5 * scale.spread, colour, snr, float(hum.mains) if hum else None, drift,
        spikes, int(clipped_samples(row).sum()), 0, wide_spikes, bursts, counts.gain if counts else None, coloured,
        {option: value for option, value in wanted.items() if value},
    )  # fmt: skip


def count_bursts(x: Array) -> int:
    """Loud stretches whose steps are as large as white noise would make them. Those of a beat or a voice are larger."""
    if len(x) < SHORTEST:
        return 0
    levels, quiet = burst_levels(x, np.ones(len(x), bool))
    loud = [(start, stop) for start, stop in runs(levels > _LOUD * quiet) if stop - start >= _SHORTEST_BURST]
    ratios = np.array([np.diff(x[a:b]).var() / (2 * np.mean(levels[a:b] ** 2)) for a, b in loud])
    white = int(np.count_nonzero((ratios > 0.75) & (ratios < 1.5)))
    return white if 2 * white > len(loud) and np.mean(levels > quiet) < 0.4 else 0
