"""Reads and writes recordings. The end of a file's name decides its format."""

from stillwave.io.files import read, write

__all__ = ["read", "write"]
