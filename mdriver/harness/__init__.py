"""Runs one problem of any op and returns its record. Nothing here prints or imports an op."""
