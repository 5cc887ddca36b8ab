"""The vibration of machines."""

from stillwave.denoising.kind import DenoiseKind

DENOISE = DenoiseKind(
    name="vibration",
    summary="keeps tones, impacts, their fault lines and the coloured background",
    least_rate=1,
    continuum=True,
    fault_lines=True,
    names="(?i)vibration",
)
