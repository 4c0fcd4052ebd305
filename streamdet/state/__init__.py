"""The stored form of models, and its migrations."""
