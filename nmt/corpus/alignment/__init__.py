"""From two documents that translate each other to pairs of sentences."""
