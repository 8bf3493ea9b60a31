"""Tokens in, tokens out: the key-value cache, beam search, sampling and scoring."""
