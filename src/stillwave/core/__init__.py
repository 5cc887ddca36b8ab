"""What every part shares: methods, kinds, streams, errors, saved state and threads."""
