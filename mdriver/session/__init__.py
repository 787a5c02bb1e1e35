"""The worker process that holds a device."""
