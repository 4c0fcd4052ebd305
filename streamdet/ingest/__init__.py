"""Topics, files and arrays to batches of records."""
