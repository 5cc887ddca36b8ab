"""`denoise` and its methods. Each method class is reachable here by name, as `denoising.Wavelet`."""

from stillwave.denoising.table import METHODS
from stillwave.denoising.verb import denoise

__all__ = ["METHODS", "denoise"]


def __getattr__(name: str) -> object:
    return METHODS.class_named(name)
