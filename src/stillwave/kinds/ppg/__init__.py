"""Pulse waves. `cancel` takes motion out of one, and protects the pulse by following it."""

from stillwave.core.kinds import Kind
from stillwave.denoising.kind import DenoiseKind

DENOISE = DenoiseKind(
    name="ppg",
    summary="removes hum, and drift below 0.3 Hz",
    least_rate=10,
    hum=True,
    drift=0.3,
    names=r"(?i)pleth|ppg|^bvp",
)
CANCEL = Kind(
    name="ppg",
    summary="takes the motion that accelerometers hear out of a pulse wave, and protects the pulse",
    least_rate=8,
    least_seconds=12,
    job="stillwave.kinds.ppg.method:PPG",
)
