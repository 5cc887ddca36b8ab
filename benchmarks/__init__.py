"""Stillwave against its peers. `make bench` runs them all."""
