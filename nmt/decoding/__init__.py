"""Beam search with a key-value cache, and the Translator."""
