"""The methods that `denoise` knows by name."""

from stillwave.core.methods import MethodTable
from stillwave.denoising.method import adopt

METHODS = MethodTable(
    "denoise",
    {
        "auto": "stillwave.denoising.auto:Auto",
        "ecg": "stillwave.denoising.ecg.method:ECG",
        "rbf": "stillwave.denoising.rbf:RBF",
        "wavelet": "stillwave.denoising.wavelet:Wavelet",
        "spectral": "stillwave.denoising.spectral:Spectral",
        "tv": "stillwave.denoising.tv:TotalVariation",
        "smooth": "stillwave.denoising.smooth:Smooth",
        "rbf-nlms": "stillwave.denoising.published.hos_rbf:RBFNLMS",
        "hos-rbf": "stillwave.denoising.published.hos_rbf:HOSRBF",
        "hos-pulse": "stillwave.denoising.published.pulse:HOSPulse",
        "fir-mlp": "stillwave.denoising.published.fir_mlp:FIRMLP",
        "pcnn": "stillwave.denoising.published.pcnn:PCNN",
        "pcnn-steps": "stillwave.denoising.published.pcnn:PCNNSteps",
        "pcnn-spikes": "stillwave.denoising.published.pcnn:PCNNSpikes",
    },
    adopt,
)
