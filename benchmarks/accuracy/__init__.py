"""Detection quality on public streams, beside the peers."""
