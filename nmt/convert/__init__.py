"""Export to CTranslate2 and transformers, import from transformers, and model cards."""
