"""Replays records through the engine, and shows what it found."""
