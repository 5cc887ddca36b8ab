"""Denoising block by block."""
