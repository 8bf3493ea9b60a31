"""Normalisation, tokenisers and sentence splitting."""
