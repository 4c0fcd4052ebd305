"""The three papers' methods as published, on whole arrays."""
