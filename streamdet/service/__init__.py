"""What a running process shows of itself: metrics, health, logs and progress."""
