"""The Transformer and its loss. Nothing here knows of files, ranks or text."""
