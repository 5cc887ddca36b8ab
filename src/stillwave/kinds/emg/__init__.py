"""The electrical activity of muscles."""

from stillwave.denoising.kind import DenoiseKind

DENOISE = DenoiseKind(
    name="emg",
    summary="removes hum, the heart, and movement below 15 Hz; keeps the activity",
    least_rate=200,
    job="stillwave.kinds.emg.method:Emg",
    hum=True,
    drift=15,
    continuum=True,
    names=r"(?i)(?<![a-z])s?emg",
)
