"""Shows on real Apache Kafka that faults change nothing in the output."""
