"""All about AMD's targets and code objects that needs no GPU and no HIP runtime."""
