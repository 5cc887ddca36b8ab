"""Speech."""

from stillwave.denoising.kind import DenoiseKind

DENOISE = DenoiseKind(
    name="speech",
    summary="removes the noise that goes on through the pauses, clatter, hum, and rumble below 40 Hz",
    least_rate=4000,
    job="stillwave.kinds.speech.method:Speech",
    hum=True,
    drift=40,
    noise="coloured",
)
