"""The reference contract, and what several references share."""
