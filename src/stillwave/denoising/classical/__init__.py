"""Single methods from the textbooks."""
