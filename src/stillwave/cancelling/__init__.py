"""`cancel`, which takes out of a whole record what a reference explains."""

from stillwave.cancelling.auto import Auto
from stillwave.cancelling.result import Cancelled
from stillwave.cancelling.table import KINDS, METHODS
from stillwave.cancelling.verb import cancel

__all__ = ["KINDS", "METHODS", "Auto", "Cancelled", "cancel"]
