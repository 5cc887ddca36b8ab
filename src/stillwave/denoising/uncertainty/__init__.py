"""What a result works out on first use: its noise, errors, intervals and derivatives."""
