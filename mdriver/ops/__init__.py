"""Per op: the flag table and the problem. NumPy is not imported here, so that help and parsing stay quick."""
