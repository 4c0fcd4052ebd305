"""A job's loop, its transactions and its snapshots."""
