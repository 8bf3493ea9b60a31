"""Export to CTranslate2 and transformers, with a model card."""
