"""Spectra and chromatograms: peaks on a baseline."""

from stillwave.denoising.kind import DenoiseKind

DENOISE = DenoiseKind(
    name="spectrum",
    summary="removes cosmic-ray spikes; takes drift to mean the baseline; needs no rate",
    widest_spike=6,
    counts=True,
    baseline=True,
    advise=False,
    names="(?i)raman",
)
