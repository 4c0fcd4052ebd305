"""What is taken from a record's time and from the records before it."""
