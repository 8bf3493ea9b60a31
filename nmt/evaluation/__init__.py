"""BLEU and chrF++."""
