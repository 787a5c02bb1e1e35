"""Commands from a PyTorch program, or from its profiler's trace. docs/capture.md has the rules."""
