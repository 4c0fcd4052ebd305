"""What a model learns, and when."""
