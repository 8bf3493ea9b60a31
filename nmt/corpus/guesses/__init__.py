"""What a table does not say about itself: its separator, quoting, header and columns."""
