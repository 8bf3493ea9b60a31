"""What searches for the translation: our Transformer, transformers or CTranslate2. Each is an Engine."""
