"""What the modules for PyTorch share."""
