"""Text in, text out: the Translator, and the engine that the commands share with it."""
