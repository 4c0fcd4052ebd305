"""Tools for developing streamdet; none of them is installed with it."""
