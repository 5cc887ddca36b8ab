"""Figures of a result, and a page that holds them and works offline."""

from stillwave.report.figures import plot
from stillwave.report.page import render, save

__all__ = ["plot", "render", "save"]
