"""Signal processing that knows nothing of verbs or containers."""
