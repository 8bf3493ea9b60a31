"""A page for trying a model, and a JSON API in LibreTranslate's shape."""
