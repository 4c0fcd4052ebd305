"""Reading, writing and administering topics."""
