"""The default denoiser and its parts."""
