"""Explained outliers from streams of vectors."""
