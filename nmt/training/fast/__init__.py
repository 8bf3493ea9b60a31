"""A faster copy of the plain step. It runs only where check.py finds that both give the same updates."""
