"""A reader for each format of message."""
