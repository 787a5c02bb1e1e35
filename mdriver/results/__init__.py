"""Records on disk, and what is learnt from them. Nothing here needs a device."""
