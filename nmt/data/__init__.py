"""Sentence pairs in, batches out: the token store, the token-budget samplers and the loader."""
