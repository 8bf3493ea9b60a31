"""From a corpus to batches: readers, cleaning, the token store, samplers."""
