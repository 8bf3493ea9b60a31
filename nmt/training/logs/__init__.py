"""Logging a run: its metrics, the files in its folder, the console, and W&B."""
