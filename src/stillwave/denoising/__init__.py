"""`denoise` and its methods. Each method class is reachable here by name, as `denoising.Wavelet`."""

from stillwave.denoising.table import KINDS, METHODS
from stillwave.denoising.verb import denoise

__all__ = ["KINDS", "METHODS", "denoise"]


def __getattr__(name: str) -> object:
    return METHODS.class_named(name)


def __dir__() -> list[str]:
    return [*__all__, *METHODS.class_names]
