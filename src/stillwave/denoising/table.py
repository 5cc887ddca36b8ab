"""The methods and kinds that `denoise` knows by name."""

from stillwave.core.kinds import KindTable
from stillwave.core.methods import MethodTable
from stillwave.denoising.kind import DenoiseKind
from stillwave.denoising.method import adopt

KINDS = KindTable[DenoiseKind]("denoise", ("ecg", "ppg", "eeg", "emg", "speech", "vibration", "spectrum"))
METHODS = MethodTable(
    "denoise",
    {
        "auto": "stillwave.denoising.auto.method:Auto",
        "ecg": "stillwave.kinds.ecg.method:ECG",
        "rbf": "stillwave.denoising.classical.rbf:RBF",
        "wavelet": "stillwave.denoising.classical.wavelet:Wavelet",
        "spectral": "stillwave.denoising.classical.spectral:Spectral",
        "tv": "stillwave.denoising.classical.tv:TotalVariation",
        "smooth": "stillwave.denoising.classical.smooth:Smooth",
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
