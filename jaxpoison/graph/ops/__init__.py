"""Products and reductions on the device."""
