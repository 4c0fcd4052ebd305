"""The records, outcomes and files that every other package handles."""
