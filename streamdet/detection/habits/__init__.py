"""Judges a record by its entity's habits and by those of all entities, beside the store."""
