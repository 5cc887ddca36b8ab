"""Blinks and other artefacts out of raw EEG."""
