"""Incidents read verdicts, and change nothing that scores or learns."""
