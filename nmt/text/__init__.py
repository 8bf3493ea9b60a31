"""Normalization, tokenizers, sentence splitting and languages."""
