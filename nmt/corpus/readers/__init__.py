"""One reader for each format. `locate.open_corpora` chooses among them."""
