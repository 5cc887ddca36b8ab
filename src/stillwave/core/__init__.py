"""What all three verbs share: containers, checks, results, streams and saved state."""
