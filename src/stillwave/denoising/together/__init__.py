"""Lets channels help one another: what they share is cleaned once, with the noise of all of them averaged."""

from stillwave.denoising.together.cleaning import clean_together, share_a_signal

__all__ = ["clean_together", "share_a_signal"]
