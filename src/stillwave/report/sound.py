"""The start of a panel's traces as sound that every browser plays."""

import base64
import io

import numpy as np

from stillwave.report.panels import Panel

_MP3_RATES = (8000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_HIGHEST_RATE = 192_000


def is_sound(panel: Panel) -> bool:
    return bool(panel.fs and _MP3_RATES[0] <= panel.fs <= _HIGHEST_RATE and len(panel.samples) >= panel.fs / 4)


def sounds(panel: Panel, seconds: float) -> dict[str, str]:
    """Each trace as the address of an MP3, since Safari plays no Vorbis. One gain serves all, so that they compare."""
    import soundfile
    from scipy import signal

    fs = round(panel.fs or 0)
    rate = next((rate for rate in _MP3_RATES if rate >= fs), _MP3_RATES[-1])
    rows = {}
    for name, trace in panel.traces().items():
        row = np.ma.masked_invalid(trace[: round(seconds * fs)].astype(float))
        row = (row - row.mean()).filled(0)
        rows[name] = row if rate == fs else signal.resample(row, len(row) * rate // fs)
    peak = max(np.abs(row).max() for row in rows.values()) or 1.0
    addresses = {}
    for name, row in rows.items():
        soundfile.write(buffer := io.BytesIO(), 0.9 / peak * row, rate, format="MP3", compression_level=0.3)
        addresses[name] = "data:audio/mpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
    return addresses
