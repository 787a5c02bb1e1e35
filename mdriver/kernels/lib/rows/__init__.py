"""The skeleton for kernels that reduce along rows. rows.h is where a kernel starts."""
