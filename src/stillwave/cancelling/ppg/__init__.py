"""Takes motion out of a pulse wave, and protects the pulse by following it."""
