"""`inspect`: what spoils each channel, and the options of `denoise` that would treat it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.containers import unpack
from stillwave.core.defects import clipped_samples
from stillwave.core.scaling import Scale, bridge
from stillwave.noise.floor import SHORTEST
from stillwave.noise.hum import find_hum
from stillwave.noise.measurement import Noise
from stillwave.noise.spikes import repair_spikes
from stillwave.noise.trend import NOTABLE_DRIFT, drift_share

_CLEARLY_MORE = 1.05  # times the power of the noise, which is itself known only to some per cent


@dataclass(frozen=True)
class ChannelFindings:
    name: str
    fs: float | None
    samples: int
    gaps: int
    """How many samples are missing."""
    noise: float = 0.0
    """The root mean square of the random noise, in the channel's units."""
    colour: str = "none"
    """White, falling, rising or band-limited, followed by ", changing" where the level is not steady."""
    snr: float | None = None
    """In dB, against the random noise. None where there is no noise, or nothing else."""
    hum: float | None = None
    """The mains frequency in hertz, where hum was found. That takes a rate."""
    drift: float | None = None
    """The share of the variance that is slower than 0.5 Hz, or than fs/200 if that is less. That takes a rate."""
    spikes: int = 0
    clipped: int = 0
    """How many samples sit on a rail."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The keywords of `denoise` that treat what was found. Random noise and spikes need none."""


@dataclass(frozen=True)
class Inspection:
    channels: tuple[ChannelFindings, ...]

    def __str__(self) -> str:
        return "\n".join(map(_line, self.channels))


def inspect(
    x: Any, fs: float | None = None, *, channels: Iterable[str | int] | None = None, axis: int | None = None
) -> Inspection:
    """Measure the noise level and colour, hum, drift, spikes, gaps and clipping of each channel of `x`.

    A complex channel is reported as its real and its imaginary part.

    Parameters
    ----------
    x, fs, channels, axis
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
    signals, found = unpack(x, fs, axis).chosen(channels), []
    for i, (name, row, rate) in enumerate(zip(signals.names, signals.rows, signals.rates, strict=True)):
        parts = {f"{name} (real)": row.real, f"{name} (imaginary)": row.imag} if np.iscomplexobj(row) else {name: row}
        found += [_findings(label, part, rate) for label, part in parts.items()]
        progress.report("Inspecting", (i + 1) / len(signals.rows))
    return Inspection(tuple(found))


def _findings(name: str, row: Array, fs: float | None) -> ChannelFindings:
    missing, scale = np.isnan(row), Scale.of(row)
    gaps = int(missing.sum())
    if len(row) - gaps < SHORTEST or not scale.spread:
        return ChannelFindings(name, fs, len(row), gaps)
    x, spikes = repair_spikes(bridge(scale.apply(row)))
    noise = Noise.measure(x, missing)
    power, colour, snr = noise.deviation**2, "none", None
    if power:
        colour, variance = noise.typical.colour + ", changing" * (not noise.steady), x[noise.kept][~noise.dead].var()
        snr = float(10 * np.log10(variance / power - 1)) if variance > _CLEARLY_MORE * power else None
    hum = find_hum(x, fs) if fs else None
    drift = drift_share(x, fs) if fs else None
    wanted = {"hum": hum is not None, "drift": (drift or 0) > NOTABLE_DRIFT}
    return ChannelFindings(
        name, fs, len(row), gaps, power**0.5 * scale.spread, colour, snr, float(hum.mains) if hum else None, drift,
        len(spikes), int(clipped_samples(row).sum()), {option: True for option, needed in wanted.items() if needed},
    )  # fmt: skip


def _line(c: ChannelFindings) -> str:
    found = [f"{c.colour} noise of {c.noise:.3g}" if c.noise else "no noise"]
    found += [f"SNR {c.snr:.1f} dB"] if c.snr is not None else []
    found += [f"{c.hum:g} Hz hum"] if c.hum else []
    found += [f"{c.drift:.0%} drift"] if "drift" in c.options else []
    found += [
        f"{count:,} {what}"
        for count, what in ((c.spikes, "spikes"), (c.gaps, "missing"), (c.clipped, "clipped"))
        if count
    ]
    arguments = ["x", "fs", *(f"{option}=True" for option in c.options)] if c.options else ["x"]
    return f"{c.name}: {'; '.join(found)} -> denoise({', '.join(arguments)})"
