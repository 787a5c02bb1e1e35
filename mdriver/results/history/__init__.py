"""Trends over many runs. docs/history.md has the method."""
