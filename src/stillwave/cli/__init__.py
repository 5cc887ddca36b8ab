"""The command line. Its modules import NumPy and the verbs only when a command runs, so that help is quick."""

from stillwave.cli.app import main

__all__ = ["main"]
