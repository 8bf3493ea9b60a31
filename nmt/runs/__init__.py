"""A run's folder: its record, logs and summary. Nothing here imports torch."""
