"""Per op: the same problem through PyTorch."""
