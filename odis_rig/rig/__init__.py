"""Opens a rig's devices, and runs captures, calibrations and checks on them."""
