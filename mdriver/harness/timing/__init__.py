"""Timing a call, how certain that time is, and the device's limit."""
