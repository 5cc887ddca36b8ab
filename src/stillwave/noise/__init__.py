"""What spoils a signal, measured and removed: the random floor, spikes, hum and drift."""
