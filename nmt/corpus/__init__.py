"""Text in, clean sentence pairs out. Nothing here imports torch."""
