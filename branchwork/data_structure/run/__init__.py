"""A run: its events, its state, and the fold that makes the one from the others."""
