"""Moved to `stillwave.data.arrow`."""

from stillwave.data.arrow import scalar

__all__ = ["scalar"]
