"""Small networks in plain NumPy, and their training."""
