"""The denoisers of three papers, and our variants of them. docs/papers.md says how they fare."""
