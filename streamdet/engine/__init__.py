"""Batches to outcomes, for a partition, a file or `Detector`."""
