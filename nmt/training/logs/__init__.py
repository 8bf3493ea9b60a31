"""What a run tells as it goes: its metrics, the files in its folder, the console, and W&B."""
