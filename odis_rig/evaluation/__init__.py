"""Scores on known cubes: `methods.evaluate_methods` and `cameras.compare_cameras`."""
