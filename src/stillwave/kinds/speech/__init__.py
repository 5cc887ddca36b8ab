"""Speech."""

from stillwave.denoising.kind import DenoiseKind

DENOISE = DenoiseKind(
    name="speech",
    summary="removes the noise that goes on through the pauses, clatter, hum, and rumble below 40 Hz",
    least_rate=4000,
    stream="stillwave.kinds.speech.stream:SpeechStream",
    job="stillwave.kinds.speech.method:Speech",
    hum=True,
    drift=40,
    noise="coloured",
)
