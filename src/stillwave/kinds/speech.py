"""Speech."""

from stillwave.denoising.kind import DenoiseKind

DENOISE = DenoiseKind(
    name="speech",
    summary="removes coloured noise, hum, and rumble below 40 Hz",
    least_rate=4000,
    hum=True,
    drift=40,
    noise="coloured",
)
