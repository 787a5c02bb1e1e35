"""Per op: input data, the mathematics and its error bound in NumPy. Knows nothing of kernels or devices."""
