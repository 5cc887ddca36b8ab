"""What happens to a channel on its way to a method and back. `plan.py` is the outermost stage."""
