"""The skeleton for elementwise kernels. share.h is where a kernel starts."""
