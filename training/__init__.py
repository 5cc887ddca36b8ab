"""Rebuilds every shipped weight file from generated signals."""
