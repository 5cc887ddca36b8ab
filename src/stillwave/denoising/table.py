"""The methods that `denoise` knows by name."""

from stillwave.core.methods import MethodTable

METHODS = MethodTable(
    "denoise",
    {
        "auto": "stillwave.denoising.auto:Auto",
        "rbf": "stillwave.denoising.rbf:RBF",
        "wavelet": "stillwave.denoising.wavelet:Wavelet",
        "spectral": "stillwave.denoising.spectral:Spectral",
        "tv": "stillwave.denoising.tv:TotalVariation",
        "smooth": "stillwave.denoising.smooth:Smooth",
    },
)
