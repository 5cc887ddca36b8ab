"""Says how much `cancel` took out, and from where."""

from collections.abc import Sequence

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.containers import Signals
from stillwave.data.results import Removal
from stillwave.data.units import hertz_unit
from stillwave.dsp.scaling import Scale
from stillwave.dsp.stft import hann, periodograms

UNEXPLAINED = "The reference explains nothing of x, which is returned unchanged."
_NOTICEABLE = 0.05  # dB
_BULK = (0.1, 0.9)  # the quantiles of the removed power that bound its band
_FRAME, _MOST_FRAMES = 4096, 64


def reduction(before: Array, after: Array) -> float:
    """How far the level fell, in dB."""
    was, now = Scale.of(before).spread, Scale.of(after).spread
    return round(float(20 * np.log10(was / max(now, 1e-15 * was))), 2) if was else 0.0


def summarise(signals: Signals, removals: Sequence[Removal]) -> str:
    """With several channels, the one whose level fell most stands for them."""
    helped = [i for i, removal in enumerate(removals) if removal.ok]
    if not helped:
        return f"Nothing was gained. {UNEXPLAINED}"
    most = max(helped, key=lambda i: removals[i].settings["reduction_db"])
    row, removed, fall = signals.rows[most], removals[most].removed, removals[most].settings["reduction_db"]
    if fall >= _NOTICEABLE:
        said = f"The level fell by {fall:.1f} dB"
    else:
        share = (Scale.of(removed).spread / Scale.of(row).spread) ** 2
        said = f"Next to nothing was gained: the level did not fall, and {100 * share:.2g}% of the power went"
    if len(removals) > 1:
        said += f" in channel {signals.names[most]}, the best of the {len(helped)} of {len(removals)} that were changed"
    return f"{said}{_band(removed, signals.rates[most])}."


def _band(removed: Array, fs: float | None) -> str:
    if removed.dtype.kind == "c":
        return ""
    scaled, size = np.nan_to_num(Scale.of(removed).apply(removed)), min(len(removed), _FRAME)
    spectrum = periodograms(scaled, hann(size), min(2 * len(removed) // size, _MOST_FRAMES)).sum(0).cumsum()
    unit, name = hertz_unit(fs / 2) if fs else (1, "cycles a sample")
    edges = np.searchsorted(spectrum, np.multiply(_BULK, spectrum[-1])) * (fs or 1) / size / unit
    low, high = (np.format_float_positional(edge, 2, fractional=False, trim="-") for edge in edges)
    return f"; what went lies mostly {f'near {low}' if low == high else f'between {low} and {high}'} {name}"
