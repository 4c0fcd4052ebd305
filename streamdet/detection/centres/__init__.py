"""The scales of the fields, and the store of centres."""
