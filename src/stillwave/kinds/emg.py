"""The electrical activity of muscles."""

from stillwave.denoising.kind import DenoiseKind

DENOISE = DenoiseKind(
    name="emg",
    summary="removes hum, and movement below 15 Hz; keeps the activity",
    least_rate=200,
    hum=True,
    drift=15,
    continuum=True,
    names=r"(?i)(?<![a-z])s?emg",
)
