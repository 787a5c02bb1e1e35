"""The real MIOpen on a simulated device. See README.md."""
