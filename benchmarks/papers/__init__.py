"""The experiments of the five papers. `make papers` runs them."""
