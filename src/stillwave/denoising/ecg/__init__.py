"""Cleans an ECG by what its beats have in common."""

from stillwave.denoising.ecg.method import ECG

__all__ = ["ECG"]
