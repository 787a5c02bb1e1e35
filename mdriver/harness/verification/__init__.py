"""Judging a call's results."""
