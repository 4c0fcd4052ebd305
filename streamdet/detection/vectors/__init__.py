"""Judges a wide vector, such as an embedding, as one thing."""
