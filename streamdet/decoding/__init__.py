"""Bytes to records. Pure: no Kafka client, file, clock or log."""
