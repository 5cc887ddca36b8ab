"""EDF, EDF+, BDF and BDF+."""

from stillwave.io.edf.reading import read
from stillwave.io.edf.writing import write

__all__ = ["read", "write"]
