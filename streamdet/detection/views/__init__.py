"""The measures of how unusual a record is."""
